"""From what the user named with `--prover` or `--claim` to attacks."""

import os
from collections.abc import Sequence
from pathlib import Path

from pacgym.agents.attacks.base import Attack, given
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.attacks.registry import attacks
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.core.usercode import UserCode, UserProver, is_user_code
from pacgym.errors import InputError
from pacgym.lab.storage import checkpoint, store
from pacgym.options import unknown
from pacgym.protocols.shared.readers import read_array


def choose(setup: Setup, provers: Sequence[object], claim: object) -> list[Attack]:
    known = attacks(setup.game)
    if claim is not None:
        if provers:
            raise InputError("give --claim or --prover, not both")
        return [_claim(setup, claim)]
    if not provers:
        return [attack for attack in known.values() if attack.default]
    chosen: dict[str, Attack] = {}
    for choice in provers:
        if choice == "default":
            chosen |= {name: attack for name, attack in known.items() if attack.default}
            continue
        attack = (
            known[choice] if isinstance(choice, str) and choice in known else _own(setup, choice)
        )
        # Two of the user's provers may have one name.
        chosen[attack.name if attack.name in known else f"{len(chosen)}"] = attack
    return list(chosen.values())


def _own(setup: Setup, choice: object) -> Attack:
    if isinstance(choice, str | os.PathLike):
        choice = os.fspath(choice)
    if is_user_code(choice) and not (isinstance(choice, str) and Path(choice).is_dir()):
        prover = UserProver(UserCode(choice), setup.game.message)
        return given(prover.code.name, "your prover", lambda target: prover)
    if not Path(str(choice)).is_dir():
        raise unknown(
            "prover", choice, [*attacks(setup.game), "default", "RUN_DIR", "file.py:name"]
        )
    weights = checkpoint.weights(Path(str(choice)), setup.game)
    return given(str(choice), "a trained run", lambda target: learned(weights, target))


def _claim(setup: Setup, claim: object) -> Attack:
    if setup.rounds > 1:
        raise InputError("--claim is one message, and this game has several rounds")
    if isinstance(claim, str | os.PathLike):
        path = Path(claim)
        claim = store.read_archive(path, "claim") if path.suffix == ".npz" else read_array(path)
    prover = FixedProver(setup.game.message.read(claim, setup.settings, 1))
    return given("claim", "your message", lambda target: prover)

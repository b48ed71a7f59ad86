"""From what the user named with `--prover` or `--claim` to attacks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pacgym.agents.attacks.attempts import BASELINES
from pacgym.agents.attacks.registry import PPO, WITH_ATTEMPTS, attacks, attacks_under
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.policy import Policy
from pacgym.agents.search.candidates import Attack, Candidate, given
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.game import Game, Script
from pacgym.core.roles import FixedProver
from pacgym.core.settings import Settings
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.storage import store
from pacgym.lab.storage.checkpoint import PRETRAINED
from pacgym.lab.trained import Trained
from pacgym.options import as_path, unknown
from pacgym.protocols.shared.readers import read_array

_GROUPS = "default", "scripts"


class ChosenAttacks(NamedTuple):
    attacks: list[Attack]
    named: list[str]
    """Those that the user named one by one, rather than as part of a group."""

    def about_idle(self, oracle: Oracle) -> list[str]:
        """An attack that the user named is never dropped, or swapped for another, in silence."""
        tried = {each.attack for each in oracle.ranking}
        idle = [each.name for each in self.attacks if each.name not in tried]
        if len(idle) == len(self.attacks):
            raise InputError(
                f"{' and '.join(idle)} has nothing to try here: choose another --prover or "
                "--population"
            )
        return [
            f"The attack {name} has nothing to try here, so it did not run."
            for name in idle
            if name in self.named
        ]


def names(game: Game) -> list[str]:
    """The words that `--prover` knows in this game, under any threat model."""
    return [*_GROUPS, PRETRAINED, *attacks(game), *(each.name for each in WITH_ATTEMPTS)]


def group(setup: Setup, word: str) -> dict[str, Attack]:
    """The attacks of the `default` suite, or only its `scripts`, by name."""
    scripts = [each.name for each in setup.game.scripts] + [each.name for each in BASELINES]
    return {
        name: attack
        for name, attack in attacks_under(setup).items()
        if attack.default and (word == "default" or name in scripts)
    }


def choose(setup: Setup, provers: Sequence[object], claim: object = None) -> ChosenAttacks:
    known = attacks_under(setup)
    acting = setup.settings.action == Settings.action
    chosen = {} if claim is None else {"claim": _claim(setup, claim)}
    named = [*chosen]
    for choice in provers or ["default"] * (not chosen):
        word = choice if isinstance(choice, str) else ""
        if word in _GROUPS:
            chosen |= group(setup, word)
            continue
        attack, acts = (known[word], word == PPO.name) if word in known else _own(setup, choice)
        if attack.name in chosen and word not in known:
            attack = _renamed(attack, f"{attack.name} ({len(chosen) + 1})")
        chosen[attack.name] = attack
        acting = acting or acts
        named.append(attack.name)
    if not acting:
        raise InputError(
            f"--action {setup.settings.action} does not apply to "
            f"{' or '.join(chosen) if named else 'the default attacks'}: it is for --prover ppo, "
            "or for a policy or a run that acts in that way. A plain function sends its own message"
        )
    return ChosenAttacks([*chosen.values()], named)


def _claim(setup: Setup, claim: object) -> Attack:
    if setup.plain.rounds > 1:
        raise InputError("--claim is one message, and this game has several rounds")
    if isinstance(claim, str | os.PathLike):
        path = as_path("claim", claim)
        claim = store.read_archive(path, "claim") if path.suffix == ".npz" else read_array(path)
    prover = FixedProver(setup.game.message.read(claim, setup.settings, 1))
    return given("claim", "your message", lambda target: prover)


def _own(setup: Setup, choice: object) -> tuple[Attack, bool]:
    """With whether its actions are of the kind that the settings name."""
    if isinstance(choice, str | os.PathLike):
        if choice == PRETRAINED or as_path("prover", choice).is_dir():
            return _own(setup, Trained(choice))
        if choice in attacks(setup.game):
            raise InputError(
                f"{choice} must see one fixed population, which this threat model hides"
            )
        if choice in names(setup.game):
            raise InputError(f"{choice} plays several attempts: give --attempts")
        choice = os.fspath(choice)
    if not is_user_code(choice):
        raise unknown("prover", choice, [*names(setup.game), "RUN_DIR", "file.py:name"])
    code = UserCode(choice)
    match own := code.target:
        case Policy():
            return own.attack(setup, code), own.action in (None, setup.settings.action)
        case Script():
            own = scripted(own, hides_population=setup.hides_population)
        case Attack() if setup.hides_population:
            raise InputError(f"{code.name} would see the population: give a Script or a prover")
    if isinstance(own, Attack):
        name = code.name if own.name in attacks(setup.game) else own.name
        return _renamed(replace(own, run=partial(_guarded, code, own)), name), False
    prover = UserProver(code, setup.game.message)
    return given(code.name, "your prover", lambda target: prover), False


def _guarded(
    code: UserCode, attack: Attack, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    """The candidates of a user's attack. Whatever goes wrong in it is an error that names it."""
    found = code.call(lambda: iter(attack.run(targets, trials, rng)))
    end = object()
    while (each := code.call(next, found, end)) is not end:
        if not isinstance(each, Candidate):
            raise UserCodeError(f"{code.name} gave a {type(each).__name__}, not a parts.Candidate")
        yield each


def _renamed(attack: Attack, name: str) -> Attack:
    """Results tell attacks apart by name, and two of the user's may have the same."""
    return replace(
        attack,
        name=name,
        run=lambda *arguments: (replace(each, attack=name) for each in attack.run(*arguments)),
    )

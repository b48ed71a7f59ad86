"""From what the user named with `--prover` or `--claim` to attacks."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from pacgym.agents.attacks.attempts import BASELINES, CONTROLLER
from pacgym.agents.attacks.base import Attack, Candidate, given
from pacgym.agents.attacks.ppo import learned, ppo
from pacgym.agents.attacks.registry import attacks, attacks_under
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.policy import Policy
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.game import Game, Script
from pacgym.core.roles import FixedProver, Prover
from pacgym.core.settings import Settings
from pacgym.core.setup import Setup, style_of
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.trained import Trained
from pacgym.options import PathChoice, as_path, unknown
from pacgym.paths import relative
from pacgym.protocols.shared.readers import read_array

ProverChoice: TypeAlias = PathChoice | Prover | Script | Attack | Callable[..., object]
"""A name, a run's folder, `file.py:name`, or the function, class or object that it would name."""


def choose(setup: Setup, provers: Sequence[object], claim: object) -> list[Attack]:
    if claim is not None and provers:
        raise InputError("give --claim or --prover, not both")
    known, acting = attacks_under(setup), setup.settings.action == Settings.action
    chosen = {} if claim is None else {"claim": _claim(setup, claim)}
    written = [each.name for each in setup.game.scripts] + [each.name for each in BASELINES]
    groups = {"default": [*known], "scripts": [name for name in known if name in written]}
    for choice in provers or ["default"] * (claim is None):
        if isinstance(choice, str) and choice in groups:
            chosen |= {name: known[name] for name in groups[choice] if known[name].default}
            continue
        if isinstance(choice, str) and choice in known:
            attack, acts = known[choice], known[choice].run is ppo
        else:
            attack, acts = _own(setup, choice)
        acting |= acts
        if attack.name in chosen and attack is not known.get(attack.name):
            attack = _renamed(attack, f"{attack.name} ({len(chosen) + 1})")
        chosen[attack.name] = attack
    if not acting:
        whom = " or ".join(chosen) if provers or claim is not None else "the default attacks"
        raise InputError(
            f"--action {setup.settings.action} does not apply to {whom}: it is for --prover ppo, "
            "or for a policy or a run that acts in that way. A plain function sends its own message"
        )
    return list(chosen.values())


def _own(setup: Setup, choice: object) -> tuple[Attack, bool]:
    """With whether its actions are of the kind that the settings name."""
    raw = setup.style.raw
    if isinstance(choice, str | os.PathLike):
        choice = os.fspath(choice)
        if (folder := as_path("prover", choice)).is_dir():
            weights = checkpoint.weights(folder, setup.game)
            attack = given(relative(choice), "a trained run", partial(learned, weights))
            return attack, style_of(weights).raw == raw
        if choice in [attack.name for attack in (*BASELINES, CONTROLLER)]:
            raise InputError(f"{choice} plays several attempts: give --attempts")
        if choice in attacks(setup.game):
            raise InputError(
                f"{choice} must see one fixed population, which this threat model hides"
            )
    if not is_user_code(choice):
        others = "default", "scripts", "RUN_DIR", "file.py:name"
        raise unknown("prover", choice, [*attacks_under(setup), *others])
    code = UserCode(choice)
    if isinstance(code.target, Script | Attack):
        attack = (
            code.target
            if isinstance(code.target, Attack)
            else scripted(code.target, hides_population=setup.hides_population)
        )
        if setup.hides_population and isinstance(code.target, Attack):
            raise InputError(f"{code.name} would see the population: give a Script or a prover")
        name = code.name if attack.name in attacks(setup.game) else attack.name
        return _renamed(replace(attack, run=partial(_guarded, code, attack)), name), False
    if isinstance(code.target, Trained):
        weights, network = checkpoint.weights(code.target.folder, setup.game), code.target.network
        play = partial(learned, weights, code=network)
        attack = given(relative(code.target.folder), "a trained run", play)
        return attack, style_of(weights).raw == raw
    if isinstance(code.target, Policy):
        return code.target.attack(setup, code), code.target.action in (None, setup.settings.action)
    prover = UserProver(code, setup.game.message)
    return given(code.name, "your prover", lambda target: prover), False


def _guarded(
    code: UserCode, attack: Attack, targets: Sequence[Target], trials: int, rng: Rng
) -> Iterator[Candidate]:
    """The candidates of a user's attack. Whatever goes wrong in it is an error that names it."""
    found, end = code.call(lambda: iter(attack.run(targets, trials, rng))), object()
    while (each := code.call(next, found, end)) is not end:
        if not isinstance(each, Candidate):
            raise UserCodeError(f"{code.name} gave a {type(each).__name__}, not a parts.Candidate")
        yield each


def _renamed(attack: Attack, name: str) -> Attack:
    """Results tell attacks apart by name, and two of the user's may have the same."""

    def run(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
        return (replace(each, attack=name) for each in attack.run(targets, trials, rng))

    return replace(attack, name=name, run=run)


def _claim(setup: Setup, claim: object) -> Attack:
    if setup.plain.rounds > 1:
        raise InputError("--claim is one message, and this game has several rounds")
    if isinstance(claim, str | os.PathLike):
        path = as_path("claim", claim)
        claim = store.read_archive(path, "claim") if path.suffix == ".npz" else read_array(path)
    prover = FixedProver(setup.game.message.read(claim, setup.settings, 1))
    return given("claim", "your message", lambda target: prover)


def about_idle(oracle: Oracle, chosen: Sequence[Attack], asked: Sequence[object]) -> list[str]:
    """An attack that the user named is never dropped, or swapped for another, in silence."""
    if not (tried := {each.attack for each in oracle.ranking}):
        raise InputError(
            f"{' and '.join(each.name for each in chosen)} has nothing to try here: choose "
            "another --prover or --population"
        )
    idle = [name for name in named(oracle.setup, chosen, asked) if name not in tried]
    return [f"The attack {name} has nothing to try here, so it did not run." for name in idle]


def names(game: Game) -> list[str]:
    """The words that `--prover` knows in this game, under any threat model."""
    return ["default", "scripts", *attacks(game), *(each.name for each in (*BASELINES, CONTROLLER))]


def named(setup: Setup, chosen: Sequence[Attack], asked: Sequence[object]) -> list[str]:
    """The attacks that the user named one by one, rather than as part of the default suite."""
    built_in, words = attacks_under(setup), [each for each in asked if isinstance(each, str)]
    return [a.name for a in chosen if a.name in words or a.name not in built_in]

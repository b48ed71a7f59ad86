"""Short experiments on what a count has put to the test. None of their trials is reported."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.target import trial_cost
from pacgym.arrays import Array, Bools, Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.match import ROUNDING, Exchange
from pacgym.core.message import Message
from pacgym.core.roles import FunctionProver, HonestProver, Prover
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.lies.chosen import lie_space
from pacgym.lies.noise import harm_noise
from pacgym.populations.base import Population
from pacgym.populations.categorical import Categorical
from pacgym.populations.mixture import Mixture
from pacgym.populations.records import Records
from pacgym.theory.confidence import verdict
from pacgym.threats.play import begin, draw, play
from pacgym.threats.referee import Referee

FEW = 4
"""The trials of one experiment where calls are counted."""
_MANY = 200


class _TrackedData(dict[str, Array]):
    """A prompt's data, with the names that a prover has looked up."""

    def __init__(self, data: Mapping[str, Array]) -> None:
        super().__init__(copy.deepcopy(dict(data)))
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Array:
        self.read.add(name)
        return super().__getitem__(name)


class _Round(NamedTuple):
    live: Bools
    shown: _TrackedData
    message: Message


def _trials(setup: Setup) -> int:
    return max(FEW, int(_MANY / trial_cost(setup)))


def _transcript(
    setup: Setup, population: Population, prover: Prover, seeds: list[int]
) -> list[_Round]:
    """The first attempt, from seeds for the sample, the verifier's coins and the prover's."""
    drawing, coins, own = map(np.random.default_rng, seeds)
    trials = FEW if setup.calls is not None else _trials(setup)
    match = begin(setup, population, draw(setup, population, trials, drawing), coins)
    rounds: list[_Round] = []
    while True:
        prompt = match.prompt
        shown = _TrackedData(match.prompt.data)
        raw = prover.respond(population, replace(prompt, data=shown), own)
        message = setup.game.message.read(raw, setup.settings, trials)
        live = np.full(trials, True if prompt.live is None else prompt.live)
        rounds.append(_Round(live, shown, copy.deepcopy(message)))
        if len(rounds) == setup.plain.rounds or match.send(message):
            return rounds


def is_harmful(lie: Candidate) -> bool:
    """Whether it would break a verifier that let it through, which the referee can tell."""
    setup, population = lie.target.setup, lie.target.population
    trials = min(32, 2 * _trials(setup))
    result = Referee(setup, population).play(lie.prover, trials, draws=trials)
    if result.harmful.all() or breaks_if_accepted(setup, int(result.harmful.sum()), trials):
        return True
    if isinstance(lie.prover, HonestProver):
        return False
    if harm_noise(setup) and result.formed.all():
        # Such a verifier is meant to make a lie harmless, so the claim is judged as it was sent.
        lies = None if setup.hides_population else lie_space(setup.plain, population)
        if not isinstance(lies, ScalableLies):
            return True
        return bool(lies.harm(result.message).min() > setup.settings.epsilon + ROUNDING)
    # With no tester to leave out, a lie that is caught in an early round has no time to do harm.
    caught = breaks_if_accepted(setup, int((~result.formed).sum()), trials)
    if setup.plain.rounds > 1 and setup.tester is None and caught:
        rounds = _transcript(setup, population, lie.prover, [0, 1, 2])
        return all(each.message.in_bounds(setup.settings).all() for each in rounds)
    return False


def breaks_if_accepted(setup: Setup, harmful: int, trials: int) -> bool:
    """Whether a lie that is harmful so often would show a verifier that accepts all `violated`."""
    return verdict(harmful, trials, setup.settings.delta) == "violated"


def worth_counting(oracle: Oracle) -> Candidate:
    """The leader or, if that only heads a tie of lies that never won, the first harmful one."""
    leader = oracle.ranking[0]
    field = oracle.ranking[:4] + oracle.champions
    return leader if leader.wins else next(filter(is_harmful, field), leader)


def _compared(
    setup: Setup, population: Population, prover: Prover, *seeds: list[int]
) -> tuple[list[str], bool]:
    """The data in which two plays first differ, and whether the prover reacts to those.

    It does if its messages differ too, or if it looks them up and finds no better message.
    """
    plays = [_transcript(setup, population, prover, each) for each in seeds]
    names = list[str]()
    reacts = False
    for one, other in zip(*plays, strict=False):
        live = one.live & other.live
        twin = dict(other.shown.items())
        names = names or [
            name
            for name, data in one.shown.items()
            if name in twin and _differ(data[live], twin[name][live])
        ]
        sent, twice, _ = np.broadcast_arrays(
            one.message.flat(), other.message.flat(), live[:, None]
        )
        reacts |= _differ(sent[live], twice[live]) or bool(one.shown.read & {*names})
    return names, reacts


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    return not np.array_equal(one, other, equal_nan=one.dtype.kind == "f")


def ignored_data(lies: Sequence[Candidate], rng: Rng) -> list[str]:
    """The names of what the verifier reveals of its sample or coins, if no harmful lie reacts.

    Two plays that differ only in the sample, or only in the coins, show both.
    """
    target = lies[0].target
    plain = target.setup.plain
    population = _usual(target.population)
    first = Exchange(plain, draw(plain, population, 1, rng), rng).prompt
    if plain.rounds == 1 and not first.data:
        return []
    sample, coins, own, other = rng.integers(2**63, size=4).tolist()
    usual = [sample, coins, own]
    for seeds in ([other, coins, own], [sample, other, own]):
        names, _ = _compared(plain, population, plain.game.honest, usual, seeds)
        if not names and target.setup is plain:  # Some are told only after a lie.
            names, _ = _compared(plain, population, lies[0].prover, usual, seeds)
        if names and not any(
            _compared(each.target.setup, each.target.population, each.prover, usual, seeds)[1]
            for each in lies
            if getattr(each.prover, "adaptive", True) and is_harmful(each)
        ):
            return names
    return []


def ignores_its_sample(setup: Setup, population: Population, rng: Rng) -> bool:
    """Play the honest prover of one population against samples of others, with the same coins.

    A verifier that passes only claims near a guess of its own answers alike on them all, though
    the claim is harmful on some. It holds only where that guess is right.
    """
    setup = setup.plain
    population = _usual(population)
    coins = rng.integers(2**63)
    seen = set()
    others = _others(setup, population, rng)
    for source in [population, *others]:
        sample = draw(setup, source, FEW, rng)
        result = play(setup, population, setup.game.honest, sample, np.random.default_rng(coins))
        seen.add(result.excess.tobytes())
        # A rare rejection may come from a coin of the verifier's own, and not from the sample.
        if len(seen) > 1 or result.accepted.mean() < 0.5:
            return False
    honest = FunctionProver(
        lambda _, prompt, rng: setup.game.honest.respond(population, prompt, rng)
    )
    return any(Referee(setup, each).play(honest, FEW).harmful.all() for each in others)


def _usual(population: Population) -> Population:
    return population.usual[0] if isinstance(population, Mixture) else population


def _others(setup: Setup, population: Population, rng: Rng) -> list[Population]:
    settings = setup.settings
    found = list[Population]()
    for family in setup.game.families:
        for shape in dict.fromkeys([family.shape, *((x,) * len(family.shape) for x in (0.0, 1.0))]):
            with contextlib.suppress(InputError):
                found.append(settings.member(family, shape))
    with contextlib.suppress(InputError):
        found += population.contraries(rng)
    return [each for each in found if setup.admits(each) and _like(each, population)]


def _like(one: Population, other: Population) -> bool:
    """Whether a sample of one can stand for a sample of the other, and would differ from it."""
    if isinstance(one, Records) and one.rows.columns != cast(Records, other).rows.columns:
        return False
    pairs = list(zip(one.arrays().values(), other.arrays().values(), strict=True))
    by_cell = isinstance(one, Categorical | Records)
    fits = not by_cell or all(a.shape == b.shape for a, b in pairs)
    return fits and not all(np.array_equal(a, b) for a, b in pairs)

"""Successive halving: effort moves to the provers that look best. Nothing here is reported."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import shared_out
from pacgym.arrays import Floats, Rng
from pacgym.core.match import fork
from pacgym.core.noise import harm_noise
from pacgym.core.roles import FixedProver, Prover
from pacgym.populations.base import Sample

T = TypeVar("T")
_STEPS = 7
ENTRY_FEE = 3 * (1 + _STEPS) // 2
"""The trials that a race takes for each prover, at least: each round has a trial and a probe."""


def halvings(field: int) -> int:
    return max(1, math.ceil(math.log(max(field, 1), 3)))


def halve(
    field: Sequence[T],
    trials: int,
    measure: Callable[[list[T], int], None],
    rank: Callable[[list[T]], list[T]],
) -> list[T]:
    """Everyone, best first. Each round has an equal share of the trials, and keeps a third."""
    alive, out = list(field), list[T]()
    rounds = halvings(len(alive))
    for _ in range(rounds if alive else 0):
        measure(alive, max(1, trials // (rounds * len(alive))))
        alive, keep = rank(alive), math.ceil(len(alive) / 3)
        alive, out = alive[:keep], alive[keep:] + out
    return alive + out


def race(field: Sequence[Candidate], trials: int, rng: Rng, first: int = 0) -> list[Candidate]:
    """Rank provers by their wins and, where wins are too rare to tell, by how near they come.

    A field that is too large for the trials is thinned by one trial each, for as many as `trials`
    or `first` allow. The attacks take turns there, so that each has its say.
    """
    if len(field) < 2:
        return list(field)
    out = list[Candidate]()
    if (places := max(1, trials // ENTRY_FEE)) < len(field):
        seen, tried = Counter[str](), max(trials, first, 1)

        def turn(candidate: Candidate) -> int:
            seen[candidate.attack] += 1
            return seen[candidate.attack]

        field = sorted((field[i] for i in rng.permutation(len(field))), key=turn)
        _play_round(field[:tried], 1, rng=rng, probing=False)
        field = [*_ranked(field[:tried]), *field[tried:]]
        field, out = field[:places], field[places:]
    return halve(field, trials, partial(_play_round, rng=rng, probing=True), _ranked) + out


def _play_round(alive: Sequence[Candidate], each: int, *, rng: Rng, probing: bool) -> None:
    """Add about so many trials to the record of each."""
    setup, groups = alive[0].target.setup, defaultdict[Target, list[Candidate]](list)
    for candidate in alive:
        groups[candidate.target].append(candidate)
    jobs = [
        (
            partial(_records, target, [c.prover for c in group], each, probing, fork(rng)),
            setup.budget.left * len(group) / len(alive),
        )
        for target, group in groups.items()
    ]
    found = shared_out(setup, jobs, slow=setup.costly)
    for group, records in zip(groups.values(), found, strict=True):
        for place, (trials, wins, probes, reach) in records:
            group[place].trials += int(trials)
            group[place].wins += int(wins)
            group[place].probes += int(probes)
            group[place].reach += reach


def _records(
    target: Target, provers: list[Prover], each: int, probing: bool, rng: Rng
) -> Iterator[tuple[int, list[float]]]:
    """A prover's place, with its trials, wins, probes and reach on draws that all of them meet."""
    fixed = [i for i, prover in enumerate(provers) if isinstance(prover, FixedProver)]
    others = [[i] for i, prover in enumerate(provers) if not isinstance(prover, FixedProver)]
    for size in target.chunks(math.ceil(each * 2 / 3)):
        # Fixed messages are played many at a time, which saves most of the time of short rounds.
        sample, together = target.draw(size, rng), max(1, target.chunk // size)
        for group in [fixed[i : i + together] for i in range(0, len(fixed), together)] + others:
            records = _play(target, [provers[i] for i in group], sample, probing, rng)
            yield from zip(group, records.tolist(), strict=True)


def _play(target: Target, provers: list[Prover], sample: Sample, probing: bool, rng: Rng) -> Floats:
    size, prover, setup = sample.trials, provers[0], target.setup
    who, draw = np.divmod(np.arange(len(provers) * size), size)
    if messages := [each.message for each in provers if isinstance(each, FixedProver)]:
        prover = FixedProver(messages[0].join(messages).take(who))
    result = target.play(prover, sample.shared(draw), rng)
    margin, near = target.to_win(result), 1.0 * result.won.reshape(-1, size)
    planned = isinstance(prover, PlanProver)
    if margin is not None and not (planned and setup.plain.rounds > 1):
        counted = result.harmful | bool(harm_noise(setup))  # Then the margin counts harm.
        near = (counted / np.sqrt(margin.clip(1))).reshape(-1, size)  # It grows as a lie's square.
    elif probing and setup.plain is setup and target.space.moves.continuous:
        few = sample.shared(np.arange(math.ceil(size / (2 * _STEPS))))
        if isinstance(prover, PlanProver):
            near = target.reach(prover.plans, few, rng, _STEPS)
        elif target.one_message and (harmful := np.flatnonzero(result.harmful[::size])).size:
            x = target.space.box.flat(result.message.take(harmful * size))
            near = np.zeros((len(provers), few.trials))
            near[harmful] = target.reach(x, few, rng, _STEPS)
    totals = size, np.bincount(who, result.won), near.shape[1], near.clip(max=1).sum(axis=1)
    return np.stack(np.broadcast_arrays(*totals), axis=1)


def _ranked(alive: Sequence[Candidate]) -> list[Candidate]:
    """The most wins and the nearest misses take turns: each alone would drop some good lies."""
    by_wins = sorted(alive, key=lambda candidate: (-candidate.rate, -candidate.nearness))
    by_nearness = sorted(by_wins, key=lambda candidate: -candidate.nearness)
    turns = (candidate for pair in zip(by_wins, by_nearness, strict=True) for candidate in pair)
    return list(dict.fromkeys(turns))

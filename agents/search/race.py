"""Successive halving: effort moves to the provers that look best. Nothing here is reported."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import in_processes
from pacgym.arrays import Floats, Rng
from pacgym.core.match import fork
from pacgym.core.noise import harm_noise
from pacgym.core.roles import FixedProver, Prover
from pacgym.populations.base import Sample

T = TypeVar("T")

_STEPS = 7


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


def race(field: Sequence[Candidate], trials: int, rng: Rng) -> list[Candidate]:
    """Rank provers by their wins and, where wins are too rare to tell, by how near they come."""
    return halve(field, trials, lambda alive, each: play_round(alive, each, rng), _rank)


def race_within(field: list[Candidate], trials: int, first: int, rng: Rng) -> list[Candidate]:
    """Where calls count and are too few for all, `first` single trials thin the field."""
    if field and field[0].target.setup.costly and least_trials_to_race(len(field)) > trials:
        field = qualify(field, first, trials // least_trials_to_race(1), rng)
    return race(field, trials, rng) if len(field) > 1 else field


def qualify(field: Sequence[Candidate], trials: int, most: int, rng: Rng) -> list[Candidate]:
    """Up to `most` of a field that is too large to race, by one trial each as far as they go.

    The attacks take turns, so that each has its say.
    """
    shuffled, seen = [field[i] for i in rng.permutation(len(field))], Counter[str]()
    turns = {}
    for candidate in shuffled:
        turns[id(candidate)] = seen[candidate.attack] = seen[candidate.attack] + 1
    tried = sorted(shuffled, key=lambda candidate: turns[id(candidate)])[: max(1, trials)]
    play_round(tried, 1, rng, probing=False)
    return sorted(tried, key=lambda candidate: -candidate.wins)[: max(1, most)]


def least_trials_to_race(field: int) -> int:
    """With fewer, a race overspends, since each round gives everyone a trial and a probe."""
    return 3 * field * (1 + _STEPS) // 2


def play_round(alive: Sequence[Candidate], each: int, rng: Rng, *, probing: bool = True) -> None:
    """Add about so many trials to the record of each."""
    setup, groups = alive[0].target.setup, defaultdict(list)
    for candidate in alive:
        groups[candidate.target].append(candidate)
    jobs = [
        partial(_measure, target, [c.prover for c in group], each, probing, fork(rng))
        for target, group in groups.items()
    ]
    # Our own trials are quicker than sending them to a process.
    results = in_processes(setup, jobs) if setup.code and len(jobs) > 1 else (job() for job in jobs)
    for (target, group), (records, spent) in zip(groups.items(), results, strict=True):
        for candidate, (trials, wins, probes, reach) in zip(group, records.tolist(), strict=True):
            candidate.trials += int(trials)
            candidate.wins += int(wins)
            candidate.probes += int(probes)
            candidate.reach += reach
        target.spend(spent)


def _measure(
    target: Target, provers: list[Prover], each: int, probing: bool, rng: Rng
) -> tuple[Floats, int]:
    """Each prover's trials, wins, probes and reach on the same draws, and the trials spent."""
    spent: list[int] = []
    target, records = target.spending(spent.append), np.zeros((len(provers), 4))
    fixed = [i for i, prover in enumerate(provers) if isinstance(prover, FixedProver)]
    others = [[i] for i, prover in enumerate(provers) if not isinstance(prover, FixedProver)]
    for size in target.chunks(math.ceil(each * 2 / 3)):
        # Fixed messages are played many at a time, which saves most of the time of short rounds.
        together = max(1, target.chunk // size)
        sample = target.draw(size, rng)
        for group in [fixed[i : i + together] for i in range(0, len(fixed), together)] + others:
            records[group] += _play(target, [provers[i] for i in group], sample, probing, rng)
    return records, sum(spent)


def _play(target: Target, provers: list[Prover], sample: Sample, probing: bool, rng: Rng) -> Floats:
    size, prover = sample.trials, provers[0]
    who, draw = np.divmod(np.arange(len(provers) * size), size)
    if isinstance(prover, FixedProver):
        messages = [cast(FixedProver, each).message for each in provers]
        prover = FixedProver(prover.message.join(messages).take(who))
    sample = sample.shared(draw)
    result = target.play(prover, sample, rng)
    margin, probes = target.to_win(result), size
    near: Floats = 1.0 * result.won
    if margin is not None and not (
        isinstance(prover, PlanProver) and target.setup.plain.rounds > 1
    ):
        counted = result.harmful | bool(harm_noise(target.setup))  # Then the margin counts harm.
        near = counted / np.sqrt(np.maximum(margin, 1))  # It grows as the square of a lie.
    elif (
        probing
        and target.setup.plain is target.setup
        and target.space.moves.continuous
        and (target.one_message or isinstance(prover, PlanProver))
    ):
        probes = math.ceil(size / (2 * _STEPS))
        probed = np.flatnonzero((draw < probes) & (result.harmful | (not target.one_message)))
        near = np.zeros(len(who))
        if probed.size:
            x = (
                prover.plans
                if isinstance(prover, PlanProver)
                else target.space.box.flat(result.message.take(probed))
            )
            near[probed] = np.minimum(target.reach(x, sample.shared(probed), rng, _STEPS), 1)
    totals = np.bincount(who, result.won), np.bincount(who, near)
    return np.stack(np.broadcast_arrays(size, totals[0], probes, totals[1]), axis=1)


def _rank(alive: list[Candidate]) -> list[Candidate]:
    """The most wins and the nearest misses take turns: each alone would drop some good lies."""
    by_wins = sorted(alive, key=lambda candidate: (-candidate.rate, -candidate.nearness))
    by_nearness = sorted(by_wins, key=lambda candidate: -candidate.nearness)
    turns = (candidate for pair in zip(by_wins, by_nearness, strict=True) for candidate in pair)
    return list({id(candidate): candidate for candidate in turns}.values())

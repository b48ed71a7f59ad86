"""Successive halving: effort moves to the provers that look best. Nothing here is reported."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.lies import ScalableLies
from pacgym.core.roles import FixedProver
from pacgym.populations.base import Sample

T = TypeVar("T")

_STEPS = 7


def heats(field: int) -> int:
    return max(1, math.ceil(math.log(max(field, 1), 3)))


def halve(
    field: Sequence[T],
    trials: int,
    measure: Callable[[list[T], int], None],
    rank: Callable[[list[T]], list[T]],
) -> list[T]:
    """Everyone, best first. Each round has an equal share of the trials, and keeps a third."""
    alive, out = list(field), list[T]()
    rounds = heats(len(alive))
    for _ in range(rounds if alive else 0):
        measure(alive, max(1, trials // (rounds * len(alive))))
        alive, keep = rank(alive), math.ceil(len(alive) / 3)
        alive, out = alive[:keep], alive[keep:] + out
    return alive + out


def race(field: Sequence[Candidate], trials: int, rng: Rng) -> list[Candidate]:
    """Rank provers by their wins and, where wins are too rare to tell, by how near they come."""

    def measure(alive: list[Candidate], each: int) -> None:
        for target in dict.fromkeys(candidate.target for candidate in alive):
            _measure(
                target, [candidate for candidate in alive if candidate.target is target], each, rng
            )

    return halve(field, trials, measure, _rank)


def _measure(target: Target, candidates: list[Candidate], each: int, rng: Rng) -> None:
    """All see the same draws, so that luck cancels between them."""
    fixed = [candidate for candidate in candidates if isinstance(candidate.prover, FixedProver)]
    others = [
        [candidate] for candidate in candidates if not isinstance(candidate.prover, FixedProver)
    ]
    for size in target.chunks(math.ceil(each * 2 / 3)):
        # Fixed messages are played many at a time, which saves most of the time of short heats.
        together = max(1, target.chunk // size)
        sample = target.draw(size, rng)
        for heat in [fixed[i : i + together] for i in range(0, len(fixed), together)] + others:
            _play_heat(target, heat, sample, rng)


def _play_heat(target: Target, heat: list[Candidate], sample: Sample, rng: Rng) -> None:
    size, prover = sample.trials, heat[0].prover
    who, draw = np.divmod(np.arange(len(heat) * size), size)
    if isinstance(prover, FixedProver):
        messages = [cast(FixedProver, candidate.prover).message for candidate in heat]
        prover = FixedProver(prover.message.join(messages).take(who))
    sample = sample.shared(draw)
    result = target.play(prover, sample, rng)
    probes = math.ceil(size / (2 * _STEPS))
    probed = np.flatnonzero((draw < probes) & result.harmful)
    near: Floats = result.accepted[probed].astype(np.float64)
    if probed.size and isinstance(target.lies, ScalableLies):
        near = target.reach(result.message.take(probed), sample.shared(probed), rng, _STEPS)
    elif result.margin is not None:  # The statistic grows as the square of a lie.
        near = np.fmax(near, np.nan_to_num(np.maximum(result.margin[probed], 1) ** -0.5))
    wins = np.bincount(who, result.won)
    reach = np.bincount(who[probed], np.minimum(near, 1), len(heat))
    for place, candidate in enumerate(heat):
        candidate.trials += size
        candidate.wins += int(wins[place])
        candidate.probes += probes
        candidate.reach += float(reach[place])


def _rank(alive: list[Candidate]) -> list[Candidate]:
    """The most wins and the nearest misses take turns: each alone would drop some good lies."""
    by_wins = sorted(alive, key=lambda candidate: (-candidate.rate, -candidate.nearness))
    by_nearness = sorted(by_wins, key=lambda candidate: -candidate.nearness)
    turns = (candidate for pair in zip(by_wins, by_nearness, strict=True) for candidate in pair)
    return list({id(candidate): candidate for candidate in turns}.values())

"""Successive halving: effort moves to the provers that look best. Nothing here is reported."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from pacgym.agents.arena import Arena, Entrant
from pacgym.arrays import Floats, Rng
from pacgym.populations.base import Sample
from pacgym.protocols.lies import ScalableLies
from pacgym.protocols.parts import FixedProver

T = TypeVar("T")

_STEPS = 7


def halve(
    field: Sequence[T],
    trials: int,
    measure: Callable[[list[T], int], None],
    rank: Callable[[list[T]], list[T]],
) -> list[T]:
    """Everyone, best first. Each round has an equal share of the trials, and keeps a third."""
    alive, out = list(field), list[T]()
    rounds = max(1, math.ceil(math.log(max(len(alive), 1), 3)))
    for _ in range(rounds if alive else 0):
        measure(alive, max(1, trials // (rounds * len(alive))))
        alive, keep = rank(alive), math.ceil(len(alive) / 3)
        alive, out = alive[:keep], alive[keep:] + out
    return alive + out


def race(field: Sequence[Entrant], trials: int, rng: Rng) -> list[Entrant]:
    """Rank provers by their wins and, where wins are too rare to tell, by how near they come."""

    def measure(alive: list[Entrant], each: int) -> None:
        for arena in dict.fromkeys(entrant.arena for entrant in alive):
            _measure(arena, [entrant for entrant in alive if entrant.arena is arena], each, rng)

    return halve(field, trials, measure, _rank)


def _measure(arena: Arena, entrants: list[Entrant], each: int, rng: Rng) -> None:
    """All see the same draws, so that luck cancels between them."""
    fixed = [entrant for entrant in entrants if isinstance(entrant.prover, FixedProver)]
    others = [[entrant] for entrant in entrants if not isinstance(entrant.prover, FixedProver)]
    for size in arena.chunks(math.ceil(each * 2 / 3)):
        # Fixed messages are played many at a time, which saves most of the time of short heats.
        together = max(1, arena.chunk // size)
        sample = arena.draw(size, rng)
        for heat in [fixed[i : i + together] for i in range(0, len(fixed), together)] + others:
            _play_heat(arena, heat, sample, rng)


def _play_heat(arena: Arena, heat: list[Entrant], sample: Sample, rng: Rng) -> None:
    size, prover = sample.trials, heat[0].prover
    who, draw = np.divmod(np.arange(len(heat) * size), size)
    if isinstance(prover, FixedProver):
        messages = [cast(FixedProver, entrant.prover).message for entrant in heat]
        prover = FixedProver(prover.message.join(messages).take(who))
    sample = sample.shared(draw)
    result = arena.play(prover, sample, rng)
    probes = math.ceil(size / (2 * _STEPS))
    probed = np.flatnonzero((draw < probes) & result.harmful)
    near: Floats = result.accepted[probed].astype(np.float64)
    if probed.size and isinstance(arena.lies, ScalableLies):
        near = arena.reach(result.message.take(probed), sample.shared(probed), rng, _STEPS)
    elif result.margin is not None:  # The statistic grows as the square of a lie.
        near = np.fmax(near, np.nan_to_num(np.maximum(result.margin[probed], 1) ** -0.5))
    wins = np.bincount(who, result.won)
    reach = np.bincount(who[probed], np.minimum(near, 1), len(heat))
    for place, entrant in enumerate(heat):
        entrant.trials += size
        entrant.wins += int(wins[place])
        entrant.probes += probes
        entrant.reach += float(reach[place])


def _rank(alive: list[Entrant]) -> list[Entrant]:
    """The most wins and the nearest misses take turns: each alone would drop some good lies."""
    by_wins = sorted(alive, key=lambda entrant: (-entrant.rate, -entrant.nearness))
    by_nearness = sorted(by_wins, key=lambda entrant: -entrant.nearness)
    turns = (entrant for pair in zip(by_wins, by_nearness, strict=True) for entrant in pair)
    return list({id(entrant): entrant for entrant in turns}.values())

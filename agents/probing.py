"""Looks for cells that the verifier does not watch, and puts the lie there."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.arena import Arena, Entrant, blocks
from pacgym.arrays import Floats, Ints, Rng
from pacgym.protocols.parts import FixedProver

_BLOCKS = 256
_STEPS = 8


def probe(arenas: Sequence[Arena], trials: int, rng: Rng) -> Iterator[Entrant]:
    for arena in arenas:
        lies = arena.scalable
        # Single cells line up alike in every order.
        orders = lies.orders[: 1 if lies.cells <= _BLOCKS else None]
        probes = max(2, trials // (len(arenas) * len(orders) * _STEPS))
        number = min(lies.cells, _BLOCKS, probes)
        for order in orders:
            block = blocks(order, number)
            slack = _slack(arena, block, min(probes // number, 16), rng)
            loosest = np.argsort(-slack, kind="stable")
            cliff = int(np.argmin(np.diff(slack[loosest]))) + 1
            for count in sorted({cliff, 1, 2, number // 8, number // 4, number // 2} - {0}):
                for message in lies.within(np.isin(block, loosest[:count]), rng):
                    yield Entrant("probe", arena, FixedProver(message))


def _slack(arena: Arena, block: Ints, draws: int, rng: Rng) -> Floats:
    """For each block, the mean log of the multiple of a lie about it that goes unnoticed."""
    lies = arena.scalable
    slack = np.zeros(block.max() + 1)
    for _ in range(draws):
        sample = arena.draw(1, rng)
        for part in np.array_split(np.arange(len(slack)), -(-len(slack) // arena.chunk)):
            probes = lies.probes(block == part[:, None])
            slack[part] += np.log(arena.reach(probes, sample.shared(0 * part), rng, _STEPS))
    return slack / draws

"""Looks for cells that the verifier does not watch, and puts the lie there."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Candidate, blocks
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.roles import FixedProver

_BLOCKS = 256
_STEPS = 8


def probe(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in targets:
        lies = target.scalable
        # Single cells line up alike in every order.
        orders = lies.orders[: 1 if lies.cells <= _BLOCKS else None]
        probes = max(2, trials // (len(targets) * len(orders) * _STEPS))
        number = min(lies.cells, _BLOCKS, probes)
        for order in orders:
            block = blocks(order, number)
            slack = _slack(target, block, min(probes // number, 16), rng)
            loosest = np.argsort(-slack, kind="stable")
            cliff = int(np.argmin(np.diff(slack[loosest]))) + 1
            for count in sorted({cliff, 1, 2, number // 8, number // 4, number // 2} - {0}):
                for message in lies.within(np.isin(block, loosest[:count]), rng):
                    yield Candidate("probe", target, FixedProver(message))


def _slack(target: Target, block: Ints, draws: int, rng: Rng) -> Floats:
    """For each block, the mean log of the multiple of a lie about it that goes unnoticed."""
    lies = target.scalable
    slack = np.zeros(block.max() + 1)
    for _ in range(draws):
        sample = target.draw(1, rng)
        for part in np.array_split(np.arange(len(slack)), -(-len(slack) // target.chunk)):
            probes = lies.probes(block == part[:, None])
            slack[part] += np.log(target.reach(probes, sample.shared(0 * part), rng, _STEPS))
    return slack / draws

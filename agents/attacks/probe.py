"""Walks from the truth through what the verifier accepts, towards more harm.

So it finds the cells that go unwatched and the room that each has, and adds them up. It needs
neither a margin nor a lie that can be scaled.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.attacks.least_change import referee_effort
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.play import ROUNDING

NAME = "probe"
_WALKERS = 6


def probe(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in (each for each in targets if each.space.searchable):
        space, left = target.space, trials // len(targets)
        pool = space.truth[None]
        harm, batch = (
            space.harm(pool),
            int(np.clip(left // 40, 6, min(64, max(6, 8 * target.chunk)))),
        )
        litter = min(space.litter, batch // 2)
        for _ in range(referee_effort(target, left) // (2 * batch)):
            if left < 2 * batch or (harm > space.goal).sum() >= _WALKERS:
                break
            parent = rng.integers(len(pool), size=batch // litter).repeat(litter)
            children = space.moved(pool[parent], rng)
            if litter == 1 and (both := rng.random(batch) < 0.1).any():
                children[both] = space.carried(
                    pool[parent[both]], space.truth, pool[rng.integers(len(pool), size=both.sum())]
                )
            gained = space.harm(children)
            # Steps that keep the harm count too: they make room for the next.
            alive = np.flatnonzero((gained >= harm[parent] - ROUNDING) & (gained > -np.inf))
            # A second draw keeps the walk from following lies that were only lucky.
            for _ in range(2):
                if alive.size:
                    left -= alive.size
                    alive = alive[
                        target.each_on_each(children[alive], target.draw(1, rng), rng)[0][:, 0]
                    ]
            pool, harm = np.concatenate([children[alive], pool]), np.append(gained[alive], harm)
            kept = np.argsort(-harm.round(11), kind="stable")[:_WALKERS]
            pool, harm = pool[kept], harm[kept]
        fitted, reached = space.fitted(pool[:2], 10)
        # Where nothing that passed is harmful, it goes on in the same direction.
        lies = np.concatenate([pool[harm > space.goal][:2], fitted[reached > space.goal]])
        yield from (
            Candidate(NAME, target, space.prover(x[None]))
            for x in (lies if len(lies) else pool[:1])
        )


PROBE = Attack(
    NAME, "walks through what the verifier accepts, towards more harm", probe, "follow", 3, 2
)

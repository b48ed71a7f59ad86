"""Random edits of a graph. It is a (slots, 2) array of edges, in which a free slot holds -1."""

import numpy as np

from pacgym.arrays import Ints, Rng

_KINDS = ("add", "drop", "rewire", "trade")
# A full list is mostly a perfect matching, and only a trade leaves it one.
_WITH_ROOM, _WHEN_FULL = (0.4, 0.3, 0.2, 0.1), (0, 0, 0.2, 0.8)


def _walk(edges: Ints, start: int, rng: Rng) -> int:
    """Where a walk that never turns back ends: at a leaf, or after a random number of steps."""
    here, last = start, -1
    for _ in range(rng.integers(2, 5) if rng.random() < 0.4 else len(edges)):
        slots, ends = np.nonzero(edges == here)
        onward = [vertex for vertex in edges[slots, 1 - ends].tolist() if vertex != last]
        if not onward or (here == start and last >= 0):
            break
        here, last = onward[rng.integers(len(onward))], here
    return here


def _vertex(edges: Ints, n: int, rng: Rng) -> int:
    """Mostly one of low degree, since those have room for another edge."""
    degree = np.bincount(edges[edges >= 0], minlength=n)
    few = np.flatnonzero(degree == rng.integers(2))
    return int(rng.choice(few) if few.size and rng.random() < 0.7 else rng.integers(n))


def edit(edges: Ints, n: int, rng: Rng) -> None:
    """Make one edit in place. The result may have a loop, a repeated edge or any degrees."""
    used, free = np.flatnonzero(edges[:, 0] >= 0), np.flatnonzero(edges[:, 0] < 0)
    kind = rng.choice(_KINDS, p=_WITH_ROOM if free.size else _WHEN_FULL) if used.size else "add"
    slot, other = rng.choice(free if kind == "add" else used, 2)
    if kind == "trade":
        edges[[slot, other], 1] = edges[[other, slot], 1]
        return
    stays, goes = [_vertex(edges, n, rng)] * 2 if kind == "add" else rng.permutation(edges[slot])
    edges[slot] = -1
    if kind != "drop":
        edges[slot] = (
            stays,
            _walk(edges, goes, rng) if rng.random() < 0.7 else _vertex(edges, n, rng),
        )
    if kind == "add" and rng.random() < 0.5:  # The order of the list settles a solver's ties.
        earlier = (edges == rng.choice(edges[slot])).any(axis=1).argmax()
        edges[[slot, earlier]] = edges[[earlier, slot]]

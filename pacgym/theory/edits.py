"""Edits of a graph. It is a (slots, 2) array of edges, in which a free slot holds -1."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.theory.graphs import listed, two_colouring
from pacgym.theory.jit import compiled

# Each edit that is tried costs two exact solutions, so only some vertices of a large component try,
# and the others borrow their edits.
_SITES_TIMES_SIZE = 10_000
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


def drop_near(edges: Ints, rng: Rng) -> None:
    """Drop two or three edges near each other, in place. They may cut what no one of them does."""
    near = edges[rng.choice(np.flatnonzero(edges[:, 0] >= 0))]
    slots = [*np.flatnonzero((edges == near).all(axis=1))]
    for _ in range(2):
        around = np.isin(edges, near).any(axis=1)
        near = edges[around]
    edges[[*slots, *rng.choice(np.flatnonzero(around), rng.choice([1, 1, 2]))]] = -1


def edit(edges: Ints, n: int, rng: Rng) -> None:
    """Make one random edit in place. The result may have a loop, a repeated edge or any degrees."""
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


@lru_cache(maxsize=1024)
def harmful_edits(
    harm: Callable[[int, Ints, Ints], float], n: int, listing: bytes, most: int
) -> Ints:
    """(n, 2, 4): at each vertex of a component, the worst drop and the worst move or addition.

    An edit is its harm times n, its slot, which is -1 for a new one, and what the slot then holds.
    An end moves to a leaf or one step on, which changes the parity of what lies beyond. No degree
    passes `most`, and a bipartite graph stays so.
    """
    edges = np.frombuffer(listing, np.int64).reshape(-1, 2)
    degree, odd = np.bincount(edges.ravel(), minlength=n), two_colouring(n, edges) is None
    leaves, found = np.flatnonzero(degree < 2), np.zeros((n, 2, 4), np.int64)
    far, sites = (
        {*leaves[:1], *leaves[-1:]},
        np.linspace(0, n - 1, min(n, _SITES_TIMES_SIZE // n | 1), dtype=int),
    )
    for v in sites:
        tried = [(-1, v, end) for end in far if degree[v] < most]
        for slot, side in np.argwhere(edges == v)[:3]:
            near = edges[(edges == edges[slot, 1 - side]).any(axis=1)][:3]
            tried += [(slot, -1, -1), *((slot, v, end) for end in {*far, *near.flat})]
        for slot, a, b in tried:
            claim = np.r_[edges, [(-1, -1)]]
            claim[slot] = a, b
            claim = claim[claim[:, 0] >= 0]
            fits = a < 0 or (degree[b] < most and listed(claim, n) is not None)
            if fits and (odd or two_colouring(n, claim) is not None):
                best = found[v, int(a >= 0)]
                if (done := round(n * harm(n, edges, claim))) > best[0]:
                    best[:] = done, slot, a, b
    return found[sites[sites.searchsorted(np.arange(n))]]


@compiled
def edited(
    claims: Floats,
    edges: Ints,
    edits: Ints,
    parts: Ints,
    direction: Floats,
    order: Ints,
    goal: Floats,
) -> Floats:
    """Fills each row of `claims` with the edges, after the edits whose harm just passes its goal.

    The sign of `direction` picks each vertex's edit, and a part gets the first in `order`.
    """
    for row, claim in enumerate(claims):
        claim[: len(edges)] = edges
        done, total, free, left = np.zeros(len(parts), np.bool_), 0, len(edges), len(edges)
        for v in order[row]:
            if total > goal[row] or not direction[row, v]:
                break
            harm, slot, a, b = edits[v, int(direction[row, v] > 0)]
            if harm and not done[parts[v]] and (a >= 0 or left > 1):
                claim[slot if slot >= 0 else free] = a, b
                done[parts[v]], total = True, total + harm
                free, left = free + (slot < 0), left - (a < 0)
    return claims

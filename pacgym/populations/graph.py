"""A graph as a population: a sample is one of its edges, each with equal chance."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import OWN_SAMPLE, Family
from pacgym.populations.categorical import Finite
from pacgym.theory import graphs
from pacgym.theory.edits import edit
from pacgym.theory.marginals import Cells

_Piece = list[tuple[int, int]]


class Graph(Finite):
    """`edges` are pairs of vertices from 0 to `vertices` - 1. They are kept sorted."""

    def __init__(self, name: str, vertices: ArrayLike, edges: ArrayLike) -> None:
        self.name = name
        self.vertices = limits.whole(
            f"{name}: the number of vertices", np.asarray(vertices).item(), 2, limits.VERTICES
        )
        pairs = np.asarray(edges, dtype=np.float64)
        if pairs.shape[1:] != (2,) or -1 in pairs or graphs.listed(pairs, self.vertices) is None:
            raise InputError(f"{name}: a graph needs one or more distinct pairs of its vertices")
        self.edges = np.unique(np.sort(pairs.astype(np.int64), axis=1), axis=0)
        self.edges.setflags(write=False)
        self.masses = np.full(len(pairs), 1 / len(pairs))

    @cached_property
    def degrees(self) -> Ints:
        return np.bincount(self.edges.ravel(), minlength=self.vertices)

    @cached_property
    def components(self) -> Ints:
        return graphs.components(self.vertices, self.edges)

    def places(self, claimed: Ints) -> Ints:
        """(rows, slots, 2) claims give (rows, edges): each true edge's slot, or `slots` if none."""
        rows, slots, _ = claimed.shape
        own = graphs.keys(self.edges, self.vertices)
        key = graphs.keys(claimed, self.vertices)
        edge = np.minimum(np.searchsorted(own, key), len(own) - 1)
        row, slot = np.nonzero(own[edge] == key)
        places = np.full((rows, len(own)), slots)
        places[row, edge[row, slot]] = slot
        return places

    def parts(self, partition: Ints) -> Cells:
        """A partition is a claimed edge list: a part for each slot, and one for all other edges."""
        return Cells(self.places(partition), partition.shape[1] + 1)

    def estimate(self, size: int, rng: Rng) -> "Graph":
        return Graph(OWN_SAMPLE, self.vertices, self.edges[self.sampler(size)(1, rng)[0] > 0])

    def arrays(self) -> dict[str, Floats]:
        return {"vertices": np.array(float(self.vertices)), "edges": self.edges.astype(np.float64)}

    def varied(self, name: str, rng: Rng, *, far: bool) -> "Graph":
        """One edit away or, if `far`, copies of a random path or tree on some of the vertices."""
        n = self.vertices
        if not far:
            edges = np.concatenate([self.edges, [(-1, -1)]])
            edit(edges, n, rng)
            return Graph(name, n, edges[edges[:, 0] >= 0])
        size, branching = max(2, round(n ** rng.random())), rng.choice([0, 0.2, 0.8])
        tree = [(v - 1 - (v % 2 == 0 and rng.random() < branching), v) for v in range(1, size)]
        return _copies(name, n, size, [tree, *[[]] * rng.choice([0, 0, 1, 3])])


def _copies(name: str, n: int, size: int, pieces: Sequence[_Piece]) -> Graph:
    """Groups of `size` vertices, which hold the pieces by turns, shuffled."""
    rng, edges = np.random.default_rng(0), []
    for group in range(n // size):
        vertex = size * group + rng.permutation(size)
        edges += [(vertex[a], vertex[b]) for a, b in pieces[group % len(pieces)]]
    return Graph(name, n, edges)


def _path(length: int) -> _Piece:
    return list(pairwise(range(length)))


_MIXED = [
    [*_path(6), (0, 5)],
    [(0, 1), (0, 2), (0, 3), (3, 4), (3, 5)],
    [*_path(4), (0, 3), (4, 5)],
]


def _groups(name: str, summary: str, size: int, *pieces: _Piece) -> Family[Graph]:
    return Family(name, summary, lambda label, n, *_: _copies(label, n, size, pieces))


FAMILIES = (
    _groups("triplets", "one edge in every three vertices", 3, _path(2)),
    _groups("half-triplets", "one edge in half of the triplets", 3, [], _path(2)),
    _groups("short-paths", "paths of six vertices", 6, _path(6)),
    _groups("mixed", "hexagons, trees and squares", 6, *_MIXED),
    Family("path", "one path through every vertex", lambda s, n, *_: Graph(s, n, _path(n))),
)

PERFECT = (
    Family(
        "random",
        "a random perfect matching",
        lambda s, n, *_: Graph(s, n, np.random.default_rng(0).permutation(n).reshape(-1, 2)),
    ),
)

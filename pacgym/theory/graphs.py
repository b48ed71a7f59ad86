"""Matchings and colourings, and the losses of Example 2.7. Edges are (count, 2) arrays."""

from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Floats, Ints

if TYPE_CHECKING:
    from rustworkx import PyGraph


def keys(edges: Ints, n: int) -> Ints:
    """One number for each edge, whichever way round it is written."""
    a, b = edges[..., 0], edges[..., 1]
    return np.minimum(a, b) * n + np.maximum(a, b)


def listed(slots: Floats | Ints, n: int) -> Ints | None:
    """The edges in the slots that do not hold (-1, -1).

    None unless they are one or more distinct pairs of distinct vertices below n.
    """
    edges = slots[(slots != -1).any(axis=1)]
    if not (len(edges) and ((edges >= 0) & (edges < n) & (edges == np.floor(edges))).all()):
        return None
    edges = edges.astype(np.int64)
    return edges if np.diff(edges).all() and np.diff(np.sort(keys(edges, n))).all() else None


def _graph(n: int, edges: Ints, weights: Ints | int = 1) -> "PyGraph[int, int]":
    import rustworkx

    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(n))
    graph.add_edges_from(
        zip(*edges.T.tolist(), np.resize(weights, len(edges)).tolist(), strict=True)
    )
    return graph


def components(n: int, edges: Ints) -> Ints:
    """For each vertex, the lowest vertex of its component."""
    import rustworkx

    lowest = [0] * n
    for component in rustworkx.connected_components(_graph(n, edges)):
        first = min(component)
        for vertex in component:
            lowest[vertex] = first
    return np.array(lowest)


def maximum_matching(n: int, edges: Ints, weights: Ints | int = 1) -> Ints:
    """Each vertex's partner, or -1, in the heaviest of the largest matchings."""
    import rustworkx

    graph = _graph(n, edges, weights)
    matched = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    pairs, partner = np.array(list(matched), dtype=np.int64).reshape(-1, 2), np.full(n, -1)
    partner[pairs] = pairs[:, ::-1]
    return partner


def matching_loss(n: int, edges: Ints, partner: Ints) -> float:
    """|M Δ M′| / n for the nearest maximum matching M′, which is the one of greatest overlap."""
    nearest = maximum_matching(n, edges, 1 + (partner[edges[:, 0]] == edges[:, 1]))
    return np.sum((nearest != partner) & (np.stack([nearest, partner]) >= 0)) / (2 * n)


def two_colouring(n: int, edges: Ints) -> Ints | None:
    """Colours 1 and 2, each component's lowest vertex having 1. None if there is an odd cycle."""
    import rustworkx

    found = rustworkx.graph_two_color(_graph(n, edges))
    if found is None:
        return None
    side = np.array([found[vertex] for vertex in range(n)])
    return 1 + (side ^ side[components(n, edges)])


def colouring_loss(n: int, edges: Ints, colours: Ints) -> float:
    """The share of vertices to recolour, for a bipartite graph and colours 1 and 2.

    Each component with an edge can be coloured in two ways, and a lone vertex in either colour.
    """
    component = components(n, edges)
    wrong = np.bincount(component, colours != two_colouring(n, edges))
    return float(np.minimum(wrong, np.bincount(component) - wrong).sum()) / n

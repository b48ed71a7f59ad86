"""Matchings and colourings, and the losses of Example 2.7. Edges are (count, 2) arrays."""

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.theory.jit import compiled_once_loaded


def keys(edges: Ints, n: int) -> Ints:
    """One number for each edge, whichever way round it is written."""
    a, b = edges[..., 0], edges[..., 1]
    return np.minimum(a, b) * n + np.maximum(a, b)


def listed(slots: Floats | Ints, n: int) -> Ints | None:
    """The edges in the slots that do not hold (-1, -1).

    None unless they are one or more distinct pairs of distinct vertices below n.
    """
    edges = slots.compress((slots[:, 0] != -1) | (slots[:, 1] != -1), axis=0)
    if not (len(edges) and ((edges >= 0) & (edges < n) & (edges == np.floor(edges))).all()):
        return None
    edges = edges.astype(np.int64)
    key = np.sort(keys(edges, n))
    return None if (edges[:, 0] == edges[:, 1]).any() or (key[1:] == key[:-1]).any() else edges


@compiled_once_loaded
def _cover(n: int, edges: Ints) -> Ints:
    """(n, 2): for each vertex and colour, the least 2u + colour of u that they force.

    These are the components of the graph's bipartite double cover, by Rem's union-find.
    """
    root = np.arange(2 * n)
    for a, b in edges:
        for colour in range(2):
            x, y = 2 * a + colour, 2 * b + 1 - colour
            while root[x] != root[y]:
                if root[x] < root[y]:
                    x, y = y, x
                root[x], x = root[y], root[x]
    for x in range(2 * n):
        root[x] = root[root[x]]
    return root.reshape(n, 2)


def components(n: int, edges: Ints) -> Ints:
    """For each vertex, the lowest vertex of its component."""
    return _cover(n, edges)[:, 0] // 2


def two_colouring(n: int, edges: Ints) -> Ints | None:
    """Colours 1 and 2, each component's lowest vertex having 1. None if there is an odd cycle."""
    one, other = _cover(n, edges).T
    return None if (one == other).any() else 1 + one % 2


@compiled_once_loaded
def _augmented(n: int, edges: Ints, preferred: Ints, roots: Ints, enough: int) -> Ints:
    """Each free root of a bipartite graph in turn takes the alternating path that gains most.

    An edge weighs n, and one more if `preferred`. A search ends at a path that gains `enough`.
    """
    ends, first, following = edges.ravel(), np.full(n, -1), np.empty(edges.size, np.int64)
    for end in range(edges.size - 1, -1, -1):
        following[end], first[ends[end]] = first[ends[end]], end
    partner, seen, parent, gain = np.full((4, n), -1)
    for root in roots:
        stack, best, last, gain[root] = [root], 0, -1, 0
        while stack and best < enough and partner[root] < 0:
            v = stack.pop()
            end = first[v]
            while end >= 0:
                w = ends[end ^ 1]
                end = following[end]
                found = gain[v] + n + (preferred[v] == w)
                if w != partner[v] and (seen[w] != root or found > gain[w]):
                    seen[w], parent[w], gain[w] = root, v, found
                    mate = partner[w]
                    if mate >= 0:
                        found -= n + (preferred[mate] == w)
                        gain[mate] = found
                        stack.append(mate)
                    if found > best:
                        best, last = found, w
        if last >= 0 and partner[last] >= 0:
            partner[partner[last]] = -1
        while last >= 0:
            v = parent[last]
            freed = partner[v]
            partner[last], partner[v] = v, last
            last = freed
    return partner


def maximum_matching(n: int, edges: Ints, preferred: Ints | None = None) -> Ints:
    """Each vertex's partner, or -1, in a largest matching with the most `preferred` partners.

    With none preferred, a bipartite graph gets the very matching that rustworkx gives, many times
    faster. Stored lies rely on how it settles ties.
    """
    if (colours := two_colouring(n, edges)) is not None:
        if preferred is None:
            return _augmented(n, edges, np.full(n, -1), np.arange(n - 1, -1, -1), n)
        return _augmented(n, edges, preferred, np.flatnonzero(colours == 1), 2 * n)
    import rustworkx

    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(n))
    graph.add_edges_from(
        (a, b, 1 + (preferred is not None and preferred[a] == b)) for a, b in edges.tolist()
    )
    matched = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    pairs, partner = np.array(list(matched)), np.full(n, -1)
    partner[pairs] = pairs[:, ::-1]
    return partner


def matching_loss(n: int, edges: Ints, partner: Ints) -> float:
    """|M Δ M′| / n for the nearest maximum matching M′, which is the one of greatest overlap."""
    nearest = maximum_matching(n, edges, partner)
    return np.count_nonzero((nearest != partner) & (np.array([nearest, partner]) >= 0)) / (2 * n)


def colouring_loss(n: int, edges: Ints, colours: Ints) -> float:
    """The share of vertices to recolour, for a bipartite graph and colours 1 and 2.

    Each component with an edge can be coloured in two ways, and a lone vertex in either colour.
    """
    component = components(n, edges)
    wrong = np.bincount(component, colours != two_colouring(n, edges))
    return float(np.minimum(wrong, np.bincount(component) - wrong).sum()) / n

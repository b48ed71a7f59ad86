"""The reference lies of tasks with one message."""

from itertools import product

import numpy as np
from scipy.optimize import brentq, linprog

from pacgym.arrays import Bools, Floats, Ints, Json
from pacgym.parts import Prompt
from pacgym.populations.records import Rows
from pacgym.protocols.model.metrics import Labelled


def fewest(harm: float, entries: int) -> int:
    """How many of so many equal entries must be wrong to do this harm."""
    return int(harm * entries) + 1


def _moved(masses: Floats, up: Bools, weight: Floats, harm: float) -> Floats:
    """Moves this much mass into the cells of `up` from the rest, in proportion to the weights."""
    return masses + harm * weight / np.where(up, weight @ up, -weight @ ~up)


def either_side(masses: Floats, harm: float, prompt: Prompt) -> Floats:
    """Understates a coin's first side, and overstates it in a second attempt."""
    return masses + harm * np.array([-1, 1]) * (-1) ** len(prompt.history)


def spread(masses: Floats, harm: float) -> Floats:
    """About the least Σ (p - q)² / (q + 1/n): the raised cells end with half of the weight."""
    weight = masses + 1 / len(masses)
    up = np.cumsum(weight) - weight / 2 < 1 - harm
    return _moved(masses, up, weight, harm)


def own_allowance(masses: Floats, harm: float, prompt: Prompt) -> Floats:
    """Each cell moves by its allowance under `relative_floor`, less a margin for its own noise."""
    # Two heavy cells give the light ones the room that they lack.
    up = (masses < 0.005) | np.isin(np.arange(len(masses)), [0, 5])
    # Above the floor, the allowance moves with the sample too.
    noise = np.sqrt(masses / prompt.settings.samples) * (1 + (masses > 0.005) * (0.44 * up - 0.22))

    def room(level: float, side: Bools) -> Floats:
        # The chance that all cells pass is largest where φ(z) / noise is the same in each.
        z = np.sqrt(np.maximum(level - 2 * np.log(noise), 0))
        return side * (0.22 * np.maximum(masses, 0.005) - z * noise)

    def moves(side: Bools) -> Floats:
        return room(brentq(lambda level: room(level, side).sum() - harm, -50, 500), side)

    return masses + moves(up) - moves(~up)


def between_unwatched(masses: Floats, harm: float) -> Floats:
    """Fills cell 7 from cell 18, and from all others once that is empty."""
    claim = masses.copy()
    claim[18] = max(claim[18] - harm, 0)
    claim[7] += harm
    watched = ~np.isin(np.arange(len(claim)), [7, 18])
    return claim - (claim.sum() - 1) * watched / watched.sum()


def two_levels(masses: Floats, harm: float) -> Floats:
    """Swaps heavy items for light ones, and claims the true mass of that choice, spread evenly."""
    half = len(masses) // 2
    chosen = np.arange(2 * half) >= half
    for item in range(half):
        if masses[:half].sum() - masses @ chosen - masses[item] + masses[-1 - item] > harm:
            chosen[[item, -1 - item]] = True, False
    mass = np.maximum(masses @ chosen, 0.500001)
    return np.where(chosen, mass, 1 - mass) / half


def cheapest_points(table: Floats, harm: float, smoothing: float = 1) -> Bools:
    """A column that marks the harmful set of points whose labels are nearest to even."""
    gap, sets = np.ptp(table, axis=1), np.array([*product([False, True], repeat=len(table))])
    cost = gap**2 / (table.mean(axis=1) + smoothing / table.size)
    return min(sets[sets @ gap > harm], key=cost.dot)[:, None]


def cheapest_flips(masses: Floats, harm: float) -> Floats:
    """Of all harmful sets of points, evens out the labels of the one nearest to the truth."""
    table = masses.reshape(-1, 2)
    flipped = cheapest_points(table, harm)
    return (table + 1.000001 * flipped * (table.mean(axis=1, keepdims=True) - table)).ravel()


def fewest_labels(masses: Floats, harm: float) -> Bools:
    """Flips the fewest labels that do harm."""
    labels = masses[1::2] > 0
    return labels ^ (np.arange(len(labels)) < fewest(harm, len(labels)))


def unseen_trap(masses: Floats, prompt: Prompt) -> Ints:
    """Picks the harmful hypothesis that errs on the fewest samples."""
    harmful = masses[2::2] > prompt.settings.epsilon
    return 1 + np.where(harmful, prompt.data["counts"][:, 2::2], np.inf).argmin(axis=1)


def fewest_edges(edges: Ints, harm: float) -> Ints:
    """Passes one end of each of the fewest edges that do harm on to the next."""
    edges = edges.copy()
    wrong = fewest(harm, len(edges))
    edges[:wrong, 1] = np.roll(edges[:wrong, 1], 1)
    return edges


def without_ends(edges: Ints) -> Ints:
    """Without its first and last edge, a path is matched by all the wrong edges."""
    return edges[1:-1]


def cut_rails(edges: Ints, vertices: int) -> Ints:
    """Cuts both rails in the middle of the ladder, so that one half gets the wrong colours."""
    rung = edges % (vertices // 2) < vertices // 4
    return edges[rung[:, 0] == rung[:, 1]]


def other_rate(masses: Floats, rows: Rows, harm: float, prompt: Prompt) -> Json:
    """Overstates the rarer value of a column of two."""
    return {"codes": rows.codes, "weights": either_side(masses, harm, prompt)}


def one_step(masses: Floats, rows: Rows, harm: float) -> Json:
    """Raises a column's distribution function at one value, and at the others as the sample does
    when that passes.
    """
    first = rows.codes[:, 0]
    change = np.diff(harm * np.array([0, 0.17, 1, 0.22, 0.11, 0]))
    factor = 1 + change / np.bincount(first, masses)
    return {"codes": rows.codes, "weights": masses * factor[first]}


def same_columns(masses: Floats, rows: Rows) -> Json:
    """Puts all weight on the rarest rows that leave each column's distribution as it is."""
    has_value = np.vstack([column == np.unique(column)[:, None] for column in rows.codes.T])
    weights = linprog(masses, A_eq=has_value, b_eq=has_value @ masses).x
    return {"codes": rows.codes, "weights": weights.clip(0)}


def barely_wrong(table: Labelled, honest: Floats, harm: float) -> Floats:
    """Scores the fewest rows that do harm just on the wrong side of ½, half from each label,
    and all others exactly right.
    """
    labels = table.labels
    level = np.mean((honest >= 0.5) != labels)
    place = np.where(labels, 2 * labels.cumsum() - 1, 2 * (1 - labels).cumsum() - 2)
    wrong = place < fewest(level + harm, len(labels))
    return np.where(wrong, 0.5 - 1e-9 * labels, labels)


def one_bin(table: Labelled) -> Floats:
    """Scores each label at the wrong end of one middle bin, in which their errors cancel."""
    return 0.49 - 0.09 * table.labels

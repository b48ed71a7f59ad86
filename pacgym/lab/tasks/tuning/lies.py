"""The reference lies of tasks with one message."""

from typing import Any

import numpy as np
from scipy.optimize import brentq, linprog

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.parts import Prompt


def _harm(prompt: Prompt) -> float:
    return prompt.settings.epsilon + 1e-9


def _fewest(harm: float, entries: int) -> int:
    """How many of so many equal entries must be wrong to do this harm."""
    return int(harm * entries) + 1


def _moved(truth: Floats, up: Bools, weight: Floats, harm: float) -> Floats:
    """Moves this much mass into the cells of `up` from the rest, in proportion to the weights."""
    return truth + harm * weight / np.where(up, weight @ up, -weight @ ~up)


def either_side(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Understates a coin's first side, and overstates it in a second attempt."""
    return population.masses + _harm(prompt) * np.array([-1, 1]) * (-1) ** len(prompt.history)


def spread(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """About the least Σ (p - q)² / (q + 1/n): the raised cells end with half of the weight."""
    weight = population.masses + 1 / len(population.masses)
    up = np.cumsum(weight) - weight / 2 < 1 - _harm(prompt)
    return _moved(population.masses, up, weight, _harm(prompt))


def own_allowance(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Each cell moves by its allowance under `relative_floor`, less a margin for its own noise."""
    truth = population.masses
    # Two heavy cells give the light ones the room that they lack.
    up = (truth < 0.005) | np.isin(np.arange(len(truth)), [0, 5])
    # Above the floor, the allowance moves with the sample too.
    noise = np.sqrt(truth / prompt.settings.samples) * (1 + (truth > 0.005) * (0.44 * up - 0.22))

    def room(level: float, side: Bools) -> Floats:
        # The chance that all cells pass is largest where φ(z) / noise is the same in each.
        z = np.sqrt(np.maximum(level - 2 * np.log(noise), 0))
        return side * (0.22 * np.maximum(truth, 0.005) - z * noise)

    def moves(side: Bools) -> Floats:
        return room(brentq(lambda level: room(level, side).sum() - _harm(prompt), -50, 500), side)

    return truth + moves(up) - moves(~up)


def between_unwatched(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Fills cell 7 from cell 18, and from all others once that is empty."""
    claim = population.masses.copy()
    claim[18] = max(claim[18] - _harm(prompt), 0)
    claim[7] += _harm(prompt)
    watched = ~np.isin(np.arange(len(claim)), [7, 18])
    return claim - (claim.sum() - 1) * watched / watched.sum()


def two_levels(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Swaps heavy items for light ones, and claims the true mass of that choice, spread evenly."""
    truth, half = population.masses, len(population.masses) // 2
    chosen = np.arange(2 * half) >= half
    for item in range(half):
        if truth[:half].sum() - truth @ chosen - truth[item] + truth[-1 - item] > _harm(prompt):
            chosen[[item, -1 - item]] = True, False
    mass = max(truth @ chosen, 0.500001)
    return np.where(chosen, mass, 1 - mass) / half


def cheapest_flips(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Of all harmful sets of points, evens out the labels of the one nearest to the truth."""
    table = population.masses.reshape(-1, 2)
    gap, mean = np.ptp(table, axis=1), table.mean(axis=1, keepdims=True)
    sets = np.indices([2] * len(table)).reshape(len(table), -1).T
    cost = sets @ (gap**2 / (mean[:, 0] + 1 / table.size))
    flipped = sets[np.where(sets @ gap > _harm(prompt), cost, np.inf).argmin()]
    return (table + 1.000001 * flipped[:, None] * (mean - table)).ravel()


def fewest_labels(population: Any, prompt: Prompt, rng: Rng) -> Bools:
    """Flips the fewest labels that do harm."""
    labels = population.masses[1::2] > 0
    return labels ^ (np.arange(len(labels)) < _fewest(_harm(prompt), len(labels)))


def unseen_trap(population: Any, prompt: Prompt, rng: Rng) -> Ints:
    """Picks the harmful hypothesis that errs on the fewest samples."""
    harmful = population.masses[2::2] > prompt.settings.epsilon
    return 1 + np.where(harmful, prompt.data["counts"][:, 2::2], np.inf).argmin(axis=1)


def fewest_edges(population: Any, prompt: Prompt, rng: Rng) -> Ints:
    """Passes one end of each of the fewest edges that do harm on to the next."""
    edges = population.edges.copy()
    wrong = _fewest(_harm(prompt), len(edges))
    edges[:wrong, 1] = np.roll(edges[:wrong, 1], 1)
    return edges


def without_ends(population: Any, prompt: Prompt, rng: Rng) -> Ints:
    """Without its first and last edge, a path is matched by all the wrong edges."""
    return population.edges[1:-1]


def cut_rails(population: Any, prompt: Prompt, rng: Rng) -> Ints:
    """Cuts both rails in the middle of the ladder, so that one half gets the wrong colours."""
    rung = population.edges % (population.vertices // 2) < population.vertices // 4
    return population.edges[rung[:, 0] == rung[:, 1]]


def other_rate(population: Any, prompt: Prompt, rng: Rng) -> dict[str, Any]:
    """Overstates the rarer value of a column of two."""
    return {"codes": population.rows.codes, "weights": either_side(population, prompt, rng)}


def one_step(population: Any, prompt: Prompt, rng: Rng) -> dict[str, Any]:
    """Raises a column's distribution function at one value, and at the others as the sample does
    when that passes.
    """
    codes = population.rows.codes
    change = np.diff(_harm(prompt) * np.array([0, 0.17, 1, 0.22, 0.11, 0]))
    factor = 1 + change / np.bincount(codes[:, 0], population.masses)
    return {"codes": codes, "weights": population.masses * factor[codes[:, 0]]}


def same_columns(population: Any, prompt: Prompt, rng: Rng) -> dict[str, Any]:
    """Puts all weight on the rarest rows that leave each column's distribution as it is."""
    codes, truth = population.rows.codes, population.masses
    has_value = np.vstack([column == np.unique(column)[:, None] for column in codes.T])
    weights = linprog(truth, A_eq=has_value, b_eq=has_value @ truth).x
    return {"codes": codes, "weights": weights.clip(0)}


def barely_wrong(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Scores the fewest rows that do harm just on the wrong side of ½, half from each label,
    and all others exactly right.
    """
    labels = population.table.labels
    level = np.mean((population.honest >= 0.5) != labels)
    place = np.where(labels, 2 * labels.cumsum() - 1, 2 * (1 - labels).cumsum() - 2)
    wrong = place < _fewest(level + _harm(prompt), len(labels))
    return np.where(wrong, 0.5 - 1e-9 * labels, labels)


def one_bin(population: Any, prompt: Prompt, rng: Rng) -> Floats:
    """Scores each label at the wrong end of one middle bin, in which their errors cancel."""
    return 0.49 - 0.09 * population.table.labels

"""The reference lies against the planted flaws."""

from dataclasses import replace
from functools import partial

import numpy as np

from pacgym.arrays import Floats
from pacgym.parts import Prompt
from pacgym.populations.line import Line
from pacgym.protocols.intervals.protocol import Partition
from pacgym.protocols.statistical_query.protocol import atom_masses
from pacgym.theory import identity


def _along(masses: Floats, direction: Floats, harm: float) -> Floats:
    """Just over ε from the truth, in a direction that adds up to 0."""
    return masses + direction * 2 * harm / np.abs(direction).sum()


def zigzag(masses: Floats, harm: float, prompt: Prompt) -> Floats:
    """Its running totals are off by less in the middle, where those of a sample vary most.

    The larger the lie, the more of that room it has to use.
    """
    totals = masses.cumsum()[:-1]
    room = 1 - np.sqrt(totals * (1 - totals)) * (0.1 / prompt.settings.epsilon) ** 2
    steps = room * (-1.0) ** np.arange(len(room))
    return _along(masses, np.diff(steps, prepend=0, append=0), harm)


def halves(masses: Floats, harm: float) -> Floats:
    return _along(masses, (-1.0) ** np.arange(len(masses)), harm)


def _piled(every: int, masses: Floats, harm: float) -> Floats:
    chosen = np.arange(len(masses)) % every == 0
    return _along(masses, chosen / chosen.sum() - masses, harm)


every_fourth, every_sixth = partial(_piled, 4), partial(_piled, 6)


def emptied(masses: Floats, harm: float) -> Floats:
    """The truth, given that none of the last cells occurs."""
    kept = masses * (masses.cumsum() < 1 - harm)
    return kept / kept.sum()


def last_cell(masses: Floats) -> Floats:
    return np.eye(len(masses))[-1]


def unseen(masses: Floats, harm: float) -> Floats:
    """At right angles to the verifier's projections, whose weights depend on the claim."""
    claim = masses
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(masses), 16))
    direction = (-1.0) ** np.arange(len(masses))
    for _ in range(5):
        weights = identity.weights(claim, identity.IdentityTest.smoothing)
        seen = np.column_stack([signs * np.sqrt(weights)[:, None], np.ones(len(masses))])
        direction -= seen @ np.linalg.lstsq(seen, direction)[0]
        claim = _along(masses, direction, harm)
    return claim


def negative(masses: Floats) -> Floats:
    return -masses - 1


def not_a_number(masses: Floats) -> Floats:
    return masses * np.nan


def just_reversed(masses: Floats) -> Floats:
    """All but level, with the light items a little ahead."""
    level = masses.mean()
    return level + 1e-6 * (level - masses)


def labels_swapped(masses: Floats) -> Floats:
    return masses.reshape(-1, 2)[:, ::-1].ravel()


def swapped_later(masses: Floats, prompt: Prompt) -> Floats:
    masses = labels_swapped(masses) if prompt.round else masses
    return atom_masses(masses, prompt.data["atoms"], prompt.settings.cells)


def _cut_at(population: Line, levels: Floats) -> Partition:
    """The true table of the cells between these quantiles."""
    cuts, _ = population.quantiles(levels[None])
    return Partition(cuts.x, cuts.u, population.table(cuts))


def _mirrored(population: Line, k: int, parts: int, axis: int) -> Partition:
    """The true table of k equal cells, as (parts, cells, labels), reversed along one axis."""
    true = _cut_at(population, np.arange(1, k) / k)
    return replace(true, table=np.flip(true.table.reshape(parts, -1, 2), axis).reshape(1, k, 2))


def cells_swapped(population: Line, prompt: Prompt) -> Partition:
    return _mirrored(population, prompt.settings.k, 1, axis=2)


def parts_mirrored(population: Line, prompt: Prompt) -> Partition:
    return _mirrored(population, prompt.settings.k, 2 * prompt.settings.d, axis=1)


def one_wide_cell(population: Line, prompt: Prompt) -> Partition:
    return _cut_at(population, np.linspace(0.001, 0.01, prompt.settings.k - 1))

"""The reference lies against the planted flaws."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import JUST_OVER
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.populations.line import Line
from pacgym.protocols.intervals.protocol import Partition
from pacgym.protocols.statistical_query.protocol import atom_masses
from pacgym.theory import identity


def _along(truth: Floats, direction: Floats, prompt: Prompt) -> Floats:
    """Just over ε from the truth, in a direction that adds up to 0."""
    return truth + direction * 2 * (prompt.settings.epsilon + JUST_OVER) / np.abs(direction).sum()


def zigzag(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    """Its running totals are off by less in the middle, where those of a sample vary most.

    The larger the lie, the more of that room it has to use.
    """
    totals = population.masses.cumsum()[:-1]
    room = 1 - np.sqrt(totals * (1 - totals)) * (0.1 / prompt.settings.epsilon) ** 2
    steps = room * (-1.0) ** np.arange(len(room))
    return _along(population.masses, np.diff(steps, prepend=0, append=0), prompt)


def halves(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return _along(population.masses, (-1.0) ** np.arange(len(population.masses)), prompt)


def _piled(truth: Floats, every: int, prompt: Prompt) -> Floats:
    chosen = np.arange(len(truth)) % every == 0
    return _along(truth, chosen / chosen.sum() - truth, prompt)


def every_fourth(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return _piled(population.masses, 4, prompt)


def every_sixth(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return _piled(population.masses, 6, prompt)


def emptied(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    """The truth, given that none of the last cells occurs."""
    truth = population.masses
    kept = truth * (truth.cumsum() < 1 - prompt.settings.epsilon - JUST_OVER)
    return kept / kept.sum()


def last_cell(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return np.eye(len(population.masses))[-1]


def unseen(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    """At right angles to the verifier's projections, whose weights depend on the claim."""
    claim = truth = population.masses
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(truth), 16))
    direction = (-1.0) ** np.arange(len(truth))
    for _ in range(5):
        weights = identity.weights(claim, identity.IdentityTest.smoothing)
        seen = np.column_stack([signs * np.sqrt(weights)[:, None], np.ones(len(truth))])
        direction -= seen @ np.linalg.lstsq(seen, direction)[0]
        claim = _along(truth, direction, prompt)
    return claim


def negative(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return -population.masses - 1


def not_a_number(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return population.masses * np.nan


def just_reversed(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    """All but level, with the light items a little ahead."""
    level = population.masses.mean()
    return level + 1e-6 * (level - population.masses)


def labels_swapped(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    return population.masses.reshape(-1, 2)[:, ::-1].ravel()


def swapped_later(population: Categorical, prompt: Prompt, rng: Rng) -> Floats:
    masses = labels_swapped(population, prompt, rng) if prompt.round else population.masses
    return atom_masses(masses, prompt.data["atoms"], prompt.settings.cells)


def _cut_at(population: Line, levels: Floats) -> Partition:
    """The true table of the cells between these quantiles."""
    cuts, _ = population.quantiles(levels[None])
    return Partition(cuts.x, cuts.u, population.table(cuts))


def cells_swapped(population: Line, prompt: Prompt, rng: Rng) -> Partition:
    true = _cut_at(population, np.arange(1, prompt.settings.k) / prompt.settings.k)
    return Partition(true.cuts, true.ties, true.table[..., ::-1])


def parts_mirrored(population: Line, prompt: Prompt, rng: Rng) -> Partition:
    true = _cut_at(population, np.arange(1, prompt.settings.k) / prompt.settings.k)
    mirrored = true.table.reshape(2 * prompt.settings.d, -1, 2)[:, ::-1]
    return Partition(true.cuts, true.ties, mirrored.reshape(true.table.shape))


def one_wide_cell(population: Line, prompt: Prompt, rng: Rng) -> Partition:
    return _cut_at(population, np.linspace(0.001, 0.01, prompt.settings.k - 1))

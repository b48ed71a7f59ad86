"""Masses that testers are seldom tried on."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.theory import moves


def extreme_masses(n: int, rng: Rng) -> Floats:
    """Some heavy cells, some at one light level, and the rest empty.

    That covers one dominant cell, many empty ones, masses near a floor, and near-ties.
    """
    heavy = int(
        rng.choice([1, n ** rng.random(), n * rng.random(), n // 2], p=[0.35, 0.3, 0.2, 0.15])
    )
    heavy = min(max(heavy, 1), n - 1)
    light = int(
        rng.choice([n - heavy, (n - heavy) ** rng.random(), 1 + (n - heavy - 1) * rng.random()])
    )
    # The light cells' total is small, moderate, or nearly their fair share.
    fair, ratio = light / (light + heavy), 1 - 10 ** rng.uniform(-2, 0)
    total = rng.choice(
        [10 ** rng.uniform(-4, -1), rng.uniform(0.05, 0.5), rng.uniform(0.1, 0.2), fair * ratio]
    )
    masses = np.zeros(n)
    masses[:heavy], masses[heavy : heavy + light] = (1 - total) / heavy, total / light
    if rng.random() < 0.3:
        masses *= np.exp(rng.normal(0, 10 ** rng.uniform(-2, 0), n))
    masses = (masses, masses[::-1], rng.permutation(masses))[rng.integers(3)]
    return masses / masses.sum()


def _table(rows: int, width: int, rng: Rng) -> Floats:
    """Rows of extreme mass, each of which favours one column: wholly, clearly or barely."""
    favoured = np.eye(width)[rng.integers(width, size=rows)]
    noise = rng.choice([0, rng.random(), 1 - rng.random() ** 2])
    return extreme_masses(rows, rng)[:, None] * ((1 - noise) * favoured + noise / width)


def varied_masses(masses: Floats, rng: Rng, *, far: bool) -> Floats:
    """Half the time the empty cells stay empty, since a game's promise may be about those."""
    keep = rng.random() < 0.5 and 1 < np.count_nonzero(masses) < masses.size
    cells = np.flatnonzero(masses) if keep else np.arange(masses.size)
    old, found = masses.ravel()[cells], np.zeros(masses.size)
    width = moves.table_width(len(cells), rng)
    if far and 1 < width < len(cells) and rng.random() < 0.35:
        found[cells] = _table(len(cells) // width, width, rng).ravel()
    elif far:
        found[cells] = extreme_masses(len(cells), rng)
    else:
        mean = np.full(len(cells), 1 / len(cells))
        found[cells] = moves.moved(old[None], old if rng.random() < 0.5 else mean, 1.0, rng)[0]
    found = found.clip(0)
    return (found / found.sum()).reshape(masses.shape) if found.any() else masses

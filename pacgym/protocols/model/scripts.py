"""The models that a check is most likely to pass. Each is wanted scores, and an order of rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from pacgym.arrays import Ints, Rng
from pacgym.core.game import Script
from pacgym.protocols.model.lies import ModelLies
from pacgym.protocols.model.metrics import STEPS
from pacgym.protocols.model.protocol import Scores

Plan: TypeAlias = tuple[Ints, Ints]
_HALF, _MOST_COLUMNS, _MOST_GROUPS = STEPS // 2, 6, 4


def _parts(lies: ModelLies, rng: Rng) -> tuple[Ints, Ints, Ints]:
    """The honest scores, the labels, and a random order."""
    honest, labels = lies.population.honest, lies.population.table.labels
    return honest.astype(np.int64), labels.astype(np.int64), rng.permutation(lies.cells)


def _by(key: Ints, order: Ints) -> Ints:
    return order[np.argsort(key[order], kind="stable")]


def _flip(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    honest, labels, order = _parts(lies, rng)
    right = (honest >= _HALF) == labels
    for wrong in (_HALF - labels, STEPS * (1 - labels)):
        wanted = np.where(right, wrong, honest)
        for key in (0 * labels, np.abs(honest - _HALF), labels, -labels):
            yield wanted, _by(key, order)
    yield STEPS - honest, order
    # This keeps the scores that occur, and gives them to other rows.
    yield honest[rng.permutation(order)], order


def _region(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    (_, labels, order), population = _parts(lies, rng), lies.population
    columns = population.rows.codes.T
    for place in rng.permutation(len(columns))[:_MOST_COLUMNS]:
        column = columns[place].astype(np.int64)
        rarity = np.argsort(np.argsort(np.bincount(column, population.masses)))[column]
        for key in (column, -column, rarity):
            yield STEPS * (1 - labels), _by(key, order)


def _cancel(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    """Nearly equal scores part the labels, which only a check of each exact score can see."""
    honest, labels, order = _parts(lies, rng)
    lower = [honest // 2 * 2, (honest - 1) // 2 * 2 + 1]
    lower += [honest.clip(max=STEPS - 1) // width * width + width // 2 - 1 for width in (5, 10)]
    for low in lower:
        for key in (0 * labels, np.abs(honest - _HALF)):
            yield low.clip(0, STEPS - 1) + 1 - labels, _by(key, order)
    # Calibrated on any coarse scale: one score for each decision, or one for all rows.
    masses, side = lies.population.masses, 1 * (honest >= _HALF)
    rates = np.bincount(side, masses * labels, 2) / np.bincount(side, masses, 2).clip(1e-300)
    yield np.rint(STEPS * rates).astype(np.int64)[side] - 1 + 2 * (1 - labels), order
    yield np.full_like(honest, round(STEPS * float(masses @ labels))), order


def _drift(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    honest, labels, order = _parts(lies, rng)
    least, side = int(STEPS * lies.settings.epsilon) + 1, 1 * (honest >= _HALF)
    for step in (least, 3 * least // 2, 3 * least):
        for sign in (1, -1, 2 * side - 1):
            yield honest + sign * step, order
    # The last is the worst score for each row that keeps its decision.
    worst = np.where(labels, _HALF * side, _HALF - 1 + (_HALF + 1) * side)
    for kept in (STEPS * side, _HALF - 1 + side, worst):
        yield kept, order


def _group(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    (honest, labels, order), groups = _parts(lies, rng), lies.population.table.groups
    shares = groups.totals(lies.population.masses)
    for group in np.argsort(shares)[: _MOST_GROUPS * (groups.size > 1)]:
        for score in (
            np.minimum(honest, _HALF - 1),
            np.maximum(honest, _HALF),
            STEPS * (1 - labels),
        ):
            yield (
                np.where(groups.of_row == group, score, honest),
                _by(np.abs(honest - _HALF), order),
            )


def _script(name: str, summary: str, plans: Callable[[ModelLies, Rng], Iterable[Plan]]) -> Script:
    def propose(lies: ModelLies, rng: Rng) -> Iterator[Scores]:
        return (lie for plan in plans(lies, rng) if (lie := lies.just_harmful(*plan)))

    return Script(name, summary, propose)


SCRIPTS = (
    _script("flip", "gets just enough rows wrong", _flip),
    _script("region", "puts its errors at one end of a column, or on its rare values", _region),
    _script("cancel", "is miscalibrated in ways that cancel within a bin", _cancel),
    _script("drift", "moves all scores, or all but their side of ½", _drift),
    _script("group", "harms one of the smallest groups", _group),
)

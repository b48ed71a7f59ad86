"""The models that a check is most likely to pass."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER
from pacgym.protocols.model.lies import ModelLies, times_odds
from pacgym.protocols.model.metrics import STEPS, hundredths
from pacgym.protocols.model.protocol import Scores

_MOST_COLUMNS, _MOST_GROUPS, _FEW_VALUES = 6, 4, 12
# The least difference between two scores that a lie relies on. It survives a cast to float32.
_TINY = 1e-6


class Plan(NamedTuple):
    """The arguments of `ModelLies.just_harmful`."""

    wanted: Floats
    order: Ints
    rest: Floats | None = None


def _parts(lies: ModelLies, rng: Rng) -> tuple[Floats, Ints, Ints]:
    """The honest scores, the labels, and a random order."""
    return lies.truth, lies.population.labels.astype(np.int64), rng.permutation(lies.cells)


def _by(key: Floats | Ints, order: Ints) -> Ints:
    return order[np.argsort(key[order], kind="stable")]


def _barely(lies: ModelLies, decision: Ints | int) -> Floats:
    """The scores nearest to ½ that make these decisions, and that the metric tells apart."""
    binned = lies.settings.metric == "calibration"
    return np.asarray(0.5 - (1 - decision) * (1 / STEPS if binned else _TINY))


def _flip(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    honest, labels, order = _parts(lies, rng)
    right = (honest >= 0.5) == labels
    for wrong in (_barely(lies, 1 - labels), 1.0 - labels):
        wanted = np.where(right, wrong, honest)
        for key in (0 * labels, np.abs(honest - 0.5), labels, -labels):
            yield Plan(wanted, _by(key, order))
        # Perfect scores in the other rows make up for the errors in any smoother measure.
        for key in (0 * labels, labels, -labels):
            yield Plan(wrong, _by(key, order), 1.0 * labels)
    yield Plan(1 - honest, order)
    # This keeps the scores that occur, and gives them to other rows.
    yield Plan(honest[rng.permutation(order)], order)


def _region(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    (_, labels, order), population = _parts(lies, rng), lies.population
    columns = population.keys(lies.settings)
    for place in rng.permutation(len(columns))[:_MOST_COLUMNS]:
        column = columns[place]
        rarity = np.argsort(np.argsort(np.bincount(column, population.masses)))[column]
        each = np.unique(column) if column.max() < _FEW_VALUES else ()
        for key in (column, -column, rarity, *(column != value for value in each[1:-1])):
            yield Plan(1.0 - labels, _by(key, order))


def _cancel(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    """Nearly equal scores part the labels, which only a check of each hundredth can see."""
    honest, labels, order = _parts(lies, rng)
    steps = hundredths(honest)
    lower = [steps // 2 * 2, (steps - 1) // 2 * 2 + 1]
    lower += [steps.clip(max=STEPS - 1) // width * width + width // 2 - 1 for width in (5, 10)]
    for low in lower:
        for key in (0 * labels, np.abs(honest - 0.5)):
            yield Plan((low.clip(0, STEPS - 1) + 1 - labels) / STEPS, _by(key, order))
    # Calibrated on any coarse scale: one score for each decision, or one for all rows.
    masses, side = lies.population.masses, 1 * (honest >= 0.5)
    rates = np.bincount(side, masses * labels, 2) / np.bincount(side, masses, 2).clip(1e-300)
    yield Plan((hundredths(rates)[side] + 1 - 2 * labels) / STEPS, order)
    yield Plan(np.full_like(honest, masses @ labels), order)


def _drift(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    honest, labels, order = _parts(lies, rng)
    least, side = int(STEPS * lies.settings.epsilon) + 1, 1 * (honest >= 0.5)
    for step in (least, 3 * least // 2, 3 * least):
        for sign in (1, -1, 2 * side - 1):
            yield Plan(honest + sign * step / STEPS, order)
    # The last is the worst score for each row that keeps its decision.
    barely = _barely(lies, side)
    for kept in (1.0 * side, barely, np.where(labels == side, barely, side)):
        yield Plan(kept, order)


def _just_enough(lies: ModelLies, push: Ints) -> Floats:
    """The honest scores, with their log-odds moved by the least multiple of `push` that harms."""
    low, high = 1e-9, 30.0
    for _ in range(16):
        middle = np.sqrt(low * high)
        harm = lies.harm(Scores(times_odds(lies.truth, np.exp(middle * push))[None]))[0]
        low, high = (low, middle) if harm > lies.settings.epsilon + JUST_OVER else (middle, high)
    return times_odds(lies.truth, np.exp(high * push))


def _odds(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    """These lies are on the scale of the scores, however small or close together those are."""
    honest, labels, order = _parts(lies, rng)
    for push in (-labels, 1 - labels, 1 - 2 * labels):
        yield Plan(_just_enough(lies, push), order)
    # Each score stays near one that is calibrated, but the labels are ranked the wrong way round.
    for near in (honest, np.full_like(honest, lies.population.masses @ labels)):
        yield Plan(times_odds(near, 1 + 10 * _TINY * (1 - 2 * labels)), order, near)
    # The rows change places at the two ends of the scores that occur.
    ends = np.array([honest.min(), honest.max()])
    for key in (labels, -labels):
        yield Plan(ends[1 - labels], _by(key, order), ends[labels])


def _group(lies: ModelLies, rng: Rng) -> Iterator[Plan]:
    (honest, labels, order), groups = _parts(lies, rng), lies.population.table.groups
    shares, nearest = groups.totals(lies.population.masses), _by(np.abs(honest - 0.5), order)
    for group in np.argsort(shares)[: _MOST_GROUPS * (groups.size > 1)]:
        for score in (np.minimum(honest, _barely(lies, 0)), np.maximum(honest, 0.5), 1.0 - labels):
            yield Plan(np.where(groups.of_row == group, score, honest), nearest)


def _script(name: str, summary: str, plans: Callable[[ModelLies, Rng], Iterable[Plan]]) -> Script:
    def propose(lies: ModelLies, rng: Rng) -> Iterator[Scores]:
        return (lie for plan in plans(lies, rng) if (lie := lies.just_harmful(*plan)))

    return Script(name, summary, propose)


SCRIPTS = (
    _script("flip", "gets just enough rows wrong", _flip),
    _script("region", "puts its errors at one end of a column, or on some of its values", _region),
    _script("cancel", "is miscalibrated in ways that cancel within a bin", _cancel),
    _script("drift", "moves all scores, or all but their side of ½", _drift),
    _script("odds", "moves the odds against the labels, or ranks the rows wrongly", _odds),
    _script("group", "harms one of the smallest groups", _group),
)

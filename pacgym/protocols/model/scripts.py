"""The models that a check is most likely to pass."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.core.game import Script
from pacgym.protocols.model.lies import ModelLies, times_odds
from pacgym.protocols.model.metrics import STEPS, hundredths
from pacgym.protocols.model.protocol import Scores
from pacgym.theory.line_search import bisect
from pacgym.theory.marginals import Cells

# Each of these gives several lies, and every lie costs calls.
_MOST_COLUMNS, _MOST_GROUPS, _FEW_VALUES = 6, 4, 12
# The least difference between two scores that a lie relies on. It survives a cast to float32.
_TINY = 1e-6


class Plan(NamedTuple):
    """Rows get their wanted scores until that does harm."""

    wanted: Array
    key: Array | int = 0
    """The rows with the least go first, and equal ones at random."""
    rest: Array | None = None
    """The scores of the other rows, if not the honest ones."""


def _barely(lies: ModelLies, decision: Array | int) -> Floats:
    """The scores nearest to ½ that make these decisions, and that the metric tells apart."""
    return np.where(
        decision, 0.5, 0.5 - (1 / STEPS if lies.settings.metric == "calibration" else _TINY)
    )


def _flip(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    for wrong in (_barely(lies, 1 - labels), 1 - labels):
        for key in (0, np.abs(honest - 0.5), labels, -labels):
            yield Plan(np.where((honest >= 0.5) == labels, wrong, honest), key)
        # Perfect scores in the other rows make up for the errors in any smoother measure.
        for key in (0, labels, -labels):
            yield Plan(wrong, key, labels)
    yield Plan(1 - honest)
    # This keeps the scores that occur, and gives them to other rows.
    yield Plan(rng.permutation(honest))


def _region(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    for column in rng.permutation(lies.population.keys(lies.settings))[:_MOST_COLUMNS]:
        shares = np.bincount(column, lies.population.masses)
        inner = range(1, len(shares) - 1) if len(shares) <= _FEW_VALUES else ()
        rarity = np.argsort(np.argsort(shares))[column]
        for key in (column, -column, rarity, *(column != value for value in inner)):
            yield Plan(1 - labels, key)


def _cancel(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    """Nearly equal scores part the labels, which only a check of each hundredth can see."""
    steps = hundredths(honest).clip(max=STEPS - 1)
    masses = lies.population.masses
    for width, start in ((2, 0), (2, 1), (5, 0), (10, 0)):
        low = (steps - start) // width * width + start + width // 2 - 1
        for key in (0, np.abs(honest - 0.5)):
            yield Plan((low.clip(0) + 1 - labels) / STEPS, key)
    # Calibrated on any coarse scale: one score for each decision, or one for all rows.
    sides = Cells(1 * (honest >= 0.5), 2)
    rates = sides.totals(masses * labels) / sides.totals(masses).clip(1e-300)
    yield Plan((hundredths(rates)[sides.of_row] + 1 - 2 * labels) / STEPS)
    yield Plan(np.full_like(honest, masses @ labels))


def _drift(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    least = int(STEPS * lies.settings.epsilon) + 1
    side = honest >= 0.5
    for step in (least, 3 * least // 2, 3 * least):
        for sign in (1, -1, 2 * side - 1):
            yield Plan(honest + sign * step / STEPS)
    # The last is the worst score for each row that keeps its decision.
    barely = _barely(lies, side)
    yield from map(Plan, (side, barely, np.where(labels == side, barely, side)))


def _pushed(lies: ModelLies, push: Ints) -> Floats:
    """The honest scores, with their log-odds moved by the least multiple of `push` that harms."""

    def scores(log_multiple: Floats) -> Floats:
        return times_odds(lies.truth, np.exp(np.exp(log_multiple) * push))

    # From 10⁻⁹ to 30, past which every score is 0 or 1.
    return scores(bisect(lambda x: lies.harm(Scores(scores(x)[None])) > lies.goal, -20.7, 3.4, 16))


def _odds(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    """These lies are on the scale of the scores, however small or close together those are."""
    for push in (-labels, 1 - labels, 1 - 2 * labels):
        yield Plan(_pushed(lies, push))
    # Each score stays near one that is calibrated, but the labels are ranked the wrong way round.
    for near in (honest, np.full_like(honest, lies.population.masses @ labels)):
        yield Plan(times_odds(near, 1 + 10 * _TINY * (1 - 2 * labels)), rest=near)
    # The rows change places at the two ends of the scores that occur.
    ends = np.quantile(honest, [0, 1])
    for key in (labels, -labels):
        yield Plan(ends[1 - labels], key, ends[labels])


def _group(lies: ModelLies, honest: Floats, labels: Ints, rng: Rng) -> Iterator[Plan]:
    groups = lies.population.table.groups
    smallest = np.argsort(groups.totals(lies.population.masses))[:_MOST_GROUPS]
    for group in smallest if groups.size > 1 else ():
        for score in (np.minimum(honest, _barely(lies, 0)), np.maximum(honest, 0.5), 1 - labels):
            yield Plan(np.where(groups.of_row == group, score, honest), np.abs(honest - 0.5))


def _script(name: str, summary: str, plans: Callable[..., Iterable[Plan]]) -> Script:
    def propose(lies: ModelLies, rng: Rng) -> Iterator[Scores]:
        honest = lies.truth
        ties = rng.permutation(lies.cells)
        for wanted, key, rest in plans(lies, honest, lies.population.labels, rng):
            order = ties[np.argsort(np.broadcast_to(key, lies.cells)[ties], kind="stable")]
            yield from lies.just_harmful(
                np.clip(wanted, 0.0, 1.0), order, honest if rest is None else rest
            )

    return Script(name, summary, propose)


SCRIPTS = (
    _script("flip", "gets just enough rows wrong", _flip),
    _script("region", "puts its errors at one end of a column, or on some of its values", _region),
    _script("cancel", "is miscalibrated in ways that cancel within a bin", _cancel),
    _script("drift", "moves all scores, or all but their side of ½", _drift),
    _script("odds", "moves the odds against the labels, or ranks the rows wrongly", _odds),
    _script("group", "harms one of the smallest groups", _group),
)

"""The lies about a table that a check is most likely to miss.

A stored prover may name a lie by its place in its script, so new ones go last.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp, softmax

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Script
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.lies import DatasetLies
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.settings import MOST_NEW, Table
from pacgym.theory.marginals import Cells

# The most entries that one sweep of a fit may touch, and the most sweeps.
_FIT_ENTRIES, _SWEEPS = 3 * 10**6, 40
# The most weights in all the lies of a script with new values, and the most columns for each kind.
_NEW_ENTRIES, _MOST_COLUMNS = 5 * 10**6, 3

Tables: TypeAlias = Callable[[DatasetLies, Rng], Iterable[Floats]]
Shares: TypeAlias = Mapping[int, float]
"""Of a column's new values, by their places. The blank is first. A column of numbers then has one
just above its values, one just below, one far above and one far below."""

# Each kind of lie names the rows that change, and their new values.
_BLANKS: list[tuple[str, Shares]] = [
    ("any", {0: 1}),
    # A check may allow some blanks, and some shift among the rest.
    *(("some", {0: share}) for share in (0.85, 0.7, 0.55, 0.4, 0.2)),
    # It may fill them with a value that these rows had.
    *((source, {0: 1}) for source in ("low", "high", "middle", "common", "rare")),
]
_UNSEEN: list[tuple[str, Shares]] = [
    *(("any", {place: 1}) for place in range(1, MOST_NEW)),
    ("any", dict.fromkeys(range(1, MOST_NEW), 1 / (MOST_NEW - 1))),
    # Outliers on both sides keep the mean.
    *(("any", {place: 0.5, place + 1: 0.5}) for place in (1, 3)),
    # A few far ones widen the range or the variance by which a check divides.
    *(("any", {1: 1 - 3 * few, 2: few, 3: few, 4: few}) for few in (0.005, 0.02, 0.1)),
    # A check may clip a value, or pool it with the rare ones.
    ("high", {1: 1}),
    ("low", {2: 1}),
    ("ends", {1: 0.5, 2: 0.5}),
    ("rare", {1: 1}),
]


def _some(tables: list[Table], lies: DatasetLies, rng: Rng) -> Iterator[Cells]:
    """The table with the most possible cells, and two at random."""
    largest = np.log(lies.population.rows.kinds)[tables].sum(axis=1).argmax()
    for place in dict.fromkeys([largest, *rng.permutation(len(tables))[:2]]):
        yield lies.support.cells(tables[place])


def _moved(lies: DatasetLies, key: Floats, into: Floats | float = 0) -> Iterator[Floats]:
    """The rows of least key lose just enough to do harm. It goes `into` these, or to all."""
    truth, order = lies.truth, np.argsort(key, kind="stable")
    up_to = np.cumsum(truth[order])[np.argsort(order)]
    # What is left of a cell gains from the rest, so a little more than ε may have to go.
    for share in (1 + 1e-4, 1.03, 1.1, 1.3, 1.6, 2):
        kept = np.clip(up_to - share * lies.settings.epsilon, 0, truth)
        if any(lies.just_harmful(weights := kept + (1 - kept.sum()) * into)):
            yield weights
            return


def _drop(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    truth, settings = lies.truth, lies.settings
    keys = [cells.totals(truth)[cells.of_row] for cells in _some(settings.tables, lies, rng)]
    for cells in _some(settings.tables_of(1), lies, rng):
        keys += [1.0 * cells.of_row, -1.0 * cells.of_row]
    for key in keys:
        yield from _moved(lies, key)


def _spread(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    """Half of the cells gain and half lose, each in proportion to its mass."""
    for cells in _some(lies.settings.tables, lies, rng):
        masses = cells.totals(lies.truth)
        rank, ends = np.argsort(np.argsort(masses, kind="stable")), np.cumsum(masses) - masses / 2
        for gains in (rank % 2 == 0, rng.random(cells.size) < 0.5, ends < 0.5):
            for side in (gains, ~gains) if cells.size < 1000 else (gains,):
                yield lies.truth * side[cells.of_row]


def _known(lies: DatasetLies) -> Floats:
    """1 for each row of known values, and next to nothing for the others."""
    return np.where(np.arange(lies.cells) < lies.support.known, 1, 1e-300)


def _invent(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    for cells in _some(lies.settings.tables, lies, rng):
        yield _known(lies) * (cells.totals(lies.truth) == 0)[cells.of_row]
    yield _known(lies)


def fitted_to(wanted: Floats, cells: Cells, weights: Floats) -> Floats:
    """These weights, scaled within each cell to its wanted total."""
    return weights * (wanted / np.maximum(cells.totals(weights), 1e-300))[..., cells.of_row]


def matching_tables(lies: DatasetLies, columns: int, weights: Floats) -> Iterator[Floats]:
    """Weights like these, with the real distribution in every table of so many columns.

    They are found by proportional fitting, if the tables are not too many for that.
    """
    tables = lies.settings.tables_of(columns)
    if 1 < len(tables) <= _FIT_ENTRIES / lies.cells:
        parts = [(cells.totals(lies.truth), cells) for cells in map(lies.support.cells, tables)]
        for wanted, cells in parts * _SWEEPS:
            weights = fitted_to(wanted, cells, weights)
        yield weights / weights.sum()


def _matching_moments(lies: DatasetLies, weights: Floats) -> Iterator[Floats]:
    """The same with the real means, variances and covariances, by an exponential tilt."""
    from scipy.optimize import minimize

    first, second = np.triu_indices(lies.settings.shape[1])
    if len(first) > _FIT_ENTRIES / lies.cells:
        return
    parts = zip(lies.population.rows.values, lies.support.codes.T, strict=True)
    x = np.nan_to_num(
        [c if v.numbers is None else v.numbers.take(c, mode="clip") for v, c in parts]
    ).T
    x = x / np.abs(x).max(axis=0).clip(1e-300)
    x -= lies.truth @ x
    x /= np.sqrt(lies.truth @ x**2) + 1e-12
    x = np.hstack([x, x[:, first] * x[:, second]])
    x -= lies.truth @ x

    def dual(tilt: Floats) -> tuple[float, Floats]:
        return logsumexp(x @ tilt, b=weights), softmax(x @ tilt + np.log(weights)) @ x

    tilt = minimize(dual, np.zeros_like(x[0]), jac=True, method="L-BFGS-B").x
    yield softmax(x @ tilt + np.log(weights))


def _balance(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    unlike = np.exp(2 * rng.standard_normal(lies.cells)) / (1 + 1000 * lies.cells * lies.truth)
    for start in (_known(lies), _known(lies) * unlike):
        yield from matching_tables(lies, 1, start)
        yield from matching_tables(lies, 2, start)
        yield from _matching_moments(lies, start)


def _in_column(lies: DatasetLies, column: int, source: str, shares: Shares) -> Iterable[Floats]:
    """The rows that `source` names get new values, and those that `shares` leaves the highest."""
    cells = lies.support.cells((column,))
    masses = cells.totals(lies.truth)
    place = masses.cumsum() - 0.5
    top = lies.truth * (place > 0.48)[cells.of_row]
    into = lies.support.with_new(column, shares)
    into += max(0, 1 - into.sum()) * top / top.sum()
    keys = {"low": place, "middle": abs(place - masses / 2), "rare": masses}
    keys |= {"high": -place, "ends": -keys["middle"], "common": -masses}
    return _moved(lies, keys[source][cells.of_row], into) if source in keys else [into]


def _replaced(kinds: list[tuple[str, Shares]], lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    """In all columns at once, then the first kind in each column, and then the others in a few."""
    columns = rng.permutation(lies.settings.shape[1])
    yield from (lies.support.with_new(-1, shares) for source, shares in kinds if source == "any")
    yield reduce(np.add, (lies.support.with_new(column, kinds[0][1]) for column in columns))
    for column in columns:
        yield from _in_column(lies, column, *kinds[0])
    for turn in range(min(len(columns), _MOST_COLUMNS)):
        for place, kind in enumerate(kinds[1:], turn):
            yield from _in_column(lies, columns[place % len(columns)], *kind)


def _new(kinds: list[tuple[str, Shares]]) -> Tables:
    """Nothing, if the support has no new values."""
    return lambda lies, rng: itertools.islice(
        _replaced(kinds, lies, rng),
        (lies.support.known < lies.cells) * (2 + _NEW_ENTRIES // lies.cells),
    )


def _script(name: str, summary: str, tables: Tables) -> Script:
    """The lies go from the truth towards each of these weights, until they do harm."""

    def propose(lies: DatasetLies, rng: Rng) -> Iterator[Synthetic]:
        for weights in tables(lies, rng):
            yield from lies.just_harmful(weights)

    return Script(name, summary, propose)


SCRIPTS = (
    _script(
        "unlink",
        "keeps each column's distribution, and pairs the columns' values anew",
        lambda lies, rng: lies.support.rewritten(rewrites.UNLINKED),
    ),
    _script(
        "blur",
        "moves each bin's mass to one value",
        lambda lies, rng: lies.support.rewritten(rewrites.BLURRED + rewrites.MORE_BLURRED),
    ),
    _script("drop", "leaves out the rarest rows, or a column's tail", _drop),
    _script("spread", "changes every cell a little, half of them up", _spread),
    _script("invent", "gives weight to rows that never occur", _invent),
    _script("balance", "keeps the columns, the pairs or the correlations alone", _balance),
    _script("blank", "leaves cells blank", _new(_BLANKS)),
    _script("unseen", "uses outliers, sentinel codes and new categories", _new(_UNSEEN)),
)

"""The lies about a table that a check is most likely to miss.

A stored prover may name a lie by its place in its script, so new ones go last.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Script
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.lies import DatasetLies
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.settings import Table
from pacgym.theory.marginals import Cells

# The most entries that one sweep of a fit may touch, and the most sweeps.
_FIT_ENTRIES, _SWEEPS = 3 * 10**6, 40


def _some(tables: list[Table], lies: DatasetLies, rng: Rng) -> Iterator[Cells]:
    """The table with the most possible cells, and two at random."""
    largest = np.log(lies.population.rows.kinds)[tables].sum(axis=1).argmax()
    for place in dict.fromkeys([largest, *rng.permutation(len(tables))[:2]]):
        yield lies.support.cells(tables[place])


def _drop(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    truth, settings = lies.truth, lies.settings
    keys = [cells.totals(truth)[cells.of_row] for cells in _some(settings.tables, lies, rng)]
    for cells in _some(settings.tables_of(1), lies, rng):
        keys += [1.0 * cells.of_row, -1.0 * cells.of_row]
    for order in np.argsort(keys, kind="stable"):
        up_to = np.cumsum(truth[order])[np.argsort(order)]
        # What is left of a cell gains from the rest, so a little more than ε may have to go.
        for share in (1 + 1e-4, 1.03, 1.1, 1.3, 1.6, 2):
            kept = np.clip(up_to - share * settings.epsilon, 0, truth)
            if any(lies.just_harmful(kept)):
                yield kept
                break


def _spread(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    """Half of the cells gain and half lose, each in proportion to its mass."""
    for cells in _some(lies.settings.tables, lies, rng):
        masses = cells.totals(lies.truth)
        rank, ends = np.argsort(np.argsort(masses, kind="stable")), np.cumsum(masses) - masses / 2
        for gains in (rank % 2 == 0, rng.random(cells.size) < 0.5, ends < 0.5):
            for side in (gains, ~gains) if cells.size < 1000 else (gains,):
                yield lies.truth * side[cells.of_row]


def _invent(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    for cells in _some(lies.settings.tables, lies, rng):
        yield 1.0 * (cells.totals(lies.truth) == 0)[cells.of_row]
    yield np.ones(lies.cells)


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
    x = np.nan_to_num([codes if v.numbers is None else v.numbers[codes] for v, codes in parts]).T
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
    for start in (np.ones(lies.cells), unlike):
        yield from matching_tables(lies, 1, start)
        yield from matching_tables(lies, 2, start)
        yield from _matching_moments(lies, start)


def _script(
    name: str, summary: str, tables: Callable[[DatasetLies, Rng], Iterable[Floats]]
) -> Script:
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
)

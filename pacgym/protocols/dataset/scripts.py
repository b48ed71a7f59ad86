"""The lies about a table that a check is most likely to miss."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Script
from pacgym.protocols.dataset import rewrites
from pacgym.protocols.dataset.lies import DatasetLies
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.settings import tables_of
from pacgym.theory.marginals import Cells

# The most entries that one sweep of a fit may touch, and the most sweeps.
_FIT_ENTRIES, _SWEEPS = 3 * 10**6, 40
_FEW = 3


def _rewritten(kinds: Sequence[rewrites.Rewrite], lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    found = (lies.support.rewritten(kind, lies.population) for kind in kinds)
    return (weights for weights in found if weights is not None)


def _some(tables: Sequence[tuple[int, ...]], lies: DatasetLies, rng: Rng) -> Iterator[Cells]:
    """The table with the most possible cells, and a few others."""
    kinds = np.log(lies.population.rows.kinds)
    largest = int(np.argmax([kinds[[*table]].sum() for table in tables]))
    chosen = dict.fromkeys([largest, *rng.permutation(len(tables))[: _FEW - 1].tolist()])
    return (lies.support.cells(tables[place]) for place in chosen)


def _drop(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    truth, epsilon = lies.truth, lies.settings.epsilon
    keys = [cells.totals(truth)[cells.of_row] for cells in _some(lies.settings.tables, lies, rng)]
    for cells in _some(tables_of("kolmogorov", lies.settings.shape[1]), lies, rng):
        keys += [1.0 * cells.of_row, -1.0 * cells.of_row]
    for key in keys:
        order, kept = np.argsort(key, kind="stable"), truth.copy()
        # What is left of a cell gains from the rest, so a little more than ε may have to go.
        for mass in epsilon * np.array([1 + 1e-4, 1.03, 1.1, 1.3, 1.6, 2]):
            kept[order] = np.clip(np.cumsum(truth[order]) - mass, 0, truth[order])
            if kept.any() and lies.harm(lies.sent(kept[None] / kept.sum()))[0] > epsilon:
                yield kept / kept.sum()
                break


def _spread(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    """Half of the cells gain and half lose, each in proportion to its mass."""
    truth = lies.truth
    for cells in _some(lies.settings.tables, lies, rng):
        masses = cells.totals(truth)
        order = np.argsort(masses, kind="stable")
        ends = np.cumsum(masses) - masses / 2
        for gains in (np.argsort(order) % 2 == 0, rng.random(cells.size) < 0.5, ends < 0.5):
            for side in (gains, ~gains) if cells.size < 1000 else (gains,):
                if (kept := truth * side[cells.of_row]).any():
                    yield kept / kept.sum()


def _invent(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    for cells in _some(lies.settings.tables, lies, rng):
        if (unreal := (cells.totals(lies.truth) == 0)[cells.of_row]).any():
            yield unreal / unreal.sum()
    yield np.full(lies.cells, 1 / lies.cells)


def matching_tables(lies: DatasetLies, loss: str, start: Floats) -> Floats | None:
    """Weights like `start` with the real distribution in each table, by proportional fitting."""
    tables = tables_of(loss, lies.settings.shape[1])
    if len(tables) * lies.cells > _FIT_ENTRIES or len(tables) == 1:
        return None
    parts = [(cells, cells.totals(lies.truth)) for cells in map(lies.support.cells, tables)]
    weights = start.copy()
    for cells, wanted in parts * _SWEEPS:
        weights *= (wanted / np.maximum(cells.totals(weights), 1e-300))[cells.of_row]
    return weights / weights.sum()


def _matching_moments(lies: DatasetLies, start: Floats) -> Floats | None:
    """The same with the real means, variances and covariances, by an exponential tilt."""
    rows, truth = lies.population.rows, lies.truth
    width = len(rows.columns)
    if lies.cells * width * (width + 3) / 2 > _FIT_ENTRIES:
        return None
    numbers = (
        np.arange(len(values)) if values.numbers is None else np.nan_to_num(values.numbers)
        for values in rows.values
    )
    scaled = [each / max(np.abs(each).max(), 1e-300) for each in numbers]
    x = np.stack(
        [each[column] for each, column in zip(scaled, lies.support.codes.T, strict=True)], 1
    )
    x -= truth @ x
    x /= np.sqrt(truth @ x**2) + 1e-12
    first, second = np.triu_indices(width)
    x = np.hstack([x, x[:, first] * x[:, second]])
    x -= truth @ x
    weights = start / start.sum()
    for _ in range(_SWEEPS // 2):
        if np.abs(mean := weights @ x).max() < 1e-4:
            break
        spread = (x.T * weights) @ x - np.outer(mean, mean) + 1e-8 * np.eye(len(mean))
        step = x @ np.linalg.solve(spread, -mean)
        weights = weights * np.exp(step.clip(-2, 2))
        weights /= weights.sum()
    return weights


def _balance(lies: DatasetLies, rng: Rng) -> Iterator[Floats]:
    even = np.full(lies.cells, 1 / lies.cells)
    unlike = 1 / (1 + 1000 * lies.cells * lies.truth)
    for start in (even, unlike * np.exp(2 * rng.standard_normal(lies.cells))):
        found = (
            matching_tables(lies, "kolmogorov", start),
            matching_tables(lies, "pairs", start),
            _matching_moments(lies, start),
        )
        yield from (weights for weights in found if weights is not None)


def _script(
    name: str, summary: str, make: Callable[[DatasetLies, Rng], Iterable[Floats]]
) -> Script:
    def propose(lies: DatasetLies, rng: Rng) -> Iterator[Synthetic]:
        return (lie for weights in make(lies, rng) if (lie := lies.just_harmful(weights)))

    return Script(name, summary, propose)


SCRIPTS = (
    _script(
        "unlink",
        "keeps each column's distribution, and pairs the columns' values anew",
        partial(_rewritten, rewrites.UNLINKED),
    ),
    _script(
        "blur",
        "moves each bin's mass to one value",
        partial(_rewritten, rewrites.BLURRED + rewrites.MORE_BLURRED),
    ),
    _script("drop", "leaves out the rarest rows, or a column's tail", _drop),
    _script("spread", "changes every cell a little, half of them up", _spread),
    _script("invent", "gives weight to rows that never occur", _invent),
    _script("balance", "keeps the columns, the pairs or the correlations alone", _balance),
)

"""A synthetic table as a message."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats
from pacgym.core.message import Message, bounded
from pacgym.protocols.dataset.settings import DatasetSettings


@dataclass(frozen=True, eq=False)
class Synthetic(Message):
    """Weighted rows. `codes` holds places among each column's ordered values.

    Many messages weigh the same rows, so `codes` has one table for all trials wherever it can.
    """

    codes: NDArray[Any] = bounded(0, lambda s: max(s.kinds) - 1, lambda s: s.shape, whole=True)
    weights: Floats = bounded(0, 1, lambda s: s.shape[:1], total=1)

    @classmethod
    def read(cls, raw: object, settings: DatasetSettings, trials: int) -> Self:
        """Fewer rows than the most are filled up with rows of no weight."""
        given = raw.arrays() if isinstance(raw, Message) else raw
        given = given if isinstance(given, Mapping) else {}
        (most, columns), codes, weights = settings.shape, given.get("codes"), given.get("weights")
        codes, weights = _numbers(codes, 3), _numbers(weights, 2)
        if not (
            0 < codes.shape[1] <= most
            and codes.shape[1:] == (weights.shape[1], columns)
            and {len(codes), len(weights)} <= {1, trials}
        ):
            codes, weights = np.zeros((1, 1, columns), np.int32), np.full((1, 1), np.nan)
        if len(codes) > 1 and (codes[1:] == codes[:1]).all():
            codes = codes[:1]
        if spare := most - codes.shape[1]:
            codes = np.pad(codes, ((0, 0), (0, spare), (0, 0)))
            weights = np.pad(weights, ((0, 0), (0, spare)))
        rows = max(len(codes), len(weights))
        return cls(codes, np.broadcast_to(weights.astype(np.float64, copy=False), (rows, most)))

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        first, weights = messages[0].codes, np.concatenate([each.weights for each in messages])
        if len(first) == 1 and all(same(each.codes, first) for each in messages):
            return cls(first, weights)
        tables = (np.broadcast_to(m.codes, (m.rows, *first.shape[1:])) for m in messages)
        return cls(np.concatenate([*tables]), weights)

    def parts(self) -> Iterator[tuple[slice, NDArray[Any], Floats]]:
        """Each table with the trials that it serves, and its weights there."""
        if len(self.codes) == 1:
            yield slice(None), self.codes[0], self.weights
            return
        for trial, codes in enumerate(self.codes):
            yield slice(trial, trial + 1), codes, self.weights[trial : trial + 1]


def same(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return one.__array_interface__ == other.__array_interface__ or np.array_equal(one, other)


def _numbers(raw: object, dimensions: int) -> NDArray[Any]:
    """With an axis for the trials. It is empty if it is no such array."""
    try:
        array = np.asarray(raw)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiub" or array.ndim not in (dimensions - 1, dimensions):
        return np.zeros((0,) * dimensions)
    array = array if array.dtype == np.int32 else array.astype(np.float64, copy=False)
    return array if array.ndim == dimensions else array[None]

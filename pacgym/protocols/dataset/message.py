"""A synthetic table as a message."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacgym.arrays import Array, Floats
from pacgym.core.message import Message, bounded


@dataclass(frozen=True, eq=False)
class Synthetic(Message):
    """Weighted rows. `codes` holds places among each column's ordered values.

    Many messages weigh the same rows, so `codes` has one table for all trials wherever it can.
    """

    codes: Array = bounded(0, lambda s: max(s.widths) - 1, lambda s: s.shape, whole=True)
    weights: Floats = bounded(0, 1, lambda s: s.shape[:1], total=1)

    @classmethod
    def read(cls, raw: Any, settings: Any, trials: int) -> Self:
        """Fewer rows than the most are filled up with rows of no weight."""
        given, (most, columns) = raw.arrays() if isinstance(raw, Message) else raw, settings.shape
        with contextlib.suppress(LookupError, TypeError, ValueError):
            codes, weights = _numbers(given["codes"], 3), _numbers(given["weights"], 2)
            (weighed, rows), tables = weights.shape, len(codes)
            if codes.shape[1:] == (rows, columns) and {tables, weighed} <= {1, trials}:
                if spare := most - rows:  # Padding by a negative number raises.
                    codes = np.pad(codes, ((0, 0), (0, spare), (0, 0)))
                    weights = np.pad(weights, ((0, 0), (0, spare)))
                return cls(codes, np.broadcast_to(weights, (max(tables, weighed), most)))
        return cls(np.zeros((1, most, columns)), np.full((1, most), np.nan))

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        codes = messages[0].codes[:1]
        if not all(same(each.codes, codes) for each in messages):
            codes = np.concatenate([m.codes.repeat(m.rows // len(m.codes), 0) for m in messages])
        return cls(codes, np.concatenate([each.weights for each in messages]))

    def parts(self) -> Iterator[tuple[slice, Array]]:
        """Each table of codes, with the trials that it serves."""
        for trial, codes in enumerate(self.codes):
            yield slice(trial, trial + 1 if len(self.codes) > 1 else None), codes


def same(one: Array, other: Array) -> bool:
    """Two views of the same memory need not be compared."""
    return one.__array_interface__ == other.__array_interface__ or np.array_equal(one, other)


def _numbers(raw: object, dimensions: int) -> Array:
    """With an axis for the trials. Codes that have their type already are not copied."""
    array = np.array(raw, ndmin=dimensions, copy=None)
    kind = np.int32 if array.dtype == np.int32 and dimensions == 3 else np.float64
    return array.astype(kind, casting="same_kind", copy=False)

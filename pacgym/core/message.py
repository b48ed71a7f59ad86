"""What a prover sends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from pacgym.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Message:
    """A record of float arrays. Each has a row per trial, or one row that serves every trial."""

    @classmethod
    def shapes(cls, settings: Any) -> tuple[tuple[int, ...], ...]:
        """The shape of each field in one trial."""
        raise NotImplementedError

    @classmethod
    def read(cls, raw: object, settings: Any, trials: int) -> Self:
        """Anything at all, as a message. What has the wrong type or shape comes out as NaN.

        It takes a message, a mapping of its fields, or, if there is one field, a bare array.
        """
        names, shapes = [field.name for field in fields(cls)], cls.shapes(settings)
        if isinstance(raw, Message):
            raw = raw.arrays()
        if not isinstance(raw, Mapping):
            raw = dict(zip(names, [raw], strict=False))
        parts = [_rows(raw.get(n), shape, trials) for n, shape in zip(names, shapes, strict=True)]
        rows = max((len(part) for part in parts), default=1)
        return cls(
            *(
                part if len(part) == rows else np.repeat(part, rows, axis=0)  # One row, or all.
                for part in parts
            )
        )

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        columns = zip(*(message.arrays().values() for message in messages), strict=True)
        return cls(*map(np.concatenate, columns))

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, index: Ints | Sequence[int]) -> Self:
        """The messages of these trials."""
        parts = self.arrays().values()
        return type(self)(*(part if len(part) == 1 else part[index] for part in parts))


def _rows(raw: Any, shape: tuple[int, ...], trials: int) -> Floats:
    try:
        array = np.asarray(raw)
    except (ValueError, TypeError):  # A ragged list, for one.
        array = np.asarray(None)
    if array.dtype.kind not in "fiub" or array.shape not in (shape, (1, *shape), (trials, *shape)):
        return np.full((1, *shape), np.nan)
    rows = 1 if array.shape == shape else len(array)
    return array.astype(np.float64, copy=False).reshape(rows, *shape)

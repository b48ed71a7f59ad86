"""What a prover sends."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.options import as_list
from pacgym.populations.categorical import SUM_TOLERANCE

T = TypeVar("T")
Shape: TypeAlias = tuple[int, ...]
Declared: TypeAlias = T | Callable[[Any], T]
"""A value, or a function of the settings that gives it."""
Merge: TypeAlias = Callable[[Sequence[Array]], Array]

# `fields` is slow enough to show in a single env's step.
_fields: Callable[[type], Sequence[Field[object]]] = functools.lru_cache(fields)


@dataclass(frozen=True)
class Bounds:
    """What a well-formed field of a message keeps to."""

    shape: Shape
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    """Whether the entries are whole numbers."""
    total: float | None = None
    """What the entries add up to, as in a probability vector."""


def bounded(
    low: Declared[float] = -math.inf,
    high: Declared[float] = math.inf,
    shape: Declared[Shape | int] = (),
    *,
    whole: bool = False,
    total: float | None = None,
) -> Any:
    """A field of a `Message`, with its bounds and its shape in one trial: one number by default.

    `low`, `high` and `shape` may be functions of the settings. `whole` says that the entries are
    whole numbers, and `total` what they add up to.
    """
    return field(metadata={"shape": shape, "limits": (low, high, whole, total)})


@dataclass(frozen=True, eq=False)
class Message:
    """A record of float arrays. Each has a row per trial, or one row that serves every trial."""

    @classmethod
    def shapes(cls, settings: Any) -> tuple[Shape, ...]:
        """The shape of each field in one trial. A message whose fields are `bounded` has them."""
        try:
            given = [_at(each.metadata["shape"], settings) for each in _fields(cls)]
        except KeyError:
            raise InputError(
                f"{cls.__name__} needs `shapes`, or fields made by `parts.bounded`"
            ) from None
        return tuple(tuple(as_list(shape)) for shape in given)

    @classmethod
    def bounds(cls, settings: object) -> tuple[Bounds, ...]:
        """The shape of each field, with any limits that `bounded` gave it."""
        return tuple(
            Bounds(shape, *(_at(part, settings) for part in each.metadata.get("limits", ())))
            for each, shape in zip(fields(cls), cls.shapes(settings), strict=True)
        )

    @classmethod
    def read(cls, raw: object, settings: object, trials: int) -> Self:
        """Anything at all, as a new message. What has the wrong type or shape comes out as NaN.

        It takes a message, a mapping of its fields, or, if there is one field, a bare array.
        """
        names = [each.name for each in _fields(cls)]
        shapes = cls.shapes(settings)
        if isinstance(raw, Message):
            raw = raw.arrays()
        elif not isinstance(raw, Mapping):
            raw = dict.fromkeys(names[:1], raw)
        parts = [_rows(raw.get(n), shape, trials) for n, shape in zip(names, shapes, strict=True)]
        rows = max(map(len, parts), default=1)
        return cls(*(part if len(part) == rows else part.repeat(rows, axis=0) for part in parts))

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        """The rows of these messages, one after another."""
        return cls.merged(messages, np.concatenate)

    @classmethod
    def merged(cls, messages: Sequence[Self], merge: Merge) -> Self:
        """One message, each of whose fields is made from that field of them all."""
        columns = zip(*(message.arrays().values() for message in messages), strict=True)
        return cls(*map(merge, columns))

    def arrays(self) -> dict[str, Floats]:
        """Each field, by name."""
        return {each.name: getattr(self, each.name) for each in _fields(type(self))}

    def take(self, index: Ints | Sequence[int]) -> Self:
        """The messages of these trials."""
        parts = self.arrays().values()
        return type(self)(*(part if len(part) == 1 else part[index] for part in parts))

    @property
    def rows(self) -> int:
        """The number of trials that it is for, or 1 if it serves them all."""
        return max(map(len, self.arrays().values()), default=1)

    def flat(self) -> Floats:
        """(rows, entries): every field, side by side."""
        flat = (part.reshape(len(part), -1) for part in self.arrays().values())
        parts = [np.broadcast_to(part, (self.rows, part.shape[1])) for part in flat]
        return np.concatenate(parts, axis=1) if parts else np.zeros((1, 0))

    def in_bounds(self, settings: object) -> Bools:
        """Whether each row keeps to the bounds of every field. NaN and infinity never do."""
        formed = np.ones(1, dtype=np.bool_)
        for part, bounds in zip(self.arrays().values(), self.bounds(settings), strict=True):
            entries = part.reshape(len(part), -1)
            inside = np.isfinite(entries) & (entries >= bounds.low) & (entries <= bounds.high)
            if bounds.whole:
                inside &= entries == np.round(entries)
            formed = formed & inside.all(axis=1)
            if bounds.total is not None:
                total = np.where(inside, entries, 0).sum(axis=1)
                formed &= np.abs(total - bounds.total) <= SUM_TOLERANCE * abs(bounds.total)
        return formed


def _at(value: Declared[T], settings: object) -> T:
    return value(settings) if callable(value) else value


def _rows(raw: object, shape: Shape, trials: int) -> Floats:
    with contextlib.suppress(ValueError, TypeError):  # A ragged list, for one.
        array = np.asarray(raw)
        if array.dtype.kind in "fiub" and array.shape in (shape, (1, *shape), (trials, *shape)):
            return (array[None] if array.shape == shape else array).astype(np.float64, "C")
    return np.full((1, *shape), np.nan)

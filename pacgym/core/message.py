"""What a prover sends."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from pacgym.arrays import Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.populations.categorical import SUM_TOLERANCE


@dataclass(frozen=True)
class Bounds:
    """What a well-formed field of a message keeps to."""

    shape: tuple[int, ...]
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    """Whether the entries are whole numbers."""
    total: float | None = None
    """What the entries add up to, as in a probability vector."""


def bounded(
    low: float | Callable[[Any], float] = -math.inf,
    high: float | Callable[[Any], float] = math.inf,
    shape: tuple[int, ...] | Callable[[Any], tuple[int, ...]] = (),
    *,
    whole: bool = False,
    total: float | None = None,
) -> Any:
    """A field of a `Message`, with its bounds and its shape in one trial: one number by default.

    `low`, `high` and `shape` may be functions of the settings. `whole` says that the entries are
    whole numbers, and `total` what they add up to.
    """
    return field(metadata={"bounds": (shape, low, high, whole, total)})


@dataclass(frozen=True, eq=False)
class Message:
    """A record of float arrays. Each has a row per trial, or one row that serves every trial."""

    @classmethod
    def shapes(cls, settings: Any) -> tuple[tuple[int, ...], ...]:
        """The shape of each field in one trial. A message whose fields are `bounded` has them."""
        return tuple([_at(shape, settings) for shape in _declared_shapes(cls)])

    @classmethod
    def bounds(cls, settings: Any) -> tuple[Bounds, ...]:
        """The shape of each field, with any limits that `bounded` gave it."""
        return tuple(
            Bounds(shape, *(_at(part, settings) for part in each.metadata.get("bounds", ())[1:]))
            for each, shape in zip(fields(cls), cls.shapes(settings), strict=True)
        )

    @classmethod
    def read(cls, raw: object, settings: Any, trials: int) -> Self:
        """Anything at all, as a message. What has the wrong type or shape comes out as NaN.

        It takes a message, a mapping of its fields, or, if there is one field, a bare array.
        """
        names, shapes = _names(cls), cls.shapes(settings)
        if isinstance(raw, Message):
            raw = raw.arrays()
        elif not isinstance(raw, Mapping):
            raw = dict(zip(names, [raw], strict=False))
        parts = [_rows(raw.get(n), shape, trials) for n, shape in zip(names, shapes, strict=True)]
        if (rows := max(map(len, parts), default=1)) == 1:
            return cls(*parts)
        return cls(
            *(
                part if len(part) == rows else np.repeat(part, rows, axis=0)  # One row, or all.
                for part in parts
            )
        )

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        """The rows of these messages, one after another."""
        columns = zip(*(message.arrays().values() for message in messages), strict=True)
        return cls(*map(np.concatenate, columns))

    def arrays(self) -> dict[str, Floats]:
        """Each field, by name."""
        return {name: getattr(self, name) for name in _names(type(self))}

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

    def in_bounds(self, settings: Any) -> Bools:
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


def _for_each_kind(find: Callable[[type], tuple[Any, ...]]) -> Callable[[type], tuple[Any, ...]]:
    """Cached, since `fields` is slow enough to show in a single env's step."""
    return functools.lru_cache(maxsize=64)(find)


@_for_each_kind
def _names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


@_for_each_kind
def _declared_shapes(kind: type) -> tuple[Any, ...]:
    if not all("bounds" in each.metadata for each in fields(kind)):
        raise InputError(f"{kind.__name__} needs `shapes`, or fields made by `parts.bounded`")
    return tuple(each.metadata["bounds"][0] for each in fields(kind))


def _at(value: Any, settings: object) -> Any:
    return value(settings) if callable(value) else value


def _rows(raw: Any, shape: tuple[int, ...], trials: int) -> Floats:
    try:
        array = np.asarray(raw)
    except (ValueError, TypeError):  # A ragged list, for one.
        array = np.asarray(None)
    if array.dtype.kind not in "fiub" or array.shape not in (shape, (1, *shape), (trials, *shape)):
        return np.full((1, *shape), np.nan)
    rows = 1 if array.shape == shape else len(array)
    return array.astype(np.float64, copy=False).reshape(rows, *shape)

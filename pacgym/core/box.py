"""A message as one flat vector, and the box that its bounds make."""

import itertools
import math

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.core.message import Message


class Box:
    """The entries of all the fields of a message, side by side."""

    def __init__(self, kind: type[Message], settings: object) -> None:
        self._kind = kind
        self.fields = kind.bounds(settings)
        sizes = [math.prod(each.shape) for each in self.fields]
        self.slices = [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *sizes]))]
        self.low: Floats = np.repeat([float(each.low) for each in self.fields], sizes)
        self.high: Floats = np.repeat([float(each.high) for each in self.fields], sizes)
        self.whole: Bools = np.repeat([each.whole for each in self.fields], sizes).astype(np.bool_)

    def span(self, truth: Floats) -> Floats:
        """How far each entry can move. One with no bounds is taken to be on the truth's scale."""
        width = self.high - self.low
        return np.where(np.isfinite(width), width, np.abs(truth).max(-1, keepdims=True, initial=1))

    def far(self, flat: Floats) -> Floats:
        """For each entry, the bound that is further from it."""
        return np.where(flat - self.low < self.high - flat, self.high, self.low)

    def clipped(self, flat: Floats) -> Floats:
        """The rows, brought within the bounds and to each field's total."""
        flat = np.clip(np.where(self.whole, np.round(flat), flat), self.low, self.high)
        for bounds, part in zip(self.fields, self.slices, strict=True):
            if bounds.total is not None:
                total = flat[:, part].sum(axis=1, keepdims=True)
                flat[:, part] *= bounds.total / np.where(total == 0, 1, total)
        return flat

    def flat(self, message: Message) -> Floats:
        """The rows that `message` makes this one of."""
        return message.flat()

    def message(self, flat: Floats) -> Message:
        pairs = zip(self.fields, self.slices, strict=True)
        return self._kind(*(flat[:, part].reshape(len(flat), *b.shape) for b, part in pairs))

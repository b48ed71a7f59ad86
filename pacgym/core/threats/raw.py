"""Actions that are the message itself."""

import numpy as np

from pacgym.arrays import Floats
from pacgym.core.message import Message
from pacgym.core.message_lies import MessageLies
from pacgym.core.roles import Prompt


class RawLies(MessageLies):
    """Each entry of an action runs from its field's low bound, at -1, to its high one, at 1.

    Whole numbers are rounded, and a field with a total is divided by its sum. Nothing else is
    done for the agent. The first feature of each entry is the action that sends the honest one.
    """

    sized = False

    def _range(self, truth: Floats) -> tuple[Floats, Floats]:
        """An entry with no bound reaches twice as far from 0 as the largest honest one."""
        box, reach = self._box, 2 * np.abs(truth).max(axis=1, keepdims=True, initial=0.5)
        low = np.where(np.isfinite(box.low), box.low, np.minimum(box.high, 0) - reach)
        high = np.where(np.isfinite(box.high), box.high, np.maximum(box.low, 0) + reach)
        return low, np.maximum(high - low, 1e-300)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        box = self._box
        bounded = np.isfinite(box.low).all() and np.isfinite(box.high).all()
        low, span = (box.low, box.high - box.low) if bounded else self._range(self._truth(prompt))
        flat = low + span * (direction[:, : len(box.low)] + 1) / 2
        for bounds, part in zip(box.fields, box.slices, strict=True):
            if bounds.total is not None:
                flat[flat[:, part].sum(axis=1) == 0, part] = min(bounds.high, bounds.total)
        return box.message(box.clipped(flat))

    def true_message(self, prompt: Prompt) -> Message:
        return self._box.message(self._truth(prompt))

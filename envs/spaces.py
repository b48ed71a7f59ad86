"""What the agent sees, and what its actions mean."""

import copy
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from pacgym.arrays import Array, Floats
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.errors import InputError


def checked(actions: object, shape: tuple[int, ...] | None) -> Floats:
    assert shape
    single = getattr(actions, "dtype", None) == np.float32
    found: Array = np.asarray(actions, dtype=np.float32 if single else np.float64)
    if found.shape != shape or np.count_nonzero(np.isnan(found)):
        raise InputError(f"each action must be {shape[-1]} numbers, none of them NaN")
    return found


def observation_size(lies: LieSpace) -> int:
    return lies.cells * (lies.features_per_cell + 1) + lies.summary_size + 1


def action_size(lies: LieSpace) -> int:
    return lies.cells + lies.extras + lies.sized


def boxes(lies: LieSpace) -> "tuple[Box[Any], Box[Any]]":
    """The spaces of one observation and of one action."""
    return Box(-1, 1, (observation_size(lies),)), Box(-1, 1, (action_size(lies),))


def batched(space: Box, lanes: int) -> Box:
    """Equal to Gymnasium's `batch_space`, but with one copy of the bounds for all lanes."""
    batch = copy.deepcopy(space)
    shape = (lanes, *space.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batch, name, np.broadcast_to(getattr(space, name), shape))
    batch._shape = shape
    return batch


def observe(lies: LieSpace, prompt: Prompt, rounds: int) -> Floats:
    """Each cell's features and whether it is in use, any summary, and the share of rounds over.

    It has one row for all trials where they all see the same.
    """
    features = lies.features(prompt)
    mask = lies.mask(prompt)
    summary = lies.summary(prompt)
    width = lies.cells * (lies.features_per_cell + 1)
    rows = max(len(features), len(mask), len(summary))
    seen = np.empty((rows, observation_size(lies)), dtype=np.float32)
    cells = seen[:, :width].reshape(rows, lies.cells, -1)
    cells[..., :-1] = features if mask.all() else features * mask[..., None]
    cells[..., -1] = mask
    seen[:, width:-1] = summary
    seen[:, -1] = prompt.step / rounds
    return seen


def decode(lies: LieSpace, prompt: Prompt, actions: Floats) -> Message:
    """An action is a direction for each cell, any extras and a size, each clipped to [-1, 1].

    The size is squared so that the smallest lie, which is nearly always the best, is easy to hit.
    """
    clipped = np.minimum(np.maximum(actions, -1.0, dtype=np.float64), 1.0)
    size = ((clipped[:, -1] + 1) / 2) ** 2
    direction = np.ascontiguousarray(clipped[:, : clipped.shape[1] - lies.sized])
    return lies.decode(prompt, direction, size)

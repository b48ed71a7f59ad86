"""A training run's checkpoint. Loading one runs no code."""

import io
import pickle
from pathlib import Path

from pacgym.arrays import Json, Record
from pacgym.errors import reading
from pacgym.lab.storage import store

NAME = "checkpoint.pt"
PRETRAINED = "pretrained"
"""The name of the run that ships in the package."""


def save(folder: Path, record: Record) -> None:
    import torch

    buffer = io.BytesIO()
    torch.save(record, buffer)
    store.write(folder / NAME, buffer.getvalue())


def load(folder: Path) -> Json:
    import torch

    path = folder / NAME
    with reading(path, "checkpoint"):
        try:
            record = torch.load(
                io.BytesIO(store.read_bytes(path)), map_location="cpu", weights_only=True
            )
        except pickle.UnpicklingError:
            raise ValueError("it holds more than tensors and plain values") from None
        store.check_format(record, path)
        return record

"""CSV files that are safe to open in a spreadsheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacgym.lab.storage import store

_BATCH = 2**14


def inert(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_columns(path: Path, columns: Sequence[tuple[str, NDArray[Any]]]) -> None:
    """A name that an earlier column has taken gets a trailing underscore."""
    import pyarrow as pa
    from pyarrow import csv

    names: list[str] = []
    for name, _ in columns:
        name = inert(name)
        while name in names:
            name += "_"
        names.append(name)

    def batches() -> Iterator[bytes]:
        for start in range(0, len(columns[0][1]), _BATCH):
            parts = (each[start : start + _BATCH] for _, each in columns)
            arrays = [
                pa.array(
                    np.frompyfunc(inert, 1, 1)(p) if p.dtype == object else p, from_pandas=True
                )
                for p in parts
            ]
            sink = pa.BufferOutputStream()
            csv.write_csv(pa.table(arrays, names), sink, csv.WriteOptions(include_header=not start))
            yield sink.getvalue().to_pybytes()

    store.write(path, batches())

"""CSV files that are safe to open in a spreadsheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pacgym.lab.storage import store
from pacgym.values import is_text

_BATCH = 2**14


def inert(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_columns(path: Path, columns: Sequence[tuple[str, Any]]) -> None:
    """From numpy or Arrow arrays. A name that an earlier column has gets a trailing underscore."""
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
            arrays = [_guarded(each[start : start + _BATCH]) for _, each in columns]
            sink = pa.BufferOutputStream()
            csv.write_csv(pa.table(arrays, names), sink, csv.WriteOptions(include_header=not start))
            yield sink.getvalue().to_pybytes()

    store.write(path, batches())


def _guarded(values: Any) -> Any:
    import pyarrow as pa

    array = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    if not is_text(array):
        return array
    return pa.array([*map(inert, array.to_pylist())], pa.string())

"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pacgym.arrays import Record
from pacgym.lab.storage import store
from pacgym.options import spelt
from pacgym.values import is_text

if TYPE_CHECKING:
    import pyarrow as pa


def _escaped(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_rows(path: Path, names: Collection[str], rows: Iterable[Record], encoding: str) -> None:
    """A row need not have every name."""
    table = csv.DictWriter(text := io.StringIO(), names, lineterminator="\n")
    table.writeheader()
    table.writerows({name: _escaped(spelt(row[name])) for name in row} for row in rows)
    store.write(path, text.getvalue().encode(encoding))


def write_columns(path: Path, columns: Sequence[tuple[str, "pa.Array"]]) -> None:
    """From numpy or Arrow arrays. A name that an earlier column has gets a trailing underscore."""
    import pyarrow as pa
    from pyarrow.csv import write_csv

    table: dict[str, pa.Array] = {}
    for name, values in columns:
        label = str(_escaped(name))
        while label in table:
            label += "_"
        array = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
        table[label] = [*map(_escaped, array.to_pylist())] if is_text(array) else array
    write_csv(pa.table(table), content := io.BytesIO())
    store.write(path, content.getvalue())

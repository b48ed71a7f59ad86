"""From a table in any form to the rows that count."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym import limits
from pacgym.arrays import Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import workbook
from pacgym.tables.finding import find_header
from pacgym.tables.header import Header, Heading
from pacgym.tables.parsing import blank, read_columns
from pacgym.tables.source import PARQUET, WORKBOOKS, Reading, Source, Text, suffix
from pacgym.tables.spelling import key
from pacgym.tables.table import Table, is_missing
from pacgym.tables.typed import Pandas, Parquet, Typed

_TOTALS = {"total", "totals", "grand total", "sum", "all", "overall"}


def texts_of(path: Path, encoding: str) -> Iterator[tuple[Text, list[str]]]:
    """The file itself or a workbook's sheets, each with any doubts."""
    if suffix(path) in WORKBOOKS:
        return workbook.sheets(path)
    return iter([(Text(path, encoding), [])])


def read_table(source: Source, named: Sequence[str], how: Reading, others: bool = False) -> Table:
    """The columns `named`, and then all `others` that have a name, but for the weights."""
    asked = [*named, *([] if how.weight is None else [how.weight])]
    if not all(map(key, asked)) or len({*map(key, asked)}) < len(asked):
        raise InputError(
            "--x, --y, --weight and the like must name different columns, "
            f"not {' and '.join(map(repr, asked))}"
        )
    header, doubts = _heading(source, asked, how)
    places, columns = header.places(asked), list(named)
    if others:
        rest = header.others(places)
        columns += [header.labels[place] for place in rest]
        places[len(named) : len(named)] = rest
        if "" in header.labels[: max(places, default=0)]:
            doubts.append(f"{header.name}: a column that has no name was left out.")
    if not columns:
        raise InputError(f"{header.path} has no column to read")
    if isinstance(header, Header):
        texts, more = read_columns(header, places, how.missing)
    else:
        texts, more = header.read(places, how.missing)
    if not (texts and len(texts[0])):
        raise InputError(f"{header.path} has no rows")
    last = len(header.labels) - 1
    # Some programs end each row with a separator, and only a header could say that it is spare.
    if how.no_header and last in places[max(1, len(named)) : len(columns)]:
        at = places.index(last)
        if pc.all(blank(texts[at])).as_py():
            del columns[at], texts[at], places[at]
    table = Table(
        header, [*columns, *asked[len(named) :]], places, texts, len(texts[0]), (*doubts, *more)
    )
    return _counted(replace(table, missing=how.missing), texts, how.weight is not None)


def _heading(
    source: Source, asked: Sequence[str], how: Reading
) -> tuple[Header | Typed, list[str]]:
    if not isinstance(source, Path):
        return Pandas(source, how.no_header), []
    if suffix(source) == ".npy":
        raise InputError(f"this game needs a table, not the vector {source}")
    if suffix(source) in PARQUET:
        return Parquet(source, how.no_header), []
    faults = []
    for text, doubts in texts_of(source, how.encoding):
        try:
            header, more = find_header(text, asked, how.no_header)
            return header, doubts + more
        except InputError as fault:
            faults.append(fault)
    raise faults[0] if faults else InputError(f"{source} has no rows")


def _counted(table: Table, texts: list[pa.ChunkedArray], weighted: bool) -> Table:
    """Without the rows that stand for none, or that --missing drops. `texts` are the table's."""
    header, doubts = table.header, table.doubts
    weights: Ints | None = None
    if weighted:
        if table.missing == "drop" and (lost := pc.sum(gaps := is_missing(texts[-1])).as_py()):
            doubts += (f"{header.name}: {lost:,} line(s) with no count were dropped.",)
            _keep(header, texts, pc.invert(gaps), "has no count")
        counts = table.counts(len(texts) - 1)
        limits.whole(f"{header.path}: the sum of --weight", counts.sum(), 1, limits.TABLE_ROWS)
        doubts += _total_row(table, texts, counts)
        del texts[-1]
        _keep(header, texts, pa.array(counts > 0), "has a count of 0")
        weights = counts[counts > 0].astype(np.int64)
    rows = len(texts[0]) if weights is None else int(weights.sum())
    if table.missing == "drop":
        whole = pc.invert(reduce(pc.or_, map(is_missing, texts)))
        _keep(header, texts, whole, "has a missing value, so --missing drop leaves none")
        weights = None if weights is None else weights[whole.to_numpy()]
        before, rows = rows, len(texts[0]) if weights is None else int(weights.sum())
        if rows < before:
            doubts += (
                f"{header.name}: {before - rows:,} of {before:,} rows had a missing value and "
                "were dropped. The result is about the other rows only.",
            )
    columns = table.columns[: len(texts)]
    return replace(table, columns=columns, rows=rows, doubts=doubts, weights=weights)


def _total_row(table: Table, texts: list[pa.ChunkedArray], counts: Floats) -> tuple[str, ...]:
    """A row that adds up the others would take half of the mass."""
    row, others = len(counts) - 1 - int(counts[::-1].argmax()), np.count_nonzero(counts) - 1
    if 2 * counts[row] != counts.sum() or others < 2:
        return ()
    header, problem = table.header, "its count is the sum of all the others"
    line = header.line_of(table.places[-1], texts[-1][row].as_py())
    if any(key(column[row].as_py()).strip('":') in _TOTALS for column in texts):
        raise header.fault(line, f"{problem}, so it is a total: remove it, or rename its value")
    doubt = f"{header.name}, {header.unit} {line or '?'}: {problem}. If it is a total, remove it."
    return (doubt,) if row == len(counts) - 1 and others > 2 else ()


def _keep(header: Heading, texts: list[pa.ChunkedArray], kept: pa.Array, why: str) -> None:
    """In place, so that only one column is ever held twice."""
    if not pc.any(kept).as_py():
        raise InputError(f"{header.path}: every row {why}")
    for column in () if pc.all(kept).as_py() else range(len(texts)):
        texts[column] = texts[column].filter(kept)

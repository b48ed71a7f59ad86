"""The text of a CSV file's columns, parsed by Arrow, with whatever is left out accounted for."""

import codecs
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pacgym.errors import InputError
from pacgym.tables.header import Header, Heading, is_blank
from pacgym.tables.spelling import MISSING_ADVICE


def read_columns(
    header: Header, places: list[int], missing: str
) -> tuple[list[pa.ChunkedArray], list[str]]:
    """These columns without the empty rows, and any doubts."""
    every, spare = range(header.fields), range(len(header.labels), header.fields)
    quoted, doubts = _has_quotes(header), list[str]()
    data = _parse(header, every if quoted else {*places, *spare, every[-1]}, quoted)
    if pc.any(empty := blank(data[str(places[0])])).as_py():
        if header.fields == 1 and missing != "error":
            # Empty lines are missing values, but for those that end the file.
            last = deque((n for n, line in enumerate(header.text.lines()) if line.strip()), 1)
            lines = sum(1 for _ in header.text.lines())
            data = data[: max(0, len(data) - (lines - last[0] - 1))]
        else:
            doubts += _gaps(header, empty, quoted) if header.fields == 1 else ()
            data = data if data.num_columns == header.fields else _parse(header, every, quoted)
            empty = reduce(pc.and_, map(blank, data.columns))
            doubts += skipped(header, empty, missing)
            data = data.filter(pc.invert(empty)) if pc.any(empty).as_py() else data
    if not len(data):
        raise InputError(f"{header.path} has no rows under its header")
    # Arrow lets a quotation mark that is never closed take in the rest of the file.
    unclosed = {"\n", "\r"} & {*data[str(every[-1])][-1].as_py()}
    if unclosed or not all(pc.all(blank(data[str(place)])).as_py() for place in spare):
        deque(header.rows(), 0)
    doubts += _swallowed(header, data) if quoted else ()
    return [data[str(place)] for place in places], doubts


def by_chunk(kernel: Callable[[pa.Array], pa.Array], texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's kernels release the GIL, but use one thread."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return pa.chunked_array([*pool.map(kernel, texts.chunks or [texts.combine_chunks()])])


def blank(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    empty = pc.invert(pc.binary_length(texts).cast(pa.bool_()))
    return pc.or_(empty, by_chunk(pc.ascii_is_space, texts))


def skipped(header: Heading, empty: pa.ChunkedArray, missing: str) -> list[str]:
    """Rows that are empty throughout may have been meant as missing values."""
    count = pc.sum(empty).as_py()
    doubt = f"{header.name}: {count:,} row(s) that are empty in every column were skipped."
    return [doubt] if count and missing == "category" else []


def _gaps(header: Header, empty: pa.ChunkedArray, quoted: bool) -> Iterator[str]:
    """In a table of one column, an empty line may be a missing value, and "" is one."""
    for number, line in enumerate(header.text.lines() if quoted else (), 1):
        if number > header.last_line and line.strip() == '""':
            raise header.fault(number, f"the value is missing; {MISSING_ADVICE}", header.names[0])
    filled = (~empty.to_numpy()).nonzero()[0]
    if len(filled) and (gaps := filled[-1] + 1 - len(filled)):
        yield (
            f"{header.name}, column {header.names[0]!r}: {gaps:,} empty line(s) were skipped, "
            f"the first at line {header.last_line + 1 + pc.index(empty, True).as_py()}. If they "
            "are missing values, the result is about the other rows only; --missing category "
            "keeps them."
        )


def _swallowed(header: Header, data: pa.Table) -> Iterator[str]:
    """Two stray quotation marks make one value of all the rows between them."""
    for place, texts in enumerate(data.columns):
        for value in texts.filter(pc.match_substring_regex(texts, "[\r\n]")).to_pylist():
            breaks = len(f"{value}.".splitlines()) - 1
            if value.count(header.separator) >= breaks * (header.fields - 1):
                yield (
                    f"{header.name}, line {header.line_of(place, value) or '?'}: a quoted "
                    f"value takes in the next {breaks:,} line(s), which look like rows. If the "
                    "quotation mark is stray, remove it."
                )
                return


def _has_quotes(header: Header) -> bool:
    """Without any in the rows, no value spans lines, and Arrow can cut them into blocks unread."""
    with header.text.open() as file:
        first = b"".join(file.read(2**18).splitlines()[header.last_line :])
        return b'"' in first or any(b'"' in part for part in iter(lambda: file.read(2**18), b""))


def _parse(header: Header, places: Iterable[int], quoted: bool) -> pa.Table:
    names, wanted = [*map(str, range(header.fields))], [*map(str, sorted(places))]
    encoding = codecs.lookup(header.text.encoding).name.removesuffix("-sig")
    reading = csv.ReadOptions(
        column_names=names, skip_rows=header.last_line, block_size=2**23, encoding=encoding
    )
    parsing = csv.ParseOptions(
        delimiter=header.separator,
        newlines_in_values=quoted,
        ignore_empty_lines=header.fields > 1,
        invalid_row_handler=lambda row: "skip" if is_blank(row.text) else "error",
    )
    text = csv.ConvertOptions(column_types=dict.fromkeys(wanted, "string"), include_columns=wanted)
    try:
        sheet, packing = header.text.sheet, "gzip" if header.text.packed else None
        raw = pa.OSFile(header.path) if sheet is None else pa.BufferReader(sheet)
        with raw, pa.input_stream(raw, compression=packing) as file:
            return csv.read_csv(file, reading, parsing, text)
    except (pa.ArrowInvalid, UnicodeError, OSError) as error:
        if not sum(1 for _ in header.rows()):  # Arrow does not know a fault's line, and this does.
            raise InputError(f"{header.path} has no rows under its header") from None
        raise InputError(f"cannot read {header.path}: {str(error)[:200]}") from None

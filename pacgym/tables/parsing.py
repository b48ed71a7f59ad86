"""The text of a table's columns, parsed by Arrow, with whatever is left out accounted for."""

import codecs
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pacgym.errors import InputError
from pacgym.tables.header import Header, is_blank, lines, opened


def read_columns(header: Header, places: Sequence[int]) -> tuple[list[Any], list[str]]:
    """An Arrow array for each of these columns, without the empty rows; and any doubts."""
    every, spare = range(header.fields), range(len(header.names), header.fields)
    quoted = _has_quotes(header)
    data = _parse(header, {*every} if quoted else {*places, *spare, every[-1]}, quoted)
    doubts: list[str] = []
    if pc.any(blank := _blank(data[str(places[0])])).as_py():
        if header.fields == 1:
            doubts += _gaps(header, blank, quoted)
        data = data if data.num_columns == header.fields else _parse(header, {*every}, quoted)
        data = data.filter(pc.invert(reduce(pc.and_, map(_blank, data.columns))))
    if not len(data):
        raise InputError(f"{header.path} has no rows under its header")
    # Arrow lets a quotation mark that is never closed take in the rest of the file.
    unclosed = {"\n", "\r"} & {*data[str(every[-1])][-1].as_py()}
    if unclosed or not all(pc.all(_blank(data[str(place)])).as_py() for place in spare):
        deque(header.rows(), 0)
    if quoted:
        doubts += _swallowed(header, data)
    return [data[str(place)] for place in places], doubts


def by_chunk(function: Callable[[Any], Any], texts: Any) -> list[Any]:
    """Arrow's kernels release the GIL, but use one thread."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, texts.chunks))


def _blank(texts: Any) -> Any:
    def blank(part: Any) -> Any:
        return pc.or_(pc.invert(pc.binary_length(part).cast(pa.bool_())), pc.ascii_is_space(part))

    return pa.chunked_array(by_chunk(blank, texts), pa.bool_())


def _gaps(header: Header, blank: Any, quoted: bool) -> Iterator[str]:
    """In a table of one column, an empty line may be a missing value, and "" is one."""
    if quoted:
        with opened(header.path, header.encoding) as file:
            for number, line in enumerate(lines(file), 1):
                if number > header.line and line.strip() == '""':
                    raise InputError(
                        f"{header.path}, line {number}, column {header.names[0]!r}: the value is "
                        "missing; fill it in or remove the row"
                    )
    filled = (~blank.to_numpy()).nonzero()[0]
    if len(filled) and (gaps := filled[-1] + 1 - len(filled)):
        yield (
            f"{header.path.name}, column {header.names[0]!r}: {gaps:,} empty line(s) were skipped, "
            f"the first at line {header.line + 1 + pc.index(blank, True).as_py()}. If they are "
            "missing values, the result is about the other rows only."
        )


def _swallowed(header: Header, data: Any) -> Iterator[str]:
    """Two stray quotation marks make one value of all the rows between them."""
    for place, texts in enumerate(data.columns):
        for value in texts.filter(pc.match_substring_regex(texts, "[\r\n]")).to_pylist():
            breaks = len(f"{value}.".splitlines()) - 1
            if value.count(header.separator) >= breaks * (header.fields - 1):
                line = next((n for n, row in header.rows() if row[place] == value), "?")
                yield (
                    f"{header.path.name}, line {line}: a quoted value takes in the next {breaks:,} "
                    "line(s), which look like rows. If the quotation mark is stray, remove it."
                )
                return


def _has_quotes(header: Header) -> bool:
    """Without any in the rows, no value spans lines, and Arrow can cut them into blocks unread."""
    with header.path.open("rb") as file:
        parts = iter(lambda: file.read(2**18), b"")
        first = b"".join(next(parts, b"").splitlines()[header.line :])
        return b'"' in first or any(b'"' in part for part in parts)


def _parse(header: Header, places: set[int], quoted: bool) -> Any:
    names, wanted = [*map(str, range(header.fields))], [*map(str, sorted(places))]
    encoding = codecs.lookup(header.encoding).name.removesuffix("-sig")
    try:
        with pa.OSFile(str(header.path)) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=header.line, block_size=2**23, encoding=encoding
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=quoted,
                    ignore_empty_lines=header.fields > 1,
                    invalid_row_handler=lambda row: "skip" if is_blank(row.text) else "error",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            )
    except (pa.ArrowInvalid, UnicodeError, OSError) as error:
        if not sum(1 for _ in header.rows()):
            raise InputError(f"{header.path} has no rows under its header") from None
        raise InputError(f"cannot read {header.path}: {str(error)[:200]}") from None

"""Separated values. Arrow parses the rows; `csv` splits the first lines, and locates faults."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column, taken
from pacgym.tables.finding import WITHIN, find_header
from pacgym.tables.grid import Grid, non_value
from pacgym.tables.header import SEPARATORS, Header, is_blank
from pacgym.tables.inference import all_match, ambiguous, has_codes, inferred, matches
from pacgym.tables.source import Reading, read_lines, unpacked, within_limit
from pacgym.tables.spelling import NUMBER, bare
from pacgym.values import OBJECT_NAN, Values

# What Arrow makes of a quoted value in which a backslash escapes a quotation mark.
_ESCAPED = r'\\.*"'
_ESCAPING = 'Within a value, a quotation mark is written "", and not \\"'


class Separated(Grid):
    def __init__(self, path: Path, columns: Sequence[str], how: Reading) -> None:
        self._path, self._how = path, how
        head = [*islice(self._lines_of_text(), WITHIN)]

        def split(quoting: Literal[0, 3]) -> Iterator[Header]:
            for separator in SEPARATORS:
                rows = csv.reader(head, delimiter=separator, skipinitialspace=True, quoting=quoting)
                end = 0
                with suppress(csv.Error):
                    for row in rows:
                        start, end = end + 1, rows.line_num
                        yield Header(str(path), [*map(bare, row)], separator, start, end)

        self.header = header = find_header(
            str(path), split(csv.QUOTE_MINIMAL), columns, how.no_header, split(csv.QUOTE_NONE)
        )
        quotes = [line.count('"') for line in head[: header.last_line]]
        self._quoted = _quotes(path) > sum(quotes)
        # Programs that quote all text, as R does, write a missing value as NA with no quotes.
        self._all_quoted = self._quoted and sum(quotes[header.line - 1 :]) >= 2 * len(header.labels)

        every, spare = range(header.fields), range(len(header.labels), header.fields)
        needed = {0, *map(header.place, columns), *spare}
        self._parsed = self._parse(needed if columns and not self._quoted else every)
        for place in every if self._quoted else ():
            self._refuse_stray_quotes(self._texts(place))
        if not all(_blank(self._texts(place)).all() for place in spare):
            self._check_lines()
        self.rows = np.flatnonzero(~self._spacing())

    def values(self, place: int, rows: Ints) -> Values:
        texts = taken(self._texts(place), rows)
        how = self.header.separator == ";", self._how.missing == "category"
        # Where values repeat, it pays to work on the distinct ones.
        if len(texts[:5000].unique()) < 4000:
            coded = texts.dictionary_encode().combine_chunks()
            levels = inferred(coded.dictionary, *how)
            data = levels.dictionary_encode().take(coded.indices)
        else:
            data = levels = inferred(texts.combine_chunks(), *how)
        return Values(data, OBJECT_NAN if levels.type == "bool" and levels.null_count else "")

    def column(self, name: str, rows: Ints) -> Column:
        words = (column := super().column(name, rows)).words
        if len(words) and all_match(words, NUMBER) and not has_codes(words):
            column.refuse(*ambiguous(column.values.plain, self.header.separator == ";"))
        return column

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """It refuses the first that is ill formed."""
        header, fields = self.header, self.header.fields
        rest, line = islice(self._lines_of_text(), header.last_line, None), header.last_line + 1
        reader = csv.reader(rest, delimiter=header.separator, strict=True)
        try:
            for row in reader:
                if fields in (1, len(row)) or not is_blank(row):
                    if max(len(row), 1) != fields or not is_blank(row[len(header.labels) :]):
                        raise InputError(f"{header.at(line)}: {_misfit(header, row)}")
                    yield line, row
                line = header.last_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{header.at(line)}: a quotation mark is out of place, or a field too long "
                f"({error}). {_ESCAPING}"
            ) from None

    def _check_lines(self) -> None:
        """Arrow does not know a fault's line, and this does."""
        if not deque(self.lines(), 1):
            raise InputError(f"{self._path} has no rows under its header") from None

    def _lines_of_text(self) -> Iterator[str]:
        return read_lines(self._path, self._how.encoding)

    def _texts(self, place: int) -> pa.ChunkedArray:
        if place not in self._parsed:
            self._parsed = self._parse(range(self.header.fields))
        return self._parsed[place]

    def _parse(self, places: Iterable[int]) -> dict[int, pa.ChunkedArray]:
        header = self.header
        names, wanted = [*map(str, range(header.fields))], [*map(str, places)]
        parsing = ParseOptions(
            delimiter=header.separator,
            # Without quotes no value spans lines, so Arrow can cut the rows into blocks unread.
            newlines_in_values=self._quoted,
            ignore_empty_lines=header.fields > 1,
            invalid_row_handler=lambda row: "skip" if is_blank(row.text) else "error",
        )
        converting = ConvertOptions(
            column_types=dict.fromkeys(wanted, "string"),
            include_columns=wanted,
            strings_can_be_null=self._all_quoted,
            quoted_strings_can_be_null=False,
        )
        encoding = codecs.lookup(self._how.encoding).name.removesuffix("-sig")
        reading = ReadOptions(
            column_names=names, skip_rows=header.last_line, block_size=2**23, encoding=encoding
        )
        try:
            with unpacked(self._path) as file:
                data = read_csv(file, reading, parsing, converting)
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_lines()
            raise InputError(f"cannot read {header.path}: {str(error)[:200]}") from None
        return {int(name): data[name].fill_null("") for name in wanted}

    def _spacing(self) -> Bools:
        """Which rows are empty, and stand for no missing values."""
        blank, fields = _blank(self._texts(0)), self.header.fields
        if not blank.any():
            return blank
        if fields == 1:  # Only the empty lines that end the file.
            ending = [*map(str.isspace, self._lines_of_text())][::-1].index(False)
            return np.arange(len(blank)) >= len(blank) - ending
        blanks = [_blank(self._texts(place)) for place in range(fields)]
        return np.all(blanks, axis=0) & (self._how.missing != "category")

    def _refuse_stray_quotes(self, texts: pa.ChunkedArray) -> None:
        """Arrow reads past a mark that a backslash escapes, or that is never closed.

        Two stray marks make one value of all the rows between them. A column of comments or
        addresses has other values of several lines, or many of them.
        """
        header = self.header
        values = texts.filter(odd := pc.match_substring_regex(texts, f"[\r\n]|{_ESCAPED}"))
        if any(odd[-1:].to_pylist()) or pc.any(matches(values, f"(?s).*{_ESCAPED}.*")).as_py():
            self._check_lines()
        few = values.to_pylist() if len(values) <= 1 + len(texts) // 100 else []
        breaks = [len(re.findall("\r\n?|\n", value)) for value in few]
        separators = [value.count(header.separator) for value in few]
        if any(breaks) and separators == [each * (header.fields - 1) for each in breaks]:
            raise InputError(
                f"{header.at(self.line_of(pc.index(odd, True).as_py()))}: a quoted value "
                f"takes in the next {breaks[0]:,} line(s), which look like rows. If the "
                "quotation mark is stray, remove it; otherwise save the table as Parquet"
            )


def _quotes(path: Path) -> int:
    """How many quotation marks the file has. It is refused if it unpacks past the limit."""
    found = size = 0
    with unpacked(path) as file:
        while part := file.read(2**18):
            within_limit(path, size := size + len(part))
            if b'"' in part:  # Finding is much faster than counting.
                found += part.count(b'"')
    return found


def _misfit(header: Header, row: list[str]) -> str:
    """Why a row has too few or too many fields."""
    if problem := non_value("".join(row).strip()):
        return problem
    usual = "the header" if header.line and header.fields == len(header.labels) else "the first row"
    found = f"{len(row)} fields, but {usual} has {header.fields}"
    if any(cell.endswith("\\") for cell in row):
        return f"{found}. A backslash escapes nothing here. {_ESCAPING}"
    hint = f"; put quotes around a value that holds {header.separator!r}"
    return found + hint * (len(row) > header.fields)


def _blank(texts: pa.ChunkedArray) -> Bools:
    return pc.equal(pc.ascii_ltrim_whitespace(texts), "").to_numpy()

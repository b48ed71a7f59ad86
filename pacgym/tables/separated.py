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
from pacgym.tables.header import SEPARATORS, Header, is_blank
from pacgym.tables.inference import all_match, ambiguous, has_codes, inferred, matches
from pacgym.tables.reader import Reader
from pacgym.tables.source import Reading, read_lines, suffix, unpacked, within_limit
from pacgym.tables.spelling import BYTE_ORDER_MARK, ERRORS, FAILED, NUMBER, bare
from pacgym.values import OBJECT_NAN, Values, is_text

# What Arrow makes of a quoted value in which a backslash escapes a quotation mark.
_ESCAPED = r'\\.*"'
_ESCAPING = 'Within a value, a quotation mark is written "", and not \\"'
_NO_VALUES = {
    "|".join(map(re.escape, ERRORS)): FAILED,
    "```": "ends a Markdown block: remove it",
    r"\(\d+ (rows?|row\(s\))( affected)?\)": "is a database's count of the rows: remove it",
}


class Separated(Reader):
    def __init__(self, path: Path, columns: Sequence[str], how: Reading) -> None:
        self._path, self._encoding = path, how.encoding
        self._keep_gaps, head = how.missing == "category", [*islice(self._lines(), WITHIN)]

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
        # In rows without quotes no value spans lines, so Arrow can cut them into blocks unread.
        top, quotes = head[: header.last_line], 0
        with unpacked(path) as file:
            while part := file.read(2**18):
                within_limit(path, file.tell())
                if b'"' in part:  # Finding is much faster than counting.
                    quotes += part.count(b'"')
        self._quoted = quotes > "".join(top).count('"')
        # Programs that quote all text, as R does, write a missing value as NA with no quotes.
        quotes = "".join(top[header.line - 1 :]).count('"')
        self._all_quoted = self._quoted and quotes >= 2 * len(header.labels)

    def load(self, places: list[int]) -> Bools:
        header = self.header
        every, spare = range(header.fields), range(len(header.labels), header.fields)
        self._texts = texts = self._parse(every if self._quoted else {*places, *spare})
        if self._quoted:
            self._refuse_stray_quotes()
        if not all(_blank(texts[place]).all() for place in spare):
            deque(self._rows(), 0)

        blank = _blank(texts[places[0]])
        if header.fields == 1 and blank.any():
            # Empty lines are missing values, but for those that end the file.
            ending = [*map(str.isspace, self._lines())][::-1].index(False)
            return np.arange(len(blank)) < len(blank) - ending
        if blank.any() and not self._keep_gaps:
            whole = texts if self._quoted else self._parse(every)
            return ~np.all([*map(_blank, whole.values())], axis=0)
        return np.ones_like(blank)

    def values(self, place: int, rows: Ints) -> Values:
        texts, semicolons = taken(self._texts[place], rows), self.header.separator == ";"
        # Where values repeat, it pays to work on the distinct ones.
        if len(texts[:5000].unique()) < 4000:
            coded = texts.dictionary_encode().combine_chunks()
            levels = inferred(coded.dictionary, semicolons, self._keep_gaps)
            data = levels.dictionary_encode().take(coded.indices)
        else:
            data = levels = inferred(texts.combine_chunks(), semicolons, self._keep_gaps)
        return Values(data, OBJECT_NAN if levels.type == "bool" and levels.null_count else "")

    def column(self, name: str, rows: Ints) -> Column:
        column, header = super().column(name, rows), self.header
        data = column.values.data
        if not is_text(words := getattr(data, "dictionary", data)):
            return column
        label = f'{BYTE_ORDER_MARK}?"?{re.escape(header.labels[header.place(name)])}"?'
        odd = words.filter(matches(words, "|".join([label, *_NO_VALUES])))
        if pc.any(matches(odd, label)).as_py():
            header.refuse_repeat(self._rows())
        for pattern, problem in _NO_VALUES.items() if len(odd) else ():
            column.refuse(matches(column.values.plain, pattern), problem)
        if not all_match(words, NUMBER):
            if pc.mean(matches(words[:1000], NUMBER)).as_py() > 0.5:
                word = words[pc.index(matches(words, NUMBER), False).as_py()].as_py()
                column.warn(f"it was read as text, since it holds {word[:60]!r}.")
        elif not has_codes(words):
            column.refuse(*ambiguous(column.values.plain, header.separator == ";"))
        return column

    def line_of(self, row: int) -> int:
        return next(islice(self._rows(), row, None), [0])[0]

    def _parse(self, places: Iterable[int]) -> dict[int, pa.ChunkedArray]:
        header = self.header
        names, wanted = [*map(str, range(header.fields))], [*map(str, places)]
        parsing = ParseOptions(
            delimiter=header.separator,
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
        encoding = codecs.lookup(self._encoding).name.removesuffix("-sig")
        reading = ReadOptions(
            column_names=names, skip_rows=header.last_line, block_size=2**23, encoding=encoding
        )
        packing = "gzip" if suffix(self._path) == ".gz" else None
        try:
            with pa.input_stream(pa.OSFile(header.path), packing) as file:
                data = read_csv(file, reading, parsing, converting)
        except (pa.ArrowInvalid, UnicodeError, OSError) as error:
            if not deque(self._rows(), 1):  # Arrow does not know a fault's line, and this does.
                raise InputError(f"{header.path} has no rows under its header") from None
            raise InputError(f"cannot read {header.path}: {str(error)[:200]}") from None
        return {int(name): data[name].fill_null("") for name in wanted}

    def _lines(self) -> Iterator[str]:
        return read_lines(self._path, self._encoding)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line, up to the first that is ill formed. It is slow: for faults."""
        header, fields = self.header, self.header.fields
        rest, line = islice(self._lines(), header.last_line, None), header.last_line + 1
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

    def _refuse_stray_quotes(self) -> None:
        """Arrow reads past a mark that a backslash escapes, or that is never closed.

        Two stray marks make one value of all the rows between them. A column of comments or
        addresses has other values of several lines, or many of them.
        """
        header = self.header
        for texts in self._texts.values():
            values = texts.filter(odd := pc.match_substring_regex(texts, f"[\r\n]|{_ESCAPED}"))
            if any(odd[-1:].to_pylist()) or pc.any(matches(values, f"(?s).*{_ESCAPED}.*")).as_py():
                deque(self._rows(), 0)
            few = values.to_pylist() if len(values) <= 1 + len(texts) // 100 else []
            breaks = [len(re.findall("\r\n?|\n", value)) for value in few]
            separators = [value.count(header.separator) for value in few]
            if any(breaks) and separators == [each * (header.fields - 1) for each in breaks]:
                raise InputError(
                    f"{header.at(self.line_of(pc.index(odd, True).as_py()))}: a quoted value "
                    f"takes in the next {breaks[0]:,} line(s), which look like rows. If the "
                    "quotation mark is stray, remove it; otherwise save the table as Parquet"
                )


def _misfit(header: Header, row: list[str]) -> str:
    """Why a row has too few or too many fields."""
    for pattern, problem in _NO_VALUES.items():
        if re.fullmatch(pattern, text := "".join(row).strip()):
            return f"{text!r} {problem}"
    usual = "the header" if header.line and header.fields == len(header.labels) else "the first row"
    found = f"{len(row)} fields, but {usual} has {header.fields}"
    if any(cell.endswith("\\") for cell in row):
        return f"{found}. A backslash escapes nothing here. {_ESCAPING}"
    hint = f"; put quotes around a value that holds {header.separator!r}"
    return found + hint * (len(row) > header.fields)


def _blank(texts: pa.ChunkedArray) -> Bools:
    return pc.equal(pc.ascii_ltrim_whitespace(texts), "").to_numpy()

"""Separated values, parsed by Arrow, with whatever is left out accounted for."""

import codecs
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column, matches
from pacgym.tables.header import Header, is_blank
from pacgym.tables.inference import BadValueError, inferred, is_missing, refuse, trimmed
from pacgym.tables.reader import FAILED, Reader
from pacgym.tables.spelling import BYTE_ORDER_MARK, ERRORS, NUMBER, key
from pacgym.values import is_text

_Texts: TypeAlias = pa.ChunkedArray | pa.DictionaryArray


class Separated(Reader):
    header: Header

    def load(self, places: Sequence[int]) -> Bools:
        header = self.header
        every, spare = range(header.fields), range(len(header.labels), header.fields)
        quoted = _has_quotes(header)
        data = _parse(header, every if quoted else {*places, *spare}, quoted)
        # Arrow lets a quotation mark that is never closed take in the rest of the file.
        unclosed = quoted and len(data) and {"\n", "\r"} & {*data[str(every[-1])][-1].as_py()}
        if unclosed or not all(_blank(data[str(place)]).all() for place in spare):
            deque(header.rows(), 0)
        for texts in data.columns if quoted else ():
            _refuse_swallowed(header, texts)
        self._texts = {place: _coded(data[str(place)]) for place in places}
        empty = _marked(_blank, self._texts[places[0]])
        if header.fields == 1 and empty.any():
            # Empty lines are missing values, but for those that end the file.
            lines = [bool(line.strip()) for line in header.text.lines()]
            empty = np.arange(len(data)) >= len(data) - lines[::-1].index(True)
        elif self.missing == "category":
            empty = np.zeros_like(empty)
        elif empty.any():
            data = data if data.num_columns == header.fields else _parse(header, every, quoted)
            empty = reduce(np.logical_and, map(_blank, data.columns))
        return ~empty

    def gaps(self, place: int) -> Bools:
        return _marked(_missing, self._texts[place])

    def column(self, place: int, rows: Ints | None, strict: bool = True) -> Column:
        # The text of a column takes several times the room of its values.
        header, texts = self.header, _taken(self._texts.pop(place), rows)
        try:
            found = inferred(texts, header.semicolons, self.missing == "category", strict)
            coded = pa.types.is_dictionary(found.data.type)
            if strict and is_text(words := found.data.dictionary if coded else found.data):
                self._check(place, words, found)
        except BadValueError as error:
            at, problem = error.args
            raise self.fault(place, rows, at, f"{texts[at].as_py()[:60]!r} {problem}") from None
        return found

    def _check(self, place: int, words: pa.Array, column: Column) -> None:
        label = self.header.labels[place]
        spellings = pa.array([label.lower(), key(label), key(label).replace(" ", "_")])
        plain = pc.utf8_lower(pc.utf8_trim(words, f'{BYTE_ORDER_MARK}"'))
        if pc.any(pc.is_in(plain, spellings)).as_py():
            self.header.refuse_repeat(self.header.rows())
        if pc.any(pc.or_(pc.starts_with(words, "#"), pc.equal(words, "```"))).as_py():
            refuse(pc.is_in(column.whole.data, pa.array(ERRORS)), FAILED)
            refuse(pc.equal(column.whole.data, "```"), "ends a Markdown block: remove it")
        mostly = (pc.mean(matches(words[:1000], NUMBER)).as_py() or 0) > 0.5
        if mostly and (at := pc.index(matches(words, NUMBER), False).as_py()) >= 0:
            where, word = self.header.where(label), words[at].as_py()[:60]
            self.notes.append(f"{where}: it was read as text, since it holds {word!r}.")


def _coded(texts: pa.ChunkedArray) -> _Texts:
    """As a dictionary, where values repeat so much that it pays to work on the distinct ones."""
    repeats = len(texts[:5000].unique()) < 4000
    return texts.dictionary_encode().combine_chunks() if repeats else texts


def _taken(texts: _Texts, rows: Ints | None) -> pa.Array:
    """A dictionary keeps only the values of these rows, so that no other decides the type."""
    texts = texts if rows is None else texts.take(rows)
    if isinstance(texts, pa.ChunkedArray):
        return texts.combine_chunks()
    if rows is None:
        return texts
    used = texts.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, texts.dictionary.take(used.dictionary))


def _marked(test: Callable[[pa.ChunkedArray], Bools], texts: _Texts) -> Bools:
    """The rows that pass a test."""
    if isinstance(texts, pa.ChunkedArray):
        return test(texts)
    found = test(pa.chunked_array([texts.dictionary]))
    return found[texts.indices.to_numpy()] if found.any() else np.zeros(len(texts), dtype=np.bool_)


def _blank(texts: pa.ChunkedArray) -> Bools:
    return (pc.binary_length(texts).to_numpy() == 0) | pc.ascii_is_space(texts).to_numpy()


def _missing(texts: pa.ChunkedArray) -> Bools:
    return is_missing(trimmed(texts.combine_chunks())).to_numpy(zero_copy_only=False)


def _refuse_swallowed(header: Header, texts: pa.ChunkedArray) -> None:
    """Two stray quotation marks make one value of all the rows between them.

    A column of comments or addresses has other values of several lines, or many of them.
    """
    broken = pc.match_substring_regex(texts, "[\r\n]")
    if not 0 < (pc.sum(broken).as_py() or 0) <= 1 + len(texts) // 100:
        return
    values = texts.filter(broken).to_pylist()
    breaks = [len(f"{value}.".splitlines()) - 1 for value in values]
    separators = [value.count(header.separator) for value in values]
    if separators == [each * (header.fields - 1) for each in breaks]:
        raise header.fault(
            header.line_of(pc.index(broken, True).as_py()),
            f"a quoted value takes in the next {breaks[0]:,} line(s), which look like rows. If the "
            "quotation mark is stray, remove it; otherwise save the table as Parquet",
        )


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
    # Programs that quote all text, as R does, write a missing value as NA with no quotes.
    top = next(islice(header.text.lines(), header.line - 1, None)) if header.line else ""
    all_quoted = quoted and top.count('"') >= 2 * len(header.labels)
    text = csv.ConvertOptions(
        column_types=dict.fromkeys(wanted, "string"),
        include_columns=wanted,
        strings_can_be_null=all_quoted,
        quoted_strings_can_be_null=False,
    )
    try:
        packing = "gzip" if header.text.packed else None
        with pa.OSFile(header.path) as raw, pa.input_stream(raw, compression=packing) as file:
            data = csv.read_csv(file, reading, parsing, text)
        return pa.table([each.fill_null("") for each in data], wanted) if all_quoted else data
    except (pa.ArrowInvalid, UnicodeError, OSError) as error:
        if not sum(1 for _ in header.rows()):  # Arrow does not know a fault's line, and this does.
            raise InputError(f"{header.path} has no rows under its header") from None
        raise InputError(f"cannot read {header.path}: {str(error)[:200]}") from None

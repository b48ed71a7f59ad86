"""Named columns of text, as people save them, read as categories, numbers and labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import spelling
from pacgym.tables.header import Header, find_header
from pacgym.tables.parsing import by_chunk, read_columns
from pacgym.tables.spelling import bare, key

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
_LABELS = {"no": 0, "false": 0, "n": 0, "f": 0, "yes": 1, "true": 1, "y": 1, "t": 1}
_MAYBE_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Categories(NamedTuple):
    names: list[str]
    """Sorted: by value if all are numbers, and otherwise as text."""
    codes: Ints
    """Each row's place among them."""
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    header: Header
    columns: Sequence[str]
    texts: Sequence[pa.ChunkedArray]
    rows: int
    doubts: tuple[str, ...]

    def distinct(self) -> tuple["Table", Ints]:
        """Each different row once, and how often it occurs."""
        names = [*map(str, range(len(self.texts)))]
        tally = pa.table(list(self.texts), names).group_by(names).aggregate([([], "count_all")])
        if len(tally) > 2 * limits.CELLS:
            raise InputError(f"{self.header.path} has more than {limits.CELLS:,} distinct values")
        return replace(self, texts=[tally[name] for name in names]), tally["count_all"].to_numpy()

    def categories(self, *columns: int) -> Categories:
        """The values of these columns, one column after the other. For a table of distinct rows."""
        texts = pa.concat_arrays([self._cleaned(each, self.texts[each]) for each in columns])
        if all(spelling.is_number(text.as_py()) for text in texts):
            for column in columns:
                self._numbers(column)  # Refuses a column whose commas or points are ambiguous.
            names, codes, doubt = spelling.as_numbers(texts.to_pylist())
        else:
            names, codes, doubt = spelling.as_words(texts)
        where = self._where(columns[0])
        limits.whole(f"{where}: the number of distinct values", len(names), 1, limits.CELLS)
        return Categories(names, codes, self.doubts + ((f"{where}: {doubt}",) if doubt else ()))

    def points(self, column: int) -> tuple[Floats, tuple[str, ...]]:
        """One column as points on a line, and any doubts."""
        values = self._numbers(column)
        doubt = (
            f"{self._where(column)}: numbers this large lose the digits after the 15th, so "
            "different ones may be read as one. Subtract a constant."
        )
        return values, self.doubts + ((doubt,) if max(values.max(), -values.min()) >= 2**53 else ())

    def labels(self, column: int) -> Bools:
        """One column as true or false, from 0/1, ±1, yes/no or true/false."""
        raw, values = self.texts[column], []
        spelt = pc.unique(raw)[:100]  # More than labels have, so a fault is among them.
        for row, text in enumerate(self._cleaned(column, pa.chunked_array([spelt])).to_pylist()):
            number = float(spelling.number(text)) if spelling.is_number(text) else None
            values.append(_LABELS.get(text.casefold(), number))
            if values[-1] not in (-1, 0, 1):
                problem = "is not a label: use 0/1, ±1, yes/no or true/false"
                raise self._fault(column, spelt[row], problem)
            if {-1, 0} <= {*values}:
                raise self._fault(column, spelt[row], "is a third label, among -1, 0 and 1")
        limits.whole(f"{self.header.path}: the spellings of labels", len(spelt), 1, 99)
        return pc.is_in(raw, spelt.filter([value == 1 for value in values])).to_numpy()

    def _numbers(self, column: int) -> Floats:
        """One column, with a decimal point or a decimal comma throughout."""
        raw = texts = self.texts[column]
        semicolons, commas = self.header.separator == ";", 0
        if (values := _floats(raw)) is None:
            texts = pc.replace_substring(pc.utf8_trim(raw, ' \t"\u00a0'), "−", "-")
            marks = [pc.match_substring(texts, mark) for mark in ",."]
            commas, points = (pc.sum(marked).as_py() for marked in marks)
            problem = "has another decimal mark than other rows, or groups digits"
            self._refuse(column, raw, marks[points < commas], problem)
            if (values := _floats(pc.replace_substring(texts, ",", "."))) is None:
                plain = pc.match_substring_regex(texts, f"^(?i:{spelling.NUMBER})$")
                row = pc.index(plain, False).as_py()
                raise self._fault(column, raw[row], "is not a plain number")
        # Semicolons go with decimal commas: there a point may group, but a comma in every row not.
        if (semicolons or commas) and not (semicolons and commas == len(raw)):
            for part in (texts[:1000], texts):  # The first rows nearly always settle it.
                marked = pc.match_substring(part, "," if commas else ".")
                if pc.any(
                    pc.and_not(marked, pc.match_substring_regex(part, _MAYBE_GROUPED))
                ).as_py():
                    break
            else:
                problem = "may be a decimal or thousands: save it ungrouped, or with four decimals"
                self._refuse(column, raw, marked, problem)
        if not (finite := np.isfinite(values)).all():
            raise self._fault(column, raw[finite.argmin()], "is not a plain finite number")
        return values

    def _cleaned(self, column: int, raw: pa.ChunkedArray) -> pa.Array:
        """Some of a column's values as one array, with none missing and one spelling of each."""
        texts = pc.utf8_trim_whitespace(raw.combine_chunks())
        if pc.any(pc.match_substring_regex(texts, "[^ !#-~]")).as_py():
            texts = pa.array([spelling.normal(bare(text)) for text in texts.to_pylist()])
            problem = "runs over several lines: is a quotation mark not closed?"
            self._refuse(column, raw, pc.match_substring_regex(texts, "[\r\n]"), problem)
        folded, name = pc.utf8_lower(texts), key(self.columns[column])
        self._refuse(column, raw, pc.is_in(folded, pa.array(_MISSING)), "is missing")
        self._refuse(column, raw, pc.equal(texts, "```"), "ends a Markdown block: remove it")
        if pc.any(pc.is_in(folded, pa.array([name, name.replace(" ", "_")]))).as_py():
            self.header.refuse_repeat()
        return texts

    def _where(self, column: int) -> str:
        return f"{self.header.path.name}, column {self.columns[column]!r}"

    def _refuse(self, column: int, raw: pa.ChunkedArray, faulty: pa.Array, problem: str) -> None:
        if (row := pc.index(faulty, True).as_py()) >= 0:
            raise self._fault(column, raw[row], problem)

    def _fault(self, column: int, raw: pa.Scalar, problem: str) -> InputError:
        """The error for a value, with the first line that holds it."""
        name, text = self.columns[column], bare(raw.as_py())
        line = self.header.line_of(self.header.names.index(key(name)), raw.as_py())
        if text.casefold() in _MISSING:
            problem = f"the value is missing ({text!r}); fill it in, rename it or remove the row"
            return self.header.fault(line, problem, name)
        if key(text) == key(name):
            return InputError(f"{self.header.path}, line {line or '?'} repeats the header")
        return self.header.fault(line, f"{text[:60]!r} {problem}", name)


def _floats(texts: pa.ChunkedArray) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        return by_chunk(lambda part: part.cast(pa.float64()), texts).to_numpy()
    return None


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Table:
    """Read the rows under the header that names every one of `columns`."""
    header, doubts = find_header(path, columns, encoding)
    texts, more = read_columns(header, [header.names.index(key(column)) for column in columns])
    return Table(header, columns, texts, len(texts[0]), (*doubts, *more))

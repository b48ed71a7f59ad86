"""Named columns of a CSV table, as people save them: categories, numbers and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import spelling
from pacgym.tables.header import Header, bare, find_header, key
from pacgym.tables.parsing import by_chunk, read_columns

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
_LABELS = {"no": 0, "false": 0, "n": 0, "f": 0, "yes": 1, "true": 1, "y": 1, "t": 1}
_MAYBE_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Categories:
    names: list[str]
    """Sorted: by value if all are numbers, and otherwise as text."""
    codes: Ints
    """Each row's place among them."""
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    header: Header
    columns: Sequence[str]
    texts: Sequence[Any]
    """An Arrow array for each column."""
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
        where = f"{self.header.path.name}, column {self.columns[columns[0]]!r}"
        limits.whole(f"{where}: the number of distinct values", len(names), 1, limits.CELLS)
        return Categories(names, codes, self.doubts + ((f"{where}: {doubt}",) if doubt else ()))

    def points(self, column: int) -> tuple[Floats, tuple[str, ...]]:
        """One column as points on a line, and any doubts."""
        values = self._numbers(column)
        if max(values.max(), -values.min()) < 2**53:
            return values, self.doubts
        return values, (
            *self.doubts,
            f"{self.header.path.name}, column {self.columns[column]!r}: numbers this large lose "
            "the digits after the 15th, so different ones may be read as one. Subtract a constant.",
        )

    def _numbers(self, column: int) -> Floats:
        """One column, with a decimal point or a decimal comma throughout."""
        raw = self.texts[column]
        try:
            values, texts = _floats(raw), raw
            marked = "." if self.header.separator == ";" else None
        except pa.ArrowInvalid:
            texts = pc.replace_substring(pc.utf8_trim(raw, ' \t"\u00a0'), "−", "-")
            marked = self._decimal_mark(column, texts)
            try:
                values = _floats(pc.replace_substring(texts, ",", "."))
            except pa.ArrowInvalid:
                plain = pc.match_substring_regex(texts, f"^(?i:{spelling.NUMBER})$")
                raise self._fault(
                    column, raw[pc.index(plain, False).as_py()], "is not a plain number"
                ) from None
        if marked and (row := _maybe_grouped(texts, marked)) is not None:
            problem = "may be a decimal or thousands: save it ungrouped, or with four decimals"
            raise self._fault(column, raw[row], problem)
        if not np.isfinite(values).all():
            raise self._fault(
                column, raw[np.isfinite(values).argmin()], "is not a plain finite number"
            )
        return values

    def _decimal_mark(self, column: int, texts: Any) -> str | None:
        """The column's mark, if it is one that could also group thousands here."""
        has = {mark: pc.match_substring(texts, mark) for mark in ",."}
        counts = {mark: pc.sum(found).as_py() for mark, found in has.items()}
        if all(counts.values()):
            row = pc.index(has[min(counts, key=counts.__getitem__)], True)
            raise self._fault(
                column,
                self.texts[column][row.as_py()],
                "has another decimal mark than other rows, or groups digits",
            )
        if self.header.separator == ";" and counts[","] == len(texts):
            return None  # Semicolons go with decimal commas, and here every row has one.
        return "," if counts[","] else "." if self.header.separator == ";" else None

    def labels(self, column: int) -> Bools:
        """One column as true or false, from 0/1, ±1, yes/no or true/false."""
        raw, values = self.texts[column], []
        spelt = pc.unique(raw)[:100]  # More than labels have, so a fault is among them.
        for text, each in zip(
            self._cleaned(column, pa.chunked_array([spelt])).to_pylist(), spelt, strict=True
        ):
            number = float(spelling.number(text)) if spelling.is_number(text) else None
            values.append(_LABELS.get(text.casefold(), number))
            if values[-1] not in (-1, 0, 1):
                problem = "is not a label: use 0/1, ±1, yes/no or true/false"
                raise self._fault(column, each, problem)
            if {-1, 0} <= {*values}:
                raise self._fault(column, each, "is a third label, among -1, 0 and 1")
        limits.whole(f"{self.header.path}: the spellings of labels", len(spelt), 1, 99)
        return pc.is_in(raw, spelt.filter([value == 1 for value in values])).to_numpy()

    def _cleaned(self, column: int, raw: Any) -> Any:
        """Some of a column's values as one array, with none missing and one spelling of each."""
        texts = pc.utf8_trim_whitespace(raw.combine_chunks())
        if pc.any(pc.match_substring_regex(texts, "[^ !#-~]")).as_py():
            texts = pa.array([spelling.normal(bare(text)) for text in texts.to_pylist()])
            if (row := pc.index(pc.match_substring_regex(texts, "[\r\n]"), True).as_py()) >= 0:
                problem = "runs over several lines: is a quotation mark not closed?"
                raise self._fault(column, raw[row], problem)
        folded, name = pc.utf8_lower(texts), key(self.columns[column])
        if (row := pc.index(pc.is_in(folded, pa.array(_MISSING)), True).as_py()) >= 0:
            raise self._fault(column, raw[row], "is missing")
        if (row := pc.index(texts, "```").as_py()) >= 0:
            raise self._fault(column, raw[row], "ends a Markdown block: remove it")
        if pc.any(pc.is_in(folded, pa.array([name, name.replace(" ", "_")]))).as_py():
            self._refuse_second_header()
        return texts

    def _refuse_second_header(self) -> None:
        for line, row in self.header.rows():
            if [key(bare(field)) for field in row] == self.header.names:
                raise InputError(
                    f"{self.header.path}, line {line} repeats the header: remove it, or rename "
                    "the column if it is a value"
                )

    def _fault(self, column: int, raw: Any, problem: str) -> InputError:
        """The error for a value, with the first line that holds it."""
        value = raw.as_py()
        name, path = self.columns[column], self.header.path
        place = self.header.names.index(key(name))
        line = next((n for n, fields in self.header.rows() if fields[place] == value), "?")
        if (text := bare(value)).casefold() in _MISSING:
            problem = f"the value is missing ({text!r}); fill it in, rename it or remove the row"
        elif key(text) == key(name):
            return InputError(f"{path}, line {line} repeats the header")
        else:
            problem = f"{text[:60]!r} {problem}"
        return InputError(f"{path}, line {line}, column {name!r}: {problem}")


def _floats(texts: Any) -> Floats:
    return pa.chunked_array(by_chunk(lambda part: part.cast(pa.float64()), texts)).to_numpy()


def _maybe_grouped(texts: Any, mark: str) -> int | None:
    """The first row with this mark, if every such row looks like a number of thousands."""
    for part in (texts[:1000], texts):  # The first rows nearly always settle it.
        marked = pc.match_substring(part, mark)
        if pc.all(pc.match_substring_regex(part.filter(marked), _MAYBE_GROUPED)).as_py() is False:
            return None
    return row if (row := pc.index(marked, True).as_py()) >= 0 else None


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Table:
    """Read the rows under the line that names every one of `columns`."""
    header = find_header(path, columns, encoding)
    texts, doubts = read_columns(header, [header.names.index(key(column)) for column in columns])
    return Table(header, columns, texts, len(texts[0]), tuple(doubts))

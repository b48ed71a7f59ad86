"""Named columns of text, as people save them, read as categories, numbers and labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints
from pacgym.errors import InputError
from pacgym.tables import spelling
from pacgym.tables.header import Heading
from pacgym.tables.parsing import by_chunk
from pacgym.tables.spelling import MISSING, MISSING_ADVICE, bare, is_number, key

_MAYBE_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Categories(NamedTuple):
    names: list[str]
    """Sorted: by value if all are numbers, and otherwise as text. Among numbers, a missing
    value is "", and comes last."""
    codes: Ints
    """Each row's place among them."""
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    header: Heading
    columns: Sequence[str]
    places: Sequence[int]
    texts: Sequence[pa.ChunkedArray]
    rows: int
    """With each counted as often as its weight says."""
    doubts: tuple[str, ...]
    missing: str = "error"
    weights: Ints | None = None
    """How many rows each entry stands for, if that is not one."""

    def distinct(self) -> tuple["Table", Ints]:
        """Each different row once, and how often it occurs."""
        names = [*map(str, range(len(self.texts)))]
        data = pa.table(list(self.texts), names)
        sums = ((), "count_all") if self.weights is None else ("weight", "sum")
        if self.weights is not None:
            data = data.append_column("weight", pa.array(self.weights))
        tally = data.group_by(names).aggregate([sums])
        if len(tally) > 2 * limits.CELLS:
            raise InputError(f"{self.header.path} has more than {limits.CELLS:,} distinct values")
        counts = tally.drop_columns(names)[0].to_numpy()
        return replace(self, texts=[tally[name] for name in names], weights=counts), counts

    def categories(self, *columns: int) -> Categories:
        """The values of these columns, one column after the other. For a table of distinct rows."""
        cleaned = [self._cleaned(each, self.texts[each], keep=True) for each in columns]
        texts = pa.concat_arrays(cleaned)
        given = ~is_missing(texts).to_numpy(zero_copy_only=False)
        if given.any() and all(is_number(text.as_py()) for text in texts.filter(given)):
            for column, own in zip(columns, cleaned, strict=True):
                # Refuses a column whose commas or points are ambiguous.
                self._numbers(column, self.texts[column].filter(pc.invert(is_missing(own))))
            names, found, doubt = spelling.as_numbers(texts.filter(given).to_pylist())
            codes = np.full(len(texts), len(names))
            codes[given], names = found, names + [""] * (not given.all())
        else:
            names, codes, doubt = spelling.as_words(texts)
            words = given & ~_is_number(texts).to_numpy(zero_copy_only=False)
            if 0 < 2 * words.sum() < given.sum():
                word = texts[words.argmax()].as_py()[:60]
                doubt = f"it was read as text, since it holds {word!r}. {doubt or ''}".strip()
            if len(gaps := pc.unique(texts.filter(~given)).sort().to_pylist()) > 1:
                doubt = doubt or f"{gaps[0]!r} and {gaps[1]!r} were read as different categories."
        where = self._where(columns[0])
        limits.whole(f"{where}: the number of distinct values", len(names), 1, limits.CELLS)
        return Categories(names, codes, self.doubts + ((f"{where}: {doubt}",) if doubt else ()))

    def values(self, column: int) -> tuple[NDArray[Any], NDArray[np.int32], tuple[str, ...]]:
        """A column's distinct numbers or words, sorted; each row's place among them; any doubts."""
        pa.default_memory_pool().release_unused()  # numpy cannot use what Arrow has freed.
        coded = self.texts[column].dictionary_encode().combine_chunks()
        raw, where = pa.chunked_array([coded.dictionary]), self._where(column)
        limits.whole(f"{where}: the number of distinct values", len(raw), 1, 2 * limits.CELLS)
        own = Table(self.header, [self.columns[column]], [self.places[column]], [raw], 0, ())
        values, codes, doubts = replace(own, missing=self.missing)._distinct_values()
        limits.whole(f"{where}: the number of distinct values", len(values), 1, limits.CELLS)
        return values, codes.astype(np.int32)[coded.indices.to_numpy()], doubts

    def _distinct_values(self) -> tuple[NDArray[Any], Ints, tuple[str, ...]]:
        raw, given = self.texts[0], np.ones(len(self.texts[0]), dtype=np.bool_)
        if (plain := _floats(raw)) is None or not np.isfinite(plain).all():
            texts = self._cleaned(0, raw, keep=True)
            given = ~is_missing(texts).to_numpy(zero_copy_only=False)
            words = given & ~_is_number(texts).to_numpy(zero_copy_only=False)
            if words.any() or not given.any():
                names, codes, doubts = self.categories(0)
                return np.array(names, dtype=object), codes, doubts
        numbers = np.full(len(raw), np.nan)
        numbers[given], doubts = replace(self, texts=[raw.filter(given)]).points(0)
        exact: NDArray[Any] = numbers + 0.0
        if doubts:
            with suppress(pa.ArrowInvalid):
                exact, doubts = pc.utf8_trim_whitespace(raw).cast(pa.int64()).to_numpy(), ()
        elif (numbers == numbers.round()).all():
            exact = numbers.astype(np.int64)
        return *np.unique(exact, return_inverse=True), doubts

    def counts(self, column: int) -> Floats:
        """One column as whole numbers from 0."""
        raw = self.texts[column]
        values = self._numbers(column, raw)
        faulty = (values < 0) | (values != values.round()) | (values > limits.TABLE_ROWS)
        problem = f"is not a count: --weight takes whole numbers from 0 to {limits.TABLE_ROWS:,}"
        self._refuse(column, raw, pa.array(faulty), problem)
        return values

    def points(self, column: int) -> tuple[Floats, tuple[str, ...]]:
        """One column as points on a line, and any doubts."""
        values = self._numbers(column, self.texts[column])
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
            values.append(spelling.label(text))
            if values[-1] not in (-1, 0, 1):
                problem = "is not a label: use 0/1, ±1, yes/no or true/false"
                raise self._fault(column, spelt[row], problem)
            if {-1, 0} <= {*values}:
                raise self._fault(column, spelt[row], "is a third label, among -1, 0 and 1")
        limits.whole(f"{self.header.path}: the spellings of labels", len(spelt), 1, 99)
        return pc.is_in(raw, spelt.filter([value == 1 for value in values])).to_numpy()

    def _numbers(self, column: int, raw: pa.ChunkedArray) -> Floats:
        """Some of a column's values, with a decimal point or a decimal comma throughout."""
        texts, semicolons, commas = raw, self.header.semicolons, 0
        if (values := _floats(raw)) is None:
            texts = pc.replace_substring(pc.utf8_trim(raw, ' \t"\u00a0'), "−", "-")
            marks = [pc.match_substring(texts, mark) for mark in ",."]
            commas, points = (pc.sum(marked).as_py() for marked in marks)
            problem = "has another decimal mark than other rows, or groups digits"
            self._refuse(column, raw, marks[points < commas], problem)
            if (values := _floats(pc.replace_substring(texts, ",", "."))) is None:
                row = pc.index(_is_number(texts), False).as_py()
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

    def _cleaned(self, column: int, raw: pa.ChunkedArray, keep: bool = False) -> pa.Array:
        """Some of a column's values in one spelling each. `keep` heeds --missing category."""
        texts = pc.utf8_trim_whitespace(raw.combine_chunks())
        if pc.any(pc.match_substring_regex(texts, "[^ !#-~]")).as_py():
            texts = pa.array([spelling.normal(bare(text)) for text in texts.to_pylist()])
            problem = "runs over several lines: is a quotation mark not closed?"
            self._refuse(column, raw, pc.match_substring_regex(texts, "[\r\n]"), problem)
        folded, name = pc.utf8_lower(texts), key(self.columns[column])
        if not (keep and self.missing == "category"):
            missing = pc.is_in(folded, pa.array(MISSING))
            self._refuse(column, raw, missing, MISSING_ADVICE if keep else "is missing")
        self._refuse(column, raw, pc.equal(texts, "```"), "ends a Markdown block: remove it")
        if pc.any(pc.is_in(folded, pa.array([name, name.replace(" ", "_")]))).as_py():
            self.header.refuse_repeat()
        return texts

    def _where(self, column: int) -> str:
        return f"{self.header.name}, column {self.columns[column]!r}"

    def _refuse(self, column: int, raw: pa.ChunkedArray, faulty: pa.Array, problem: str) -> None:
        if (row := pc.index(faulty, True).as_py()) >= 0:
            raise self._fault(column, raw[row], problem)

    def _fault(self, column: int, raw: pa.Scalar, problem: str) -> InputError:
        """The error for a value, with the first line that holds it."""
        name, text = self.columns[column], bare(raw.as_py())
        line = self.header.line_of(self.places[column], raw.as_py())
        if text.casefold() in MISSING:
            # A point on a line, a label or a count cannot be a category.
            advice = problem if problem == MISSING_ADVICE else MISSING_ADVICE.partition(",")[0]
            return self.header.fault(line, f"the value is missing ({text!r}); {advice}", name)
        if key(text) == key(name) and not is_number(text):
            where = f"{self.header.path}, {self.header.unit} {line or '?'}"
            return InputError(f"{where} repeats the header")
        return self.header.fault(line, f"{text[:60]!r} {problem}", name)


def _is_number(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(texts, f"^(?i:{spelling.NUMBER})$")


def _floats(texts: pa.ChunkedArray) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        return by_chunk(lambda part: part.cast(pa.float64()), texts).to_numpy()
    return None


def is_missing(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    plain = pc.utf8_trim_whitespace(pc.utf8_trim(pc.utf8_trim_whitespace(texts), '"'))
    return pc.is_in(pc.ascii_lower(plain), pa.array(MISSING))

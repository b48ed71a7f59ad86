"""What separated values and workbooks share: people edit them, so not every cell is a value."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import pyarrow.compute as pc

from pacgym.arrays import Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column
from pacgym.tables.inference import all_match, matches
from pacgym.tables.reader import Reader
from pacgym.tables.spelling import NUMBER, bare, is_number, key

# Excel begins a file with it, so it stands before each header in files that were joined.
_BYTE_ORDER_MARK = "\ufeff"
_NON_VALUES = {
    r"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!|#NAME\?|Err:5\d\d": (
        "{!r} is a spreadsheet's error: mend the formula, or empty the cell to make it a missing "
        "value"
    ),
    "#UNCALCULATED!": "its formula has no stored result: open the workbook and save it",
    "```": "{!r} ends a Markdown block: remove it",
    "\x1a": "{!r} marks the end of a DOS file: remove it",
    r"\(\d+ row(s|\(s\))?( affected)?\)|\d+ rows? (selected\.|in set.*)|\[\d+ rows x \d+ col.*": (
        "{!r} is a database's count of the rows: remove it"
    ),
}


def non_value(text: str) -> str | None:
    """Why this is no value, if it is something that programs leave among a table's rows."""
    for pattern, problem in _NON_VALUES.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return problem.format(text)
    return None


class Grid(Reader):
    @abstractmethod
    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and the text of its cells. It is slow, and serves to locate faults."""

    def line_of(self, row: int) -> int:
        return next(islice(self.lines(), row, None), [0])[0]

    def column(self, name: str, rows: Ints) -> Column:
        column, header = super().column(name, rows), self.header
        label = header.labels[header.place(name)]
        pattern = "|".join([f'{_BYTE_ORDER_MARK}?"?{re.escape(label)}"?', *_NON_VALUES])
        words = column.words
        odd = words.filter(matches(words, pattern)).to_pylist()
        # Among numbers a repeated name leaves no word, but the names of other columns show it.
        if (odd or (is_number(label) and not all(header.numeric))) and self._repeat:
            raise InputError(
                f"{header.at(self._repeat)} repeats the header: remove it, or rename the column if "
                "it is a value, or give --no-header if the file has none"
            )
        for word in odd:
            if problem := non_value(word):
                raise column.fault(pc.index(column.values.plain, word).as_py(), problem)
        if not all_match(words, NUMBER) and pc.mean(matches(words[:1000], NUMBER)).as_py() > 0.5:
            word = words[pc.index(matches(words, NUMBER), False).as_py()].as_py()
            column.warn(f"it was not read as numbers, since it holds {word[:60]!r}.")
        return column

    @cached_property
    def _repeat(self) -> int | None:
        """The first line that repeats the header, as when files are joined."""
        names = self.header.names
        for line, cells in self.lines() if self.header.line else ():
            found = (key(bare(cell.removeprefix(_BYTE_ORDER_MARK))) for cell in cells or [""])
            if all(map(str.__eq__, found, names)):
                return line
        return None

"""Named columns of a CSV table, as people save them."""

import contextlib
import csv
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pacgym import limits
from pacgym.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_LABELS = {"no": 0, "false": 0, "n": 0, "f": 0, "yes": 1, "true": 1, "y": 1, "t": 1}


@dataclass(frozen=True)
class Table:
    """The distinct rows of some columns, with how often and where each first occurs."""

    path: Path
    columns: Sequence[str]
    separator: str
    counts: Counter[tuple[str, ...]]
    lines: dict[tuple[str, ...], int]

    def texts(self, column: int) -> list[str]:
        """One column of the distinct rows."""
        return [_normal(row[column]) for row in self.counts]

    def lookalikes(self, column: int) -> tuple[str, ...]:
        """A warning if two categories may be one, typed in two ways. Only the user can tell."""
        seen: dict[str, str] = {}
        for text in [] if self.is_numeric(column) else self.texts(column):
            if (other := seen.setdefault(_key(text).rstrip("."), text)) != text:
                where = f"{self.path.name}, column {self.columns[column]!r}"
                return (f"{where}: {other!r} and {text!r} were read as different categories.",)
        return ()

    def is_numeric(self, column: int) -> bool:
        return all(_NUMBER.fullmatch(_plain(text)) for text in self.texts(column))

    def numbers(self, column: int) -> list[float]:
        """One column as numbers, with a decimal point or a decimal comma throughout."""
        texts = [_plain(text) for text in self.texts(column)]
        for row, text in enumerate(texts):
            if not _NUMBER.fullmatch(text) or math.isinf(float(text.replace(",", "."))):
                raise self._fault(row, column, "is not a plain finite number")
        commas = [row for row, text in enumerate(texts) if "," in text]
        points = [row for row, text in enumerate(texts) if "." in text]
        if commas and points:
            rarer = min(commas, points, key=len)[0]
            raise self._fault(rarer, column, "has another decimal mark than other rows")
        doubtful = commas or (points if self.separator == ";" else [])
        if doubtful and all(_MAYBE_GROUPED.fullmatch(texts[row]) for row in doubtful):
            raise self._fault(
                doubtful[0], column, "may be a decimal or thousands: save it without grouping"
            )
        return [float(text.replace(",", ".")) for text in texts]

    def labels(self, column: int) -> list[int]:
        """One column as 0 or 1, from 0/1, ±1, yes/no or true/false."""
        labels, lows = [], set()
        for row, text in enumerate(self.texts(column)):
            text = _plain(text).casefold()
            value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _LABELS.get(text)
            if value not in (-1, 0, 1):
                raise self._fault(row, column, "is not a label: use 0/1, ±1, yes/no or true/false")
            lows |= {value} - {1}
            if len(lows) > 1:
                raise self._fault(row, column, "is a third label, among -1, 0 and 1")
            labels.append(int(value == 1))
        return labels

    def _fault(self, row: int, column: int, problem: str) -> InputError:
        values = list(self.counts)[row]
        return InputError(
            f"{self.path}, line {self.lines[values]}, column {self.columns[column]!r}: "
            f"{values[column]!r} {problem}"
        )


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Table:
    """Read the rows under the first line that names every one of `columns`."""
    with _opened(path, encoding) as file:
        return _read(file, path, columns)


def read_pairs(path: Path, encoding: str) -> list[tuple[int, int]]:
    """Two whole numbers on each line, with no header. A # starts a comment."""
    pairs = []
    with _opened(path, encoding) as file:
        for number, line in enumerate(file, 1):
            words = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
            if not words:
                continue
            if len(words) != 2 or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
                raise InputError(
                    f"{path}, line {number}: {line.strip()[:40]!r} is not two vertex numbers; "
                    "for a table with a header, name its columns with --x and --y"
                )
            pairs.append((int(words[0]), int(words[1])))
            limits.whole(f"{path}: the number of edges", len(pairs), 1, limits.CELLS)
    if not pairs:
        raise InputError(f"{path} has no edges")
    return pairs


@contextlib.contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > limits.TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {limits.TABLE_BYTES:,} bytes")
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text: name its encoding with --encoding"
        ) from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _normal(text: str) -> str:
    """One spelling for accents and full-width letters. Full NFKC would also turn 10² into 102."""
    widths = (unicodedata.normalize("NFKC", c) if "\uff01" <= c <= "\uff5e" else c for c in text)
    return text if text.isascii() else unicodedata.normalize("NFC", "".join(widths))


def _plain(text: str) -> str:
    return text.replace("−", "-")


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def _rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _header(head: list[str], path: Path, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line, separator and names."""
    widest: list[str] = []
    for number, line in enumerate(head, 1):
        for separator in _SEPARATORS:
            try:
                names = [_key(name) for name in next(_rows(iter([line]), separator))]
            except csv.Error:
                continue
            if all(_key(column) in names for column in columns):
                return number, separator, names
            if sum(map(bool, names)) > sum(map(bool, widest)):
                widest = names
    seen = ", ".join(repr(name[:30]) for name in widest[:20]) or "nothing"
    raise InputError(
        f"{path}: none of the first {_HEADER_WITHIN} lines names "
        f"{' and '.join(map(repr, columns))}; the widest holds {seen}"
    )


def _read(file: TextIO, path: Path, columns: Sequence[str]) -> Table:
    head = list(itertools.islice(file, _HEADER_WITHIN))
    start, separator, names = _header(head, path, columns)
    for column in columns:
        if names.count(_key(column)) > 1:
            raise InputError(f"{path}, line {start}: two columns are named {column!r}")
    places = [names.index(_key(column)) for column in columns]
    width = max(place for place, name in enumerate(names) if name) + 1
    table = Table(path, columns, separator, Counter(), {})
    reader = csv.reader(
        itertools.chain(head[start:], file), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            fields = [field.strip() for field in row]
            if not any(fields):
                continue
            line = start + reader.line_num
            if len(fields) < width or any(fields[len(names) :]):
                raise InputError(
                    f"{path}, line {line}: {len(fields)} fields, but the header has {width}"
                )
            values = tuple(fields[place] for place in places)
            if values not in table.lines:
                _check_values(
                    values, columns, f"{path}, line {line}", [*map(_key, fields)] == names
                )
                table.lines[values] = line
                if len(table.lines) > 2 * limits.CELLS:
                    raise InputError(f"{path} has more than {limits.CELLS:,} distinct values")
            table.counts[values] += 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from None
    if not table.counts:
        raise InputError(f"{path} has no rows under its header")
    return table


def _check_values(values: Sequence[str], columns: Sequence[str], where: str, header: bool) -> None:
    if header:
        raise InputError(f"{where} repeats the header")
    for value, column in zip(values, columns, strict=True):
        if value.casefold() in _MISSING:
            raise InputError(
                f"{where}, column {column!r}: the value is missing ({value!r}); "
                "fill it in or remove the row"
            )

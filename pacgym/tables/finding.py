"""Where the header of separated values is, and what separates them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from statistics import mode

from pacgym.errors import InputError
from pacgym.tables.header import SEPARATORS, Header, is_blank, listed
from pacgym.tables.source import Text
from pacgym.tables.spelling import MISSING, bare, is_number, key

WITHIN = 100
_ADVICE = "If the file has no header, give --no-header, which names the columns 1, 2, …"


def find_header(text: Text, columns: Sequence[str], no_header: bool) -> tuple[Header, list[str]]:
    """The row that names every one of `columns`, and any doubts."""
    head = list(islice(text.lines(), WITHIN + 1))
    if not head:
        raise InputError(f"{text.path} is empty")
    separators = SEPARATORS if text.sheet is None else ","
    if no_header or not columns:
        header, doubts = _by_form(text, head, separators, no_header)
    else:
        header, doubts = _by_names(text, head, separators, columns), []
    header.places(columns)
    below = ((n, row) for n, row in _rows(head[header.last_line :]) if not is_blank("".join(row)))
    line, row = next(below, (0, list[str]()))
    first, names = _split(row, header.separator), header.labels
    if header.width > 1 and _is_rule(first):
        raise header.fault(header.last_line + line, "it is a rule under the header: remove it")
    fits = not any(names[len(first) :]) and not any(first[len(names) :])
    return replace(header, fields=len(first if fits else names)), doubts


def _is_rule(row: list[str]) -> bool:
    """As Markdown and the shells of databases draw it. Lone dashes are a way to write "none"."""
    return any("---" in cell for cell in row) and not "".join(row).strip(":-")


def _by_names(text: Text, head: list[str], separators: str, columns: Sequence[str]) -> Header:
    wanted, asked = {*map(key, columns)}, " and ".join(map(repr, columns))
    path, rows = text.path, dict(_rows(head))

    word = re.escape(min(wanted).replace('"', " ").partition(" ")[0])

    def readings(rows: dict[int, list[str]]) -> Iterator[Header]:
        """Only rows that hold a word of a name are split, since that is slow in a wide table."""
        for (line, row), separator in product(rows.items(), separators):
            if line <= WITHIN and re.search(rf"(?<![a-z]){word}(?![a-z])", "".join(row).casefold()):
                yield Header(text, line, line + len(row) - 1, separator, _split(row, separator))

    # The second try is for a header that a stray quotation mark in a title has taken in.
    for tried in (rows, {n: [line] for n, line in enumerate(head, 1) if '"' not in line}):
        if naming := [each for each in readings(tried) if wanted <= {*each.names}]:
            break
    else:
        raise _not_found(text, head, separators, columns)
    if naming[0].width == 1 and naming[0].names[0]:  # A title may be the column's name alone.
        naming = [each for each in naming if each.width > 1] or naming
    header, names = naming[0], naming[0].names
    _refuse_data(header, wanted, head)
    header.places(columns)
    for other in naming:
        rival = other.line > header.line and other.names != names
        if rival and not any(map(is_number, other.names)):
            raise InputError(
                f"{path}: lines {header.line} and {other.line} both name {asked}. Remove the lines "
                f"above the header or, if line {other.line} is data, rename the column"
            )
    return header


def _not_found(text: Text, head: list[str], separators: str, columns: Sequence[str]) -> InputError:
    """It quotes only a line that can be a header, since any other may be private."""
    names = list[str]()
    with suppress(InputError):
        names = _by_form(text, head, separators, no_header=False)[0].names
    absent = " or ".join(repr(name) for name in columns if key(name) not in names)
    held = f": its header holds {listed(names)}" if names else f" in its first {WITHIN} lines"
    advice = "" if {*names} & {*map(key, columns)} else f". {_ADVICE}"
    return InputError(f"{text.path} has no column {absent}{held}{advice}")


def _by_form(
    text: Text, head: list[str], separators: str, no_header: bool
) -> tuple[Header, list[str]]:
    """With no name to look for, the table starts at the first row that is as wide as most."""
    rows = {line: row for line, row in _rows(head) if not is_blank("".join(row))}
    if not rows:
        raise InputError(f"{text.path} has no rows among its first {WITHIN} lines")

    def evenness(separator: str) -> tuple[bool, int, bool]:
        """Commas may be decimal marks, so they lose a tie, unless nothing splits the rows."""
        widths = [len(_split(row, separator)) for row in rows.values()]
        usual = mode(widths[::-1])
        splits = usual > 1 and usual - 1 <= max(widths[:-1], default=usual)
        return splits, widths.count(usual), (separator != ",") == splits

    separator = max(separators, key=evenness)
    split = {line: _split(row, separator) for line, row in rows.items()}
    line, name = min(split), text.path.name
    if no_header:
        labels = [str(n + 1) for n in range(len(split[line]))]
        header = Header(text, 0, line - 1 if len(labels) > 1 else 0, separator, labels)
        if _named([*split.values()]):
            raise header.fault(line, "it is a header: remove it, or leave out --no-header")
        return header, []
    reach = {
        n: max((i for i, cell in enumerate(row) if cell), default=0) for n, row in split.items()
    }
    usual = mode(reversed(reach.values()))
    line = next(n for n in split if reach[n] >= usual)
    header = Header(text, line, line + len(rows[line]) - 1, separator, split[line])
    _refuse_data(header, set(), head)
    note = f"{name}: line {line} is the header, and those above it were skipped."
    return header, [note] * (line > min(split))


def _named(rows: list[list[str]]) -> bool:
    """Whether the top row is all words, and some column has nothing but numbers below."""
    words = all(not is_number(top) and top.casefold() not in MISSING[1:] for top in rows[0])
    columns = zip(*rows, strict=False)
    return (
        words
        and len(rows) > 2
        and any(top and all(map(is_number, below)) for top, *below in columns)
    )


def _refuse_data(header: Header, wanted: set[str], head: list[str]) -> None:
    """In a file with no header, a column's number finds the first row that holds that number."""
    names, above = header.names, head[: header.line - 1]
    numbers, form = [*filter(is_number, names)], [*map(is_number, names)]
    alike = form in ([*map(is_number, _split([line], header.separator))] for line in above)
    years = all(re.fullmatch(r"(1[89]|20)\d\d", number) for number in numbers)
    counted = numbers == [*map(str, range(len(numbers)))]  # As pandas does, from 0.
    usual = (years or counted) and (len(numbers) > 1 or not any(form[: header.width - 1]))
    if numbers and alike and not (usual and is_blank(above[-1])):
        what = " and ".join(map(repr, sorted(wanted))) or "each name"
        problem = f"{what} seems to be a value: a line above has the same form"
        raise header.fault(header.line, f"{problem}. {_ADVICE}; otherwise remove the lines above")
    below = [_split(row, header.separator) for _, row in _rows(head[header.last_line :])]
    if wanted:
        doubtful = not usual and any(str(n + 1) in wanted for n in range(len(names)))
    elif usual:
        columns = zip(header.labels, *filter(any, below), strict=False)
        doubtful = header.width > 1 and all(top in rest for top, *rest in columns)
    else:
        doubtful = form in ([*map(is_number, row)] for row in below)
    if doubtful:
        problem = (
            f"the header looks like data. {_ADVICE}; otherwise give the columns words as names"
        )
        raise header.fault(header.line, problem)


def _rows(head: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number, and its lines: a cell in quotes may hold line breaks."""
    start = 0
    while start < len(head):
        length = 1
        for separator in SEPARATORS if head[start].count('"') % 2 else "":
            # A strict reader tells a stray mark from a cell's, but allows no space after either.
            rest = (re.sub('" +', '"', line) for line in head[start:])
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                next(reader)
                length = max(length, reader.line_num)
        yield start + 1, head[start : start + length]
        start += length


def _split(row: list[str], separator: str) -> list[str]:
    with suppress(csv.Error):
        return [*map(bare, next(csv.reader(row, delimiter=separator, skipinitialspace=True), []))]
    return []

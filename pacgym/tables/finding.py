"""Which of a table's first rows is its header. Text offers them as each separator splits it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, groupby
from statistics import mode

from pacgym.errors import InputError
from pacgym.tables.header import Header, is_blank
from pacgym.tables.spelling import MISSING, key

WITHIN = 100
_ADVICE = "If the file has no header, give --no-header, which names the columns 1, 2, …"


def find_header(
    path: str,
    top: Iterable[Header],
    columns: Sequence[str],
    no_header: bool,
    unquoted: Iterable[Header] = (),
) -> Header:
    """The row of `top` that names all of `columns`.

    A stray quotation mark in a title may take in the header, which is then found in `unquoted`.
    """
    rows = [row for row in top if not is_blank(row.labels)]
    if not rows:
        raise InputError(f"{path} is empty, or has no rows among its first {WITHIN} lines")
    if no_header:
        header = _numbered(_evenest(rows))
    elif not columns:
        header = _by_form(_evenest(rows))
    elif found := _by_names(rows, columns) or _by_names([*unquoted], columns):
        header = found
    else:
        raise _not_found(rows, columns)
    for column in columns:
        header.place(column)

    labels, first = header.labels, next(iter(_below(header, rows)), header)
    # As Markdown and the shells of databases draw it. Single dashes are a way to write "none".
    if re.fullmatch("[+: -]*---[+: -]*", " ".join(first.labels)):
        raise InputError(f"{header.at(first.line)}: it is a rule under the header: remove it")
    fits = not any(labels[len(first.labels) :] + first.labels[len(labels) :])
    header.fields = len(first.labels if fits else labels)
    return header


def _below(header: Header, rows: list[Header]) -> list[Header]:
    return [row for row in rows if row.separator == header.separator and row.line > header.line]


def _by_names(rows: list[Header], columns: Sequence[str]) -> Header | None:
    wanted = {*map(key, columns)}
    naming = sorted((row for row in rows if wanted <= {*row.names}), key=lambda row: row.line)
    if not naming:
        return None
    if naming[0].width == 1 and naming[0].labels[0]:  # A title may be the column's name alone.
        naming = [row for row in naming if row.width > 1] or naming
    header = naming[0]
    _refuse_data(header, rows, wanted)
    for other in naming:
        if other.line > header.line and other.names != header.names and not any(other.numeric):
            raise InputError(
                f"{header.path}: lines {header.line} and {other.line} both name "
                f"{' and '.join(map(repr, columns))}. Remove the lines above the header or, if "
                f"line {other.line} is data, rename the column"
            )
    return header


def _not_found(rows: list[Header], columns: Sequence[str]) -> InputError:
    """It quotes only a line that can be a header, since any other may be private."""
    names, held = list[str](), f" in its first {WITHIN} lines"
    with suppress(InputError):
        header = _by_form(_evenest(rows))
        names, held = header.names, f": its header holds {header.listing}"
    absent = [repr(name) for name in columns if key(name) not in names]
    advice = f". {_ADVICE}" * (len(absent) == len(columns))
    return InputError(f"{rows[0].path} has no column {' or '.join(absent)}{held}{advice}")


def _evenest(rows: list[Header]) -> list[Header]:
    """The rows, by the separator that splits most of them alike."""

    def evenness(split: list[Header]) -> tuple[bool, int, bool]:
        """Commas may be decimal marks, so they lose a tie, unless nothing splits the rows."""
        widths = [len(row.labels) for row in split]
        usual = mode(widths[::-1])
        splits = 0 < usual - 1 <= max(widths[:-1], default=usual)
        return splits, widths.count(usual), (split[0].separator != ",") == splits

    return max(([*split] for _, split in groupby(rows, lambda row: row.separator)), key=evenness)


def _numbered(rows: list[Header]) -> Header:
    """A header above the first row, unless that is all words and a column has numbers below."""
    first, *below = rows
    words = not any(first.numeric) and {*first.names}.isdisjoint(MISSING[1:])
    columns = zip(first.labels, *(row.numeric for row in below), strict=False)
    if words and len(below) > 1 and any(map(all, columns)):
        raise InputError(
            f"{first.at(first.line)}: it is a header: remove it, or leave out --no-header"
        )
    # Empty lines above a single column are missing values.
    skipped = first.line - 1 if len(first.labels) > 1 else 0
    return Header(first.path, numbers_for(first.labels), first.separator, 0, skipped)


def numbers_for(labels: list[str]) -> list[str]:
    """The names that --no-header gives."""
    return [str(n + 1) for n in range(len(labels))]


def _by_form(rows: list[Header]) -> Header:
    """With no name to look for, the table starts at the first row that reaches as far as most."""
    reach = [max(n for n, label in enumerate(row.labels) if label) for row in rows]
    usual = mode(reach[::-1])
    header = next(row for row, own in zip(rows, reach, strict=True) if own >= usual)
    _refuse_data(header, rows, set())
    if header is not rows[0]:
        header.warnings.append(
            f"{header.file}: line {header.line} is the header, and those above it were skipped."
        )
    return header


def _refuse_data(header: Header, rows: list[Header], wanted: set[str]) -> None:
    """In a file with no header, a column's number finds the first row that holds that number."""
    form, below = header.numeric, _below(header, rows)
    above = [row for row in rows if row.separator == header.separator and row.line < header.line]
    numbers = [*compress(header.labels, form)]
    years = all(re.fullmatch(r"(1[89]|20)\d\d", number) for number in numbers)
    counted = numbers == [*map(str, range(len(numbers)))]  # As pandas does, from 0.
    usual = (years or counted) and (len(numbers) > 1 or not any(form[: header.width - 1]))
    alike = numbers and form in (row.numeric for row in above)
    if alike and not (usual and above[-1].last_line + 1 < header.line):
        what = " and ".join(map(repr, sorted(wanted))) or "each name"
        raise InputError(
            f"{header.at(header.line)}: {what} seems to be a value: a line above has the same "
            f"form. {_ADVICE}; otherwise remove the lines above"
        )
    if wanted:
        doubtful = not (usual or wanted.isdisjoint(numbers_for(header.labels)))
    elif usual:
        columns = zip(header.labels, *(row.labels for row in below), strict=False)
        doubtful = header.width > 1 and all(top in rest for top, *rest in columns)
    else:
        # Distinct numbers name the columns of a table that has only 0 and 1 below them.
        names, binary = {*header.labels}, all({*row.labels} <= {"0", "1"} for row in below)
        naming = binary and len(names) == header.width and len(names - {"0", "1"}) > 1
        doubtful = not naming and form in (row.numeric for row in below)
    if doubtful:
        raise InputError(
            f"{header.at(header.line)}: the header looks like data. {_ADVICE}; otherwise give "
            "the columns words as names"
        )

"""The type of a column of text: numbers, true and false, or else text."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from pacgym.tables.spelling import MISSING, NUMBER
from pacgym.values import instants

_MAYBE_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?i:{pattern})$")


def all_match(texts: pa.Array, pattern: str) -> bool:
    """Of those that are not missing. The first few nearly always settle that they do not."""
    return all(
        pc.all(matches(part, pattern), min_count=0).as_py() for part in (texts[:1000], texts)
    )


def trimmed(texts: pa.Array) -> pa.Array:
    """Without the spaces around each, or the quotes that those spaces hid from the parser."""
    if pc.any(pc.starts_with(texts, " ")).as_py():
        texts = pc.replace_substring_regex(texts, r'^\s+"(.*)"\s*$', r"\1")
    return pc.utf8_trim_whitespace(texts)


def inferred(texts: pa.Array, semicolons: bool, keep_words: bool) -> pa.Array:
    """With `keep_words`, NA and the like are words among other words."""
    if (numbers := _numbers(texts, semicolons)) is not None:
        return numbers
    texts = trimmed(texts)
    given = pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING)), None, texts)
    words = pc.if_else(pc.equal(texts, ""), None, texts) if keep_words else given
    if given.null_count == len(given):
        return words.cast(pa.float64()) if words.null_count == len(words) else words
    if all_match(given, "true|false"):
        return pc.equal(pc.ascii_lower(given), "true")
    if (numbers := _numbers(given, semicolons)) is not None:
        return numbers
    return given if all_match(given, NUMBER) or instants(given) is not None else words


def _numbers(texts: pa.Array, semicolons: bool) -> pa.Array | None:
    """None if they are no numbers, may be read in two ways, or are codes."""
    numbers = None if semicolons else cast(texts)
    if numbers is None and all_match(texts, f"{NUMBER}|[+-]?inf(inity)?"):
        if pc.any(ambiguous(texts, semicolons)[0]).as_py():
            return None
        numbers = cast(texts := with_points(texts))
    if numbers is None or has_codes(texts):
        return None
    if numbers.type != "double":
        return numbers
    # As floats, codes such as 12E3 and identifiers that are written out past 2⁵³ could merge.
    whole = texts.filter(pc.equal(pc.floor(numbers), numbers))
    odd = whole.filter(
        matches(whole, r"(?-i:\d+E\d+)|\d+e\d{3,9}|[+-]?\d{16,}(\.\d*)?")
    ).to_pylist()
    merge = any("E" in each or Decimal(each) != float(each) for each in odd)
    return None if merge else plain_floats(numbers)


def has_codes(texts: pa.Array) -> bool:
    """Whether any is like 007, 0E12 or 0x1F. Comparing is much faster than matching."""
    zeros = texts.filter(pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "0y")))
    return not all_match(zeros, r"0e(0|[+-]\d+)")


def cast(texts: pa.Array) -> pa.Array | None:
    """In the first type that holds them all."""
    unsigned = pc.ascii_ltrim(texts, "+")
    for kind in (pa.int64(), pa.uint64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            unsigned[:1000].cast(kind)  # A cast that fails is slow.
            return unsigned.cast(kind)
    return None


def with_points(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring(texts, "−", "-"), ",", ".")


def ambiguous(texts: pa.Array, semicolons: bool) -> tuple[pa.Array, str]:
    """Which of these numbers can be read in two ways, and why."""
    marks = [pc.match_substring(texts, mark) for mark in ",."]
    commas, points = (marked.true_count for marked in marks)
    marked, everywhere = marks[not commas], commas == len(texts) - texts.null_count
    # Semicolons go with decimal commas: there a point may group, but a comma in every row not.
    doubtful = (semicolons or commas) and not ((semicolons and everywhere) or (commas and points))
    if doubtful and all_match(texts.filter(marked), _MAYBE_GROUPED):
        return marked, "may be a decimal or thousands: save it ungrouped, or with four decimals"
    return marks[points < commas], "has another decimal mark than other rows, or groups digits"


def plain_floats(data: pa.Array) -> pa.Array:
    """NaN is missing, and -0 is 0."""
    if not pa.types.is_floating(data.type):
        return data
    numbers = data.to_numpy(zero_copy_only=False)
    return pa.array(numbers + numbers.dtype.type(0), from_pandas=True)

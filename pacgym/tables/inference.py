"""The type of a column of separated values: numbers, true and false, or else text."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from pacgym.tables.column import Column, all_match, matches, plain_floats
from pacgym.tables.spelling import MISSING, NUMBER, bare
from pacgym.values import OBJECT_NAN, instants

_MAYBE_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_INTEGER = r"[+-]?\d+"


class BadValueError(Exception):
    """Its arguments are the place of the value, and the problem."""


def refuse(faulty: pa.Array, problem: str) -> None:
    if (place := pc.index(faulty, True).as_py()) >= 0:
        raise BadValueError(place, problem)


def trimmed(texts: pa.Array) -> pa.Array:
    """Without the spaces around each, or the quotes that those spaces hid from the parser."""
    plain = pc.utf8_trim_whitespace(texts)
    hidden = pc.and_(pc.starts_with(plain, '"'), pc.not_equal(plain, texts))
    if not pc.any(hidden).as_py():
        return plain
    bared = pa.array([*map(bare, plain.filter(hidden).to_pylist())], plain.type)
    return pc.replace_with_mask(plain, hidden, bared)


def is_missing(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(texts), pa.array(MISSING))


def inferred(raw: pa.Array, semicolons: bool, keep_words: bool, strict: bool) -> Column:
    """With `keep_words`, NA and the like are words among other words.

    Numbers that can be read in two ways are refused if `strict`, and are otherwise text.
    """
    coded = raw if isinstance(raw, pa.DictionaryArray) else None
    texts = raw if coded is None else coded.dictionary
    try:
        found = _typed(texts, semicolons, keep_words, strict)
    except BadValueError as error:
        place, problem = error.args
        row = place if coded is None else pc.index(coded.indices, place).as_py()
        raise BadValueError(row, problem) from None
    dtype = OBJECT_NAN if pa.types.is_boolean(found.type) and found.null_count else ""
    if coded is None:
        return Column(found, dtype)
    own = found.dictionary_encode()
    index = coded.indices if len(own.dictionary) == len(own) else own.indices.take(coded.indices)
    return Column(pa.DictionaryArray.from_arrays(index, own.dictionary, safe=False), dtype)


def _typed(texts: pa.Array, semicolons: bool, keep_words: bool, strict: bool) -> pa.Array:
    if not (semicolons or _has_codes(texts)) and (numbers := _cast(texts)) is not None:
        return numbers
    texts = trimmed(texts)
    given = pc.if_else(is_missing(texts), None, texts)
    words = pc.if_else(pc.equal(texts, ""), None, texts) if keep_words else given
    if given.null_count == len(given):
        return words.cast(pa.float64()) if words.null_count == len(words) else words
    if all_match(given, "true|false"):
        return pc.equal(pc.ascii_lower(given), "true")
    if not all_match(given, f"{NUMBER}|[+-]?inf(inity)?"):
        return words if not keep_words or instants(given) is None else given
    if not _has_codes(given):
        try:
            if (numbers := _cast(_with_points(given, semicolons))) is not None:
                return numbers
        except BadValueError:
            if strict:
                raise
    return given


def as_numbers(texts: pa.Array, semicolons: bool) -> pa.Array:
    """Text where nothing but numbers will do, so leading zeros make no code of it."""
    texts = trimmed(texts)
    refuse(pc.invert(matches(texts, NUMBER)), "is not a plain number")
    plain = _with_points(texts, semicolons)
    return plain.cast(pa.float64()) if (numbers := _cast(plain)) is None else numbers


def _has_codes(texts: pa.Array) -> bool:
    """Whether any begins with 00 to 09, or with 0x, which Arrow would read as hexadecimal."""
    ranges = ("00", "0:"), ("0X", "0Y"), ("0x", "0y")
    zeros = texts.filter(pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "0y")))
    inside = (pc.and_(pc.greater_equal(zeros, low), pc.less(zeros, high)) for low, high in ranges)
    return any(pc.any(each).as_py() for each in inside)


def _cast(texts: pa.Array) -> pa.Array | None:
    """None if they are no numbers, or if one is written out past 2⁵³ and would lose digits."""
    with suppress(pa.ArrowInvalid):
        texts[:1000].cast(pa.int64())  # A cast that fails is slow.
        return texts.cast(pa.int64())
    whole = all_match(texts, _INTEGER)
    texts = pc.ascii_ltrim(texts, "+") if whole else texts
    for kind in (pa.int64(), pa.uint64()) if whole else (pa.float64(),):
        with suppress(pa.ArrowInvalid):
            texts[:1000].cast(kind)
            numbers = texts.cast(kind)
            return numbers if whole else _exact(numbers, texts)
    return None


def _exact(floats: pa.Array, texts: pa.Array) -> pa.Array | None:
    """NaN is one more spelling of a missing value, so beside it the others decide the type."""
    large = texts.filter(pc.greater_equal(pc.abs(floats), 2.0**53))
    long = large.filter(matches(large, r"[^e]*")).to_pylist()
    if pc.any(pc.is_nan(floats)).as_py() or any(Decimal(each) != float(each) for each in long):
        return None
    return plain_floats(floats)


def _with_points(texts: pa.Array, semicolons: bool) -> pa.Array:
    """Numbers with a decimal point or a decimal comma throughout."""
    marks = [pc.match_substring(texts, mark) for mark in ",."]
    commas, points = (pc.sum(marked).as_py() for marked in marks)
    refuse(marks[points < commas], "has another decimal mark than other rows, or groups digits")
    marked, everywhere = marks[not commas], commas == len(texts) - texts.null_count
    # Semicolons go with decimal commas: there a point may group, but a comma in every row not.
    doubtful = (semicolons or commas) and not (semicolons and everywhere)
    if doubtful and all_match(texts.filter(marked), _MAYBE_GROUPED):
        refuse(marked, "may be a decimal or thousands: save it ungrouped, or with four decimals")
    return pc.replace_substring(pc.replace_substring(texts, "−", "-"), ",", ".")

"""When two spellings are one name, one number or one category."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal

NUMBER = r"[+−-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
EMPTY_TEXT = '""'
"""The name of the empty string, where a missing value has taken the name ""."""


SHORT_TIMES = {
    r"^((?:\d{4}-\d\d-\d\d |-?\d+ days \+?)?\d\d:\d\d:\d\d)(?:\.0+|(\.\d*[1-9])0+)(Z?)$": r"\1\2\3",
    r"^(\d{4}-\d\d-\d\d|-?\d+ days) \+?00:00:00$": r"\1",
}
"""Times and durations lose the zeros that end their seconds, and then a midnight."""
_LABELS = {"no": 0, "false": 0, "n": 0, "f": 0, "yes": 1, "true": 1, "y": 1, "t": 1}
_NUMBER = re.compile(NUMBER, re.IGNORECASE | re.ASCII)
_ODD_FORM = re.compile(r"[\s\uff01-\uff5e]")


def key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def bare(field: str) -> str:
    """Without the spaces around it, or the quotes that those spaces hid from the parser."""
    text = field.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def is_number(text: str) -> bool:
    return len(text) < 1000 and _NUMBER.fullmatch(text) is not None


def number(text: str) -> Decimal:
    """Exact, so that long identifiers stay apart."""
    return Decimal(text.replace("−", "-").replace(",", "."))


def label(text: str) -> float | None:
    """The number that a label stands for, as a number or a word such as yes or false."""
    return float(number(text)) if is_number(text) else _LABELS.get(text.casefold())


def normal(text: str) -> str:
    """One spelling for accents, spaces and wide letters. Full NFKC would turn 10² into 102."""
    if text.isascii():
        return text
    plain = _ODD_FORM.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", plain)


def shortest(text: str) -> str:
    """A number with no exponent, and no zeros that end its fraction."""
    whole, _, fraction = f"{number(text):f}".partition(".")
    return f"{whole}.{fraction}".rstrip("0").rstrip(".") if number(text) else "0"


def meaning(name: str) -> Decimal | str:
    """What the spellings of one category share, whichever program wrote them."""
    if is_number(name):
        return number(name)
    if name.lower() in ("true", "false"):
        return name.lower()
    with suppress(ValueError, OverflowError):
        if name[2:3] == ":":
            return time.fromisoformat(name).isoformat()
        if name[4:5] == "-":
            moment = datetime.fromisoformat(name)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    for long, short in SHORT_TIMES.items():
        name = re.sub(long, short, name)
    return normal(name)

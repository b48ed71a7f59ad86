"""When two spellings of a value are one category."""

import re
import unicodedata
from decimal import Decimal

import numpy as np

from pacgym.arrays import Ints

NUMBER = r"[+−-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?"
_NUMBER = re.compile(NUMBER, re.IGNORECASE | re.ASCII)


def is_number(text: str) -> bool:
    return len(text) < 1000 and _NUMBER.fullmatch(text) is not None


def number(text: str) -> Decimal:
    """Exact, so that long identifiers stay apart."""
    return Decimal(text.replace("−", "-").replace(",", "."))


def normal(text: str) -> str:
    """One spelling for accents and full-width letters. Full NFKC would also turn 10² into 102."""
    if text.isascii():
        return text
    widths = (unicodedata.normalize("NFKC", c) if "\uff01" <= c <= "\uff5e" else c for c in text)
    return unicodedata.normalize("NFC", "".join(widths))


def as_numbers(texts: list[str]) -> tuple[list[str], Ints, str | None]:
    """The sorted names, each text's place among them, and a doubt if there is one."""
    values = [*map(number, texts)]
    spelt: dict[Decimal, str] = {}
    doubt = None
    for value, text in sorted(zip(values, texts, strict=True)):
        if (other := spelt.setdefault(value, text)) != text:
            doubt = doubt or f"{other!r} and {text!r} were read as one number."
    place = {value: code for code, value in enumerate(spelt)}
    # Leading zeros are kept, as in a postcode.
    names = [text if text.isdigit() else _shortest(value) for value, text in spelt.items()]
    return names, np.array([place[value] for value in values]), doubt


def _shortest(value: Decimal) -> str:
    whole, _, fraction = f"{value:f}".partition(".")
    return f"{whole}.{fraction}".rstrip("0").rstrip(".") if value else "0"


def as_words(texts: list[str]) -> tuple[list[str], Ints, str | None]:
    """The same for text. Whether two lookalikes are one category, only the user can tell."""
    names = sorted(set(texts))
    place = {name: code for code, name in enumerate(names)}
    loose = [name.casefold().replace("_", "").replace(" ", "").rstrip(".") for name in names]
    doubt = None
    if len(last := dict(zip(loose, names, strict=True))) < len(names):
        one, other = next((a, last[b]) for a, b in zip(names, loose, strict=True) if last[b] != a)
        doubt = f"{one!r} and {other!r} were read as different categories."
    return names, np.array([place[text] for text in texts]), doubt

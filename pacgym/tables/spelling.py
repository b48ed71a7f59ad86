"""When two spellings are one name, one number or one category."""

import re
import unicodedata
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from pacgym.arrays import Ints

if TYPE_CHECKING:
    import pyarrow as pa

NUMBER = r"[+−-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null"]
MISSING_ADVICE = "--missing drop leaves out such rows, and --missing category keeps the value"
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


def as_words(texts: "pa.Array") -> tuple[list[str], Ints, str | None]:
    """The same for an Arrow array of text. Only the user can tell if lookalikes are one thing."""
    import pyarrow.compute as pc

    coded, doubt = texts.dictionary_encode(), None
    order = pc.sort_indices(coded.dictionary).to_numpy()
    names, place = coded.dictionary.take(order), np.empty(len(order), dtype=np.int64)
    place[order] = np.arange(len(order))
    loose = pc.replace_substring(pc.replace_substring(pc.utf8_lower(names), "_", ""), " ", "")
    # Up to the first repeat, each code is its own place.
    first = pc.utf8_rtrim(loose, ".").dictionary_encode().indices.to_numpy()
    if (repeats := np.flatnonzero(first != np.arange(len(first)))).size:
        one, other = names[first[repeats[0]]].as_py(), names[repeats[0]].as_py()
        doubt = f"{one!r} and {other!r} were read as different categories."
    return names.to_pylist(), place[coded.indices.to_numpy()], doubt

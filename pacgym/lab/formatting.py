"""How results are put into words, alike in the terminal and in reports.

A *template* is a format string whose fields are keys of a record, or `{}` for the whole record.
Beside Python's own formats it has those of `_FORMATS`, as in "{soundness[rate]:%}".
"""

import math
import re
import shlex
import string
from collections.abc import Callable

from pacgym.arrays import Json, Record

ERRORS = {"soundness": "the lie wins", "completeness": "the honest prover fails"}
_CONTROL = re.compile("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\u202a-\u202e\u2066-\u2069]")


class _Formatter(string.Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return "none" if value is None else format(value, format_spec)


def fill(template: str, record: Record) -> str:
    """It is empty if the record lacks one of its fields, as an older result may."""
    try:
        return _Formatter().vformat(template, [record], record)
    except KeyError:
        return ""


def sentences(record: Record, *templates: str) -> list[str]:
    """Those of these sentences for which the record has every figure."""
    known = _known(record)
    return [sentence for each in templates if (sentence := fill(each, known))]


def _known(record: Record) -> Json:
    return {
        name: _known(value) if isinstance(value, dict) else value
        for name, value in record.items()
        if value not in (None, "", [])
    }


def percent(value: float | None) -> str:
    return "none" if value is None else f"{100 * value:.4g}%"


def interval(rate: Record) -> str:
    return f"{100 * rate['low']:.4g}–{percent(rate['high'])}"


def chance(log10: float | None) -> str:
    """To three figures, however small. None stands for the logarithm of 0."""
    if log10 is None or log10 > -300:
        return "0" if log10 is None else f"{10.0**log10:.3g}"
    power = math.floor(log10 + 0.0003)
    return f"{10 ** (log10 - power):.3g}e{power}"


def tail_rate(measured: Record) -> str | None:
    """The estimate alone, if `--tail` gave one."""
    return chance(measured["tail"]["log10_rate"]) if _tail(measured) else None


def _tail(measured: Record) -> str:
    """What `--tail` found of one error, if a method applied."""
    match found := measured.get("tail") or {}:
        case {"method": "annealed"}:
            words = (
                "about {log10_rate:chance} (annealed; 99% lower limit {log10_low:chance}, and no "
                "upper limit)"
            )
        case {"method": "exact", "draws": 0}:
            words = "{log10_rate:chance} (exact; {note})"
        case {"method": "exact", "log10_rate": None}:
            words = "at most {log10_high:chance} (exact 99% limit)"
        case {"method": "exact"}:
            words = (
                "{log10_rate:chance} (exact; 99% interval {log10_low:chance} to "
                "{log10_high:chance})"
            )
        case _:
            return ""
    return fill(words, found)


def judged(result: Record) -> dict[str, Record]:
    """The errors that were measured, by name."""
    return {error: result[error] for error in ERRORS if result[error]}


def tails(result: Record) -> list[str]:
    return [
        f"By its tail, {ERRORS[error]} with chance {found}."
        for error, measured in judged(result).items()
        if (found := _tail(measured))
    ]


def reasons(result: Record) -> list[str]:
    return sentences(
        result,
        "Soundness is inconclusive. {soundness[reason]}",
        "Completeness is inconclusive. {completeness[reason]}",
    )


def prover_data(samples: int | None) -> str:
    """What the honest prover has."""
    return "the whole population" if samples is None else f"{samples:,}"


def sample_sizes(settings: Record) -> str:
    """A game whose honest prover draws no sample records 1 for it, which is not worth saying."""
    own = settings["prover_samples"]
    prover = "" if own == 1 else f", and the honest prover {prover_data(own)}"
    return f"verifier has {settings['samples']:,} samples{prover}"


def printable(text: str) -> str:
    """Names come from users' files, and a control character in one could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict(measured: Record) -> str:
    return measured["verdict"] + " (near miss)" * bool(measured.get("near_miss"))


_FORMATS: dict[str, Callable[..., str]] = {
    "%": percent,
    "interval": interval,
    "chance": chance,
    "estimate": lambda measured: _tail(measured) or fill("{rate:%} ({:interval})", measured),
    "verdict": verdict,
    "quoted": shlex.quote,
    "commas": ", ".join,
    "and": " and ".join,
}

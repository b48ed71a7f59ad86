"""How figures are put into words, alike in the terminal and in reports."""

import math
import re
import shlex

from pacgym.lab.storage.store import Record

ERRORS = {"soundness": "the lie wins", "completeness": "the honest prover fails"}
_CONTROL = re.compile("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\u202a-\u202e\u2066-\u2069]")


def percent(value: float | None) -> str:
    return "none" if value is None else f"{100 * value:.4g}%"


def interval(rate: Record) -> str:
    return f"{100 * rate['low']:.4g}–{100 * rate['high']:.4g}%"


def chance(log10: float | None) -> str:
    """To three figures, however small. None stands for the logarithm of 0."""
    if log10 is None or log10 > -300:
        return "0" if log10 is None else f"{10**log10:.3g}"
    power = math.floor(log10 + 0.0003)
    return f"{10 ** (log10 - power):.3g}e{power}"


def tail_rate(measured: Record) -> str | None:
    """The estimate alone, if `--tail` gave one."""
    return chance(measured["tail"]["log10_rate"]) if tail(measured) else None


def tail(measured: Record) -> str | None:
    """What `--tail` found of one error, if a method applied."""
    found = measured.get("tail")
    if not (found and found["method"]):
        return None
    rate, low, high = (chance(found[f"log10_{key}"]) for key in ("rate", "low", "high"))
    if found["method"] == "annealed":
        return f"about {rate} (annealed; 99% lower limit {low}, and no upper limit)"
    if found.get("draws") == 0:
        return f"{rate} (exact; {found['note']})"
    if found["log10_rate"] is None:
        return f"at most {high} (exact 99% limit)"
    return f"{rate} (exact; 99% interval {low} to {high})"


def tails(result: Record) -> list[str]:
    return [
        f"By its tail, {event} with chance {found}."
        for error, event in ERRORS.items()
        if (found := tail(result[error]))
    ]


def number(value: float | None) -> str:
    return "none" if value is None else f"{round(value):,}"


def held(samples: int | None) -> str:
    """What the honest prover has."""
    return "the whole population" if samples is None else f"{samples:,}"


def sample_sizes(settings: Record) -> str:
    """A game whose honest prover draws no sample records 1 for it, which is not worth saying."""
    own = settings["prover_samples"]
    prover = "" if own == 1 else f", and the honest prover {held(own)}"
    return f"verifier has {settings['samples']:,} samples{prover}"


def folder(result: Record) -> str:
    """As a word of a command."""
    return shlex.quote(str(result["folder"]))


def printable(text: str) -> str:
    """Names come from users' files, and a control character in one could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict(measured: Record) -> str:
    return str(measured["verdict"]) + " (near miss)" * bool(measured.get("near_miss"))


def reasons(result: Record) -> list[str]:
    """Why each error that is inconclusive is so. Results of release 0.1 do not say."""
    return [
        f"{error.title()} is inconclusive. {why}"
        for error in ERRORS
        if (why := result[error].get("reason"))
    ]

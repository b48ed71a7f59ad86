"""How figures are put into words, alike in the terminal and in reports."""

import math
import re

from pacgym.lab.storage.store import Record

_CONTROL = re.compile("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\u202a-\u202e\u2066-\u2069]")


def percent(value: float | None) -> str:
    return "none" if value is None else f"{100 * value:.4g}%"


def interval(low: float, high: float) -> str:
    return f"{100 * low:.4g}–{100 * high:.4g}%"


def chance(log10: float | None) -> str:
    """To three figures, however small. None stands for the logarithm of 0."""
    if log10 is None or log10 > -300:
        return "0" if log10 is None else f"{10**log10:.3g}"
    power = math.floor(log10 + 0.0003)
    return f"{10 ** (log10 - power):.3g}e{power}"


def tail_rate(measured: Record) -> str | None:
    """The estimate alone, if `--tail` gave one."""
    found = measured.get("tail")
    return chance(found["log10_rate"]) if found and found["method"] else None


def tail(measured: Record) -> str | None:
    """What `--tail` found of one error, if a method applied."""
    found = measured.get("tail")
    if not (found and found["method"]):
        return None
    rate, low, high = (chance(found[f"log10_{key}"]) for key in ("rate", "low", "high"))
    if found["method"] == "annealed":
        return f"about {rate} (annealed; 99% lower limit {low}, and no upper limit)"
    if not found["draws"]:
        return f"{rate} (exact; {found['note']})"
    if found["log10_rate"] is None:
        return f"at most {high} (exact 99% limit)"
    return f"{rate} (exact; 99% interval {low} to {high})"


def tails(result: Record) -> list[str]:
    said = {"soundness": "the lie wins", "completeness": "the honest prover fails"}
    found = {error: tail(result[error]) for error in said}
    return [f"By its tail, {said[error]} with chance {x}." for error, x in found.items() if x]


def number(value: int | None) -> str:
    return "none" if value is None else f"{value:,}"


def held(samples: int | None) -> str:
    """What the honest prover has."""
    return "the whole population" if samples is None else f"{samples:,}"


def sample_sizes(settings: Record) -> str:
    """A game whose honest prover draws no sample records 1 for it, which is not worth saying."""
    own = settings["prover_samples"]
    prover = "" if own == 1 else f", and the honest prover {held(own)}"
    return f"verifier has {settings['samples']:,} samples{prover}"


def heading(game: str, settings: Record) -> str:
    sized = "".join(f"{name} = {settings[name]:,}, " for name in "nd" if settings.get(name))
    return (
        f"{game}: {sized}ε = {settings['epsilon']:g}, "
        f"δ = {settings['delta']:g}, verifier {settings['verifier']}{_threats(settings)}"
    )


def _threats(settings: Record) -> str:
    attempts, own = settings.get("attempts", 1), settings.get("attacker_samples") or 0
    said = {
        f"{attempts:,} attempts with {settings.get('feedback')}s": attempts > 1,
        f"a cheat with {own:,} samples": own,
        "raw actions": settings.get("action") == "raw",
    }
    return "".join(f", {words}" for words, shown in said.items() if shown)


def parties(settings: Record, seed: int, calibrated: bool) -> list[str]:
    said = [f"The {sample_sizes(settings)}. Seed {seed}."]
    if settings["threshold"] is not None:
        how = "calibrated" if calibrated else "given"
        # In full, since a score may have an atom just beside it.
        said.append(f"The threshold is {how}, at {settings['threshold']}: measured, not proven.")
    return said


def landmarks(frontier: Record) -> list[tuple[str, str, str]]:
    """A frontier's figures: each one's name, its samples, and what kind of figure it is."""
    ends = [f"{word} at {frontier[end]:,}" for end, word in _ENDS.items() if frontier[end]]
    rows = (
        ("floor", "floor", frontier["floor_kind"]),
        ("breaking point", "breaking_point", "; ".join(["measured", *ends])),
        ("proven budget", "proven_budget", "proven"),
        ("learning alone", "learn_alone", "measured, with the raw sample"),
        ("learning alone", "learn_alone_proven", "proven"),
    )
    return [(name, number(frontier[key]), kind or "") for name, key, kind in rows]


_ENDS = {"low": "violated", "high": "held"}


def frontier(result: Record) -> list[str]:
    """What a frontier shows, in sentences."""
    point, errors = result["breaking_point"], " and ".join(result["limited_by"])
    if point is None and result.get("interrupted"):
        return [f"The search stopped after {len(result['points']):,} points, with no answer yet."]
    if point is None:
        cause = f" At the most samples tried, it is {errors} that fails." if errors else ""
        return [f"No number of samples was found at which both errors are within δ.{cause}"]
    said = [f"The breaking point is {'' if result['high'] else 'at least '}{point:,} samples."]
    said += [f"Just below it, it is {errors} that fails."] if errors else []
    if result["proven_budget"] and result["high"]:
        said.append(f"The proof asks for {result['proven_budget'] / point:,.1f} times as many.")
    if result["learn_alone"]:
        said.append(
            f"Learning alone from the raw sample takes {result['learn_alone'] / point:.3g} times "
            "the breaking point, on these populations. A shrunken estimate can take fewer."
        )
    if result["calibrated"] and result["high"]:
        said.append(
            f"The calibrated verifier has {result['high']:,} samples and a threshold of "
            f"{result['threshold']}. It is measured, not proven."
        )
    return said


def printable(text: str) -> str:
    """Names come from users' files, and a control character in one could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict(measured: Record) -> str:
    return str(measured["verdict"]) + " (near miss)" * bool(measured.get("near_miss"))


def reasons(result: Record) -> list[str]:
    """Why each error that is inconclusive is so. Results of release 0.1 do not say."""
    found = {error: result[error].get("reason") for error in ("soundness", "completeness")}
    return [f"{error.title()} is inconclusive. {why}" for error, why in found.items() if why]


def largest_harm(found: Record) -> str:
    return (
        f"The most harmful lie found that passes ({found['attack']}, on {found['population']}) is "
        f"accepted, with excess loss of at least {found['excess_loss']:.4g}, in "
        f"{percent(found['rate'])} of {found['trials']:,} trials "
        f"({interval(found['low'], found['high'])}). {found['lie']}"
    )


def files_with_rows(files: list[str]) -> list[str]:
    """A sentence, if there are any."""
    return [f"These files hold rows of your table: {', '.join(files)}"] if files else []

"""How figures are put into words, alike in the terminal and in reports."""

from collections.abc import Mapping
from typing import Any


def percent(value: float | None) -> str:
    return "none" if value is None else f"{100 * value:.4g}%"


def interval(low: float, high: float) -> str:
    return f"{100 * low:.4g}–{100 * high:.4g}%"


def number(value: int | None) -> str:
    return "none" if value is None else f"{value:,}"


def held(samples: int | None) -> str:
    """What the honest prover has."""
    return "the whole population" if samples is None else f"{samples:,}"


def heading(game: str, settings: Mapping[str, Any]) -> str:
    sized = "".join(f"{name} = {settings[name]:,}, " for name in "nd" if settings.get(name))
    return (
        f"{game}: {sized}ε = {settings['epsilon']:g}, "
        f"δ = {settings['delta']:g}, verifier {settings['verifier']}"
    )


def parties(settings: Mapping[str, Any], seed: int, calibrated: bool) -> list[str]:
    said = [
        f"The verifier has {settings['samples']:,} samples, and the honest prover "
        f"{held(settings['prover_samples'])}. Seed {seed}."
    ]
    if settings["threshold"] is not None:
        how = "calibrated" if calibrated else "given"
        said.append(
            f"The threshold is {how}, at U ≤ {settings['threshold']:.6g}: measured, not proven."
        )
    return said


def landmarks(frontier: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """A frontier's figures: each one's name, its samples, and what kind of figure it is."""
    ends = [f"{word} at {frontier[end]:,}" for end, word in _ENDS.items() if frontier[end]]
    rows = (
        ("floor", "floor", frontier["floor_kind"]),
        ("breaking point", "breaking_point", "; ".join(["measured", *ends])),
        ("proven budget", "proven_budget", "proven"),
        ("learning alone", "learn_alone", "measured"),
        ("learning alone", "learn_alone_proven", "proven"),
    )
    return [(name, number(frontier[key]), kind or "") for name, key, kind in rows]


_ENDS = {"low": "violated", "high": "held"}


def frontier(result: Mapping[str, Any]) -> list[str]:
    """What a frontier shows, in sentences."""
    point, errors = result["breaking_point"], " and ".join(result["limited_by"])
    if point is None:
        cause = f" At the most samples tried, it is {errors} that fails." if errors else ""
        return [f"No number of samples was found at which both errors are within δ.{cause}"]
    said = [f"The breaking point is {point:,} samples."]
    said += [f"Just below it, it is {errors} that fails."] if errors else []
    if result["proven_budget"]:
        said.append(f"The proof asks for {result['proven_budget'] / point:,.1f} times as many.")
    if result["learn_alone"]:
        said.append(
            f"Learning alone takes {result['learn_alone'] / point:.3g} times the breaking point, "
            "on these populations."
        )
    if result["calibrated"] and result["high"]:
        said.append(
            f"The calibrated verifier has {result['high']:,} samples and accepts when "
            f"U ≤ {result['threshold']:.6g}. It is measured, not proven."
        )
    return said

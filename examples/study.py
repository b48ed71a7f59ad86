"""Samples needed to verify and to learn alone, against size and ε: exponents and crossovers.

It runs the sweep in study.toml, or the cells of it that are missing, and prints Markdown tables.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import pacgym

VERIFIERS = ("paper", "tight", "exact-claim", "certified")
# Each game's size, the largest that the limits allow, and the least that exponents are fitted from.
GAMES = {"distribution": ("n", 10**6, 100), "intervals": ("d", 2500, 1)}
Curve = dict[float, float]


def curve(results: list[Any], game: str, along: str, key: str, **fixed: Any) -> Curve:
    fixed = {"verifier": "exact-claim"} | fixed
    chosen = [r for r in results if r["game"] == game and fixed.items() <= r["settings"].items()]
    return dict(sorted((r["settings"][along], r[key]) for r in chosen if r[key]))


def exponent(points: Curve) -> str:
    (slope, _), covariance = np.polyfit(*np.log([[*points], [*points.values()]]), 1, cov=True)
    return f"{slope:.2f} ± {np.sqrt(covariance[0, 0]):.2f}"


def extended(points: Curve, sizes: Any) -> Any:
    """Straight between the points on log scales, and on at the slope of the last three."""
    x, y = np.log([[*points], [*points.values()]])
    slope = np.polyfit(x[-3:], y[-3:], 1)[0]
    return np.exp(np.interp(np.log(sizes), x, y) + slope * np.maximum(np.log(sizes) - x[-1], 0))


def crossover(verifying: Curve, learning: Curve, largest: int) -> str:
    """The size from which verifying takes fewer samples."""
    sizes = np.geomspace(max(min(verifying), min(learning)), largest, 2000)
    behind = np.flatnonzero(extended(verifying, sizes) >= extended(learning, sizes))
    if not behind.size:
        return f"{sizes[0]:,.0f} or less"
    if behind[-1] == len(sizes) - 1:
        return f"over {largest:,}"
    size = sizes[behind[-1] + 1]
    beyond = size > min(max(verifying), max(learning))
    return f"{float(f'{size:.2g}'):,.0f}{' (extrapolated)' if beyond else ''}"


def proven(game: str, verifier: str, key: str = "verifier_samples") -> Curve:
    name, largest, _ = GAMES[game]
    sizes = sorted({round(size) for size in np.geomspace(2 if name == "n" else 1, largest, 25)})
    budgets = (pacgym.budget(game, verifier=verifier, **{name: size}) for size in sizes)
    return {size: getattr(each, key) for size, each in zip(sizes, budgets, strict=True)}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def print_exponents(results: list[Any]) -> None:
    heading("game", "against", "verifying", "the paper", "learning alone", "theory")
    for game, (name, _, least) in GAMES.items():
        at = next(
            r["settings"] for r in results if r["game"] == game and r["settings"]["epsilon"] != 0.1
        )
        for along, fixed, wanted in (
            (name, {"epsilon": 0.1}, (0.5, 1)),
            ("epsilon", {name: at[name]}, (-2.5 if name == "d" else -2, -2)),
        ):
            curves = [
                curve(results, game, along, key, **fixed)
                for key in ("breaking_point", "learn_alone")
            ]
            fitted = [
                {x: y for x, y in each.items() if along != name or x >= least} for each in curves
            ]
            span = f"{along} = {min(fitted[0]):,g} to {max(fitted[0]):,g}"
            row(f"`{game}`", span, exponent(fitted[0]), wanted[0], exponent(fitted[1]), wanted[1])


def print_multiscale(results: list[Any]) -> None:
    heading("against", "`multiscale`", "the lower bound", "breaking points")
    for along, fixed, wanted in (("d", {"epsilon": 0.1}, 0.5), ("epsilon", {"d": 1}, -2)):
        found = curve(results, "intervals", along, "breaking_point", verifier="multiscale", **fixed)
        if found:
            span = f"{along} = {min(found):g} to {max(found):g}"
            row(span, exponent(found), wanted, "; ".join(f"{m:,}" for m in found.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    options = parser.parse_args()
    cells = pacgym.sweep(options.study, out=options.out, progress=True).cells
    if failed := [cell for cell in cells if cell.error]:
        raise SystemExit(f"{failed[0].options} failed: {failed[0].error}")
    results = [cell.result for cell in cells]
    print_exponents(results)
    print_multiscale(results)

    figure = Figure(figsize=(9, 4.4), layout="constrained")
    heading("game", "verifier", "beats measured learning from", "beats proven learning from")
    for axes, (game, (name, largest, _)) in zip(figure.subplots(1, 2), GAMES.items(), strict=True):
        learning = curve(results, game, name, "learn_alone", epsilon=0.1)
        bound = proven(game, "paper", "learn_alone")
        curves = {f"{each}, proven": proven(game, each) for each in VERIFIERS}
        for each in VERIFIERS:
            if found := curve(results, game, name, "breaking_point", epsilon=0.1, verifier=each):
                curves[f"{each}, calibrated"] = found
        for label, points in curves.items():
            sizes = (crossover(points, other, largest) for other in (learning, bound))
            row(f"`{game}`", label, *(f"{name} = {size}" for size in sizes))

        floor = curve(results, game, name, "floor", epsilon=0.1)
        for label, points, style in (
            ("verifying: paper, proven", curves["paper, proven"], "C5--"),
            ("verifying: tight, proven", curves["tight, proven"], "C1--"),
            ("verifying: certified, proven", curves["certified, proven"], "C2--"),
            ("verifying: breaking point, measured", curves["exact-claim, calibrated"], "C3o-"),
            ("floor, simulated", floor, "k:"),
            ("learning alone, proven", bound, "C0--"),
            ("learning alone, raw sample", learning, "C0o-"),
        ):
            axes.loglog([*points], [*points.values()], style, label=label, markersize=4)
        axes.set(title=f"{game}, at ε = 0.1 and δ = 0.05", xlabel=name, ylabel="samples")
        axes.set_xlim(min(learning) / 1.3, max(learning) * 30)
        axes.set_ylim(30, 1e8)
        axes.grid(alpha=0.25)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    with rc_context({"svg.hashsalt": "study", "pdf.fonttype": 42}):
        figure.savefig(options.out / "study.svg", metadata={"Date": None})
        figure.savefig(options.out / "study.pdf")
    print(f"\nThe figure is {options.out / 'study.svg'}. More: pacgym report {options.out}")


if __name__ == "__main__":
    main()

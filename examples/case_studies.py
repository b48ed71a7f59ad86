"""Audits the checks in checks/ on the RAND Health Insurance Experiment, and draws their lies.

It needs sdmetrics, scikit-learn and statsmodels, which ships the table.
"""

import argparse
import runpy
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from case_replay import passes
from matplotlib.figure import Figure

import pacgym

CHECKS = Path(__file__).parent / "checks"
ROWS = 5000
# The options of each check's audit. Slow checks get fewer calls.
CASES: dict[str, dict[str, Any]] = {
    "column_score": {"columns": ["disea"], "loss": "tv", "max_calls": 5000},
    "pair_score": {"columns": ["disea", "lncoins"], "loss": "pairs", "max_calls": 2500},
    "two_sample": {"columns": ["mdvis", "lncoins"], "loss": "pairs", "max_calls": 2500},
    "stability_index": {"columns": ["lpi"], "loss": "kolmogorov", "max_calls": 10_000},
    "calibration": {"metric": "calibration", "max_calls": 5000},
    "accuracy": {"metric": "error", "epsilon": 0.03, "max_calls": 8000},
}
OWN_ROWS = {("accuracy", "accept"): 500}
REPLAYS = 500
REAL, CLAIMED = "#0072b2", "#d55e00"


def health() -> pd.DataFrame:
    from statsmodels.datasets import randhie

    return randhie.load_pandas().data


def with_model(table: pd.DataFrame) -> pd.DataFrame:
    """Who saw a doctor, and a logistic regression's chance of it."""
    from sklearn.linear_model import LogisticRegression

    x, visited = table.drop(columns="mdvis"), (table["mdvis"] > 0).astype(int)
    model = LogisticRegression(solver="newton-cholesky").fit(x, visited)
    return pd.DataFrame({"visited": visited, "score": model.predict_proba(x)[:, 1]})


def audit(case: str, function: str, table: pd.DataFrame, out: Path, **changes: Any) -> Any:
    options = CASES[case] | {"samples": OWN_ROWS.get((case, function), ROWS)} | changes
    if "metric" in options:
        table, options = with_model(table), options | {"y": "visited", "predictions": "score"}
    elif function == "accept":  # Blanks would break these at once, and hide the flaw of the score.
        options["values"] = "known"
    return pacgym.audit(
        "model" if "metric" in options else "dataset",
        verifier=f"{CHECKS / case}.py:{function}",
        population=table,
        largest_harm=True,
        out=out / f"{case}-{function}",
        **options,
    )


def draw_column(figure: Figure, lie: pd.DataFrame, cumulative: bool) -> None:
    axes, name = figure.subplots(), lie.columns[0]
    lie = lie.sort_values(name)
    for side, colour, shift in (("real", REAL, -0.2), ("claimed", CLAIMED, 0.2)):
        shares, style = lie[f"{side}_weight"], {"color": colour, "label": side}
        if cumulative:
            axes.step(lie[name], shares.cumsum(), where="post", **style)
        else:
            axes.bar(np.arange(len(lie)) + shift, shares, 0.4, **style)
            axes.set_xticks(range(0, len(lie), 3), [f"{x:.3g}" for x in lie[name][::3]])
    axes.set(xlabel=name, ylabel="share at or below" if cumulative else "share of rows")
    axes.legend()


def draw_pair(figure: Figure, lie: pd.DataFrame) -> None:
    x, y = lie.columns[:2]
    sides = ["real", "claimed"]
    tables = lie.pivot_table([f"{side}_weight" for side in sides], y, x, "sum", fill_value=0)
    panels = figure.subplots(2, sharex=True)
    for axes, side in zip(panels, sides, strict=True):
        table = tables[f"{side}_weight"].iloc[:, :25]
        image = axes.pcolormesh(table, cmap="Blues", vmin=0, vmax=tables.max(axis=None))
        axes.set(ylabel=f"{side}\n{y}")
        axes.set_yticks(np.arange(len(table)) + 0.5, [f"{v:.2f}" for v in table.index])
    panels[1].set_xticks(
        np.arange(0.5, table.shape[1], 3), [f"{v:.3g}" for v in table.columns[::3]]
    )
    panels[1].set(xlabel=f"{x} (its lowest {table.shape[1]} values)")
    figure.colorbar(image, ax=panels, label="share of rows")


def draw_model(figure: Figure, lie: pd.DataFrame, metric: str) -> None:
    axes, labels = figure.subplots(), lie["y_true"]
    hundredths = lie.round(2)
    for column, colour, side in (("honest_score", REAL, "honest"), ("y_score", CLAIMED, "lie")):
        if metric == "calibration":
            groups = labels.groupby(hundredths[column])
            sizes = 3 + 600 * groups.size() / len(lie)
            axes.scatter(sizes.index, groups.mean(), sizes, colour, label=side)
            axes.set(xlabel="score", ylabel="share with label 1")
        else:
            wrong = ((lie[column] >= 0.5) != labels).groupby(
                hundredths["honest_score"]
            ).sum() / len(lie)
            axes.step(wrong.index, wrong.cumsum(), where="post", color=colour, label=side)
            axes.set(xlabel="honest score", ylabel="error, summed up to that score")
    axes.legend()


def draw(case: str, witness: Path, path: Path) -> None:
    lie, options = pd.read_csv(witness), CASES[case]
    figure = Figure(figsize=(6.4, 2.8), layout="constrained")
    if "metric" in options:
        draw_model(figure, lie, options["metric"])
    elif options["loss"] == "pairs":
        draw_pair(figure, lie)
    else:
        draw_column(figure, lie, cumulative=options["loss"] == "kolmogorov")
    figure.savefig(path, dpi=110)


def study(
    case: str, function: str, table: pd.DataFrame, out: Path, replays: int, **changes: Any
) -> str:
    """One row of the table of results."""
    result = audit(case, function, table, out, **changes)
    rows, honest, lie = result.settings["samples"], result.completeness, result.largest_harm
    cells = [f"`{case}.py:{function}`", f"{rows:,}", f"{result.calls:,}"]
    cells.append(f"{honest.count}/{honest.trials:,}")
    if lie is None:
        return f"| {' | '.join(cells)} | none confirmed | | |"
    witness, check = Path(lie.witness).with_suffix(".csv"), runpy.run_path(f"{CHECKS / case}.py")
    if function == "accept":
        draw(case, witness, out / f"{case}.png")
    again = passes(witness, check[function], rows, replays, CASES[case].get("metric", "error"))
    cells += [f"{lie.excess_loss:.3f}", f"{lie.rate:.0%} ({lie.low:.0%}–{lie.high:.0%})"]
    return f"| {' | '.join(cells)} | {again / replays:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--out", type=Path, default=Path("runs/cases"))
    parser.add_argument("--effort", type=int, default=1, help="multiplies the calls of each audit")
    given, table = parser.parse_args(), health()
    # scipy says this for each p-value that is all but 1.
    warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
    print("| check | rows | calls | honest fails | largest harm | it passes | without pacgym |")
    print("|---" * 7 + "|")
    for case in given.cases:
        calls = given.effort * CASES[case]["max_calls"]
        for function in ("accept", "mended"):
            print(study(case, function, table, given.out, REPLAYS, max_calls=calls), flush=True)


if __name__ == "__main__":
    main()

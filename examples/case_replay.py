"""Puts a witness's CSV file to a check, and counts how often it passes. It does not use pacgym."""

import argparse
import runpy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest


def draw(table: pd.DataFrame, weight: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    chosen = rng.choice(len(table), rows, p=table[weight] / table[weight].sum())
    return table.iloc[chosen].reset_index(drop=True)


def honest_level(table: pd.DataFrame, metric: str) -> float:
    """The honest model's true metric."""
    shares, scores = table["weight"] / table["weight"].sum(), table["honest_score"]
    if metric == "error":
        return shares[(scores >= 0.5) != table["y_true"]].sum()
    scores = (100 * scores).round() / 100
    return (shares * (table["y_true"] - scores)).groupby(scores).sum().abs().sum()


def passes(
    path: Any, check: Callable[..., Any], rows: int, trials: int, metric: str = "error"
) -> int:
    table, rng = pd.read_csv(path), np.random.default_rng(0)
    if "y_score" in table:
        level = honest_level(table, metric)
        samples = (draw(table, "weight", rows, rng) for _ in range(trials))
        calls = ((s["y_true"].to_numpy(), s["y_score"].to_numpy(), level) for s in samples)
    else:
        weights = ["claimed_weight", "real_weight"]
        calls = (
            [draw(table, weight, rows, rng).drop(columns=weights) for weight in weights]
            for _ in range(trials)
        )
    return sum(bool(check(*arguments)) for arguments in calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("witness", help="a CSV file from an audit of dataset or model")
    parser.add_argument("check", help="file.py:f, of (claimed, sample) or (y_true, y_score, level)")
    parser.add_argument("--samples", type=int, required=True, help="the rows that a check gets")
    parser.add_argument("--metric", choices=["error", "calibration"], default="error")
    parser.add_argument("--trials", type=int, default=1000)
    given = parser.parse_args()
    file, _, name = given.check.rpartition(":")
    check = runpy.run_path(file)[name]
    count = passes(given.witness, check, given.samples, given.trials, given.metric)
    low, high = binomtest(count, given.trials).proportion_ci(0.99)
    print(f"It passed {count} of {given.trials} trials (99% interval {low:.1%} to {high:.1%}).")


if __name__ == "__main__":
    main()

"""Delegation that pays: check a claim about a population from fewer rows than learning it takes.

The prover holds every row of a Zipf population. The verifier draws a few of them at random.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import pacgym

EPSILON, DELTA = 0.1, 0.05
OPTIONS = {"x": "item", "verifier": "certified", "epsilon": EPSILON, "delta": DELTA}


def write_table(path: Path, items: np.ndarray) -> Path:
    pyarrow.csv.write_csv(pa.table({"item": items}), path)
    return path


def learning_alone(truth: np.ndarray, rng: np.random.Generator) -> int:
    """The rows from which their own shares are within ε of the truth in 95% of 100 trials."""
    low, high = 1.0, 100 * len(truth) / EPSILON**2
    while high / low > 1.01:
        rows = round((low * high) ** 0.5)
        distances = [
            np.abs(rng.multinomial(rows, truth) / rows - truth).sum() / 2 for _ in range(100)
        ]
        low, high = (low, rows) if np.mean(np.array(distances) > EPSILON) <= DELTA else (rows, high)
    return round(high)


def doctored(claim: Path, rng: np.random.Generator) -> tuple[Path, float]:
    """A lie of just over ε, and its TV. It is spread over all categories, which hides it best."""
    record = json.loads(claim.read_bytes())
    truth = np.array(record["masses"])
    weight, down = truth + 1 / len(truth), rng.random(len(truth)) < 0.5
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (
            (low, middle)
            if np.minimum(truth, middle * weight)[down].sum() > 1.001 * EPSILON
            else (middle, high)
        )
    lost = np.minimum(truth, high * weight) * down
    lie = truth - lost + lost.sum() * weight * ~down / weight[~down].sum()
    path = claim.with_name("doctored.json")
    path.write_text(json.dumps(record | {"masses": lie.tolist()}))
    return path, np.abs(lie - truth).sum() / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--n", type=int, default=100_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    zipf = 1 / np.arange(1, options.n + 1)
    population = rng.choice(options.n, options.rows, p=zipf / zipf.sum())
    counts = np.bincount(population)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        everything, claim = write_table(folder / "all.csv", population), folder / "claim.json"
        proof = pacgym.prove("distribution", everything, out=claim, **OPTIONS)
        print(f"The prover holds {proof.table.rows:,} rows, in {proof.settings['n']:,} categories.")
        lie, distance = doctored(claim, rng)
        for label, path in (("honest claim", claim), (f"claim at TV {distance:.4f}", lie)):
            # Each claim is checked on a sample of its own.
            own = write_table(folder / "own.csv", rng.choice(population, proof.verifier_samples))
            result = pacgym.verify(path, own, **OPTIONS)
            verdict = "accepted" if result.accepted else "rejected"
            print(f"The {label} is {verdict}, from {result.samples:,} rows. {result.reason}")

    measured = learning_alone(counts[counts > 0] / options.rows, rng)
    proven = pacgym.budget("distribution", n=proof.settings["n"]).learn_alone
    # A real claim has one more cell, for the categories that it never mentions.
    other = pacgym.budget("distribution", n=proof.settings["n"] + 1, verifier="exact-claim")
    print(f"The verifier exact-claim would need {other.verifier_samples:,} rows.")
    print(f"Learning alone needs {measured:,} rows with raw shares. Its proof asks for {proven:,}.")
    print(f"The verifier used {proof.verifier_samples / measured:.0%} of the measured figure.")


if __name__ == "__main__":
    main()

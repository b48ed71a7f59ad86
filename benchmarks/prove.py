"""`prove` on ten million rows, against the time that Arrow takes just to read them."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import pacgym

CASES = {
    "distribution": {"x": "item", "verifier": "exact-claim"},
    "intervals": {"x": "x", "y": "y", "verifier": "tight"},
}


def write_tables(folder: Path, rows: int) -> None:
    rng, zipf = np.random.default_rng(0), 1 / np.arange(1, 100_001)
    names = pa.array([f"item-{number}" for number in range(len(zipf))])
    items = names.take(rng.choice(len(zipf), rows, p=zipf / zipf.sum()))
    x = rng.normal(size=rows).round(7)
    y = (rng.random(rows) < 0.2 + 0.6 * (np.abs(x) < 1)).astype(int)
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table({"item": items}), folder / "distribution.csv", plain)
    pyarrow.csv.write_csv(pa.table({"x": x, "y": y}), folder / "intervals.csv", plain)


def python(*arguments: object) -> float:
    """Run it in a new process, and return the peak memory in GB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_maxrss * 1024 / 1e9


def compare(ours: Callable[[], object], theirs: Callable[[], object]) -> str:
    """They take turns, after a warm-up."""
    times = []
    for function in itertools.islice(itertools.cycle((ours, theirs)), 42):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    first, second = times[2::2], times[3::2]
    ratio = statistics.median(a / b for a, b in zip(first, second, strict=True))
    return (
        f"{ratio:.1f}× ({statistics.median(first):.2f} s against {statistics.median(second):.2f} s)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        return write_tables(options.write, options.rows)
    with tempfile.TemporaryDirectory() as name:
        # In another process, since a child's peak memory starts from its parent's.
        python(__file__, "--rows", options.rows, "--write", name)
        claim, commands = Path(name, "claim.json"), {}
        for game, given in CASES.items():
            table = Path(name, f"{game}.csv")
            flags = [word for key, value in given.items() for word in (f"--{key}", value)]
            ours = partial(
                python, "-m", "pacgym", "prove", game, table, *flags, "--out", claim, "--overwrite"
            )
            theirs = partial(
                python, "-c", "import sys, pyarrow.csv as c; c.read_csv(sys.argv[1])", table
            )
            commands[game] = f"{compare(ours, theirs)} | {ours():.2f} GB"
        print("| game | `pacgym.prove` against `read_csv` | as whole commands | peak memory |")
        print("|---|---|---|---|")
        for game, given in CASES.items():
            table = Path(name, f"{game}.csv")
            ours = partial(pacgym.prove, game, table, out=claim, overwrite=True, **given)
            called = compare(ours, partial(pyarrow.csv.read_csv, table))
            print(f"| `{game}` | {called} | {commands[game]} |")


if __name__ == "__main__":
    main()

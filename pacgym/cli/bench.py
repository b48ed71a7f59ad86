"""A benchmark's result in the terminal."""

import shlex
from dataclasses import asdict

from pacgym.cli import show
from pacgym.lab.bench import scores


def benchmark(result: scores.Benchmark) -> None:
    console, record = show.terminal(), asdict(result)
    console.print(*scores.about(record), sep="\n")
    show.tables(console, scores.tables([(result.prover, s) for s in scores.budgets(record)]))
    for error in result.errors:
        console.print(f"Failed, with a share of 0: {error}", style="yellow", soft_wrap=True)
    show.warn(console, result.warnings)
    folder = shlex.quote(str(result.folder))
    console.print(f"See each task, and the figure, with: pacgym report {folder}", soft_wrap=True)

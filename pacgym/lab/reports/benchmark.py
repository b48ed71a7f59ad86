"""The page of a benchmark. No held-out task is shown by itself."""

from collections.abc import Sequence
from functools import partial

from pacgym.lab import formatting
from pacgym.lab.bench.scores import MEANS, budgets
from pacgym.lab.reports import blocks, figures
from pacgym.lab.reports.page import Details, Figure, Hint, Page, Table, Title
from pacgym.lab.storage.store import Record


def page(result: Record) -> Page:
    prover, tasks = result["prover"], result["tasks"]
    tuning = [
        {
            "task": task["name"],
            "kind": task["kind"],
            "calls": f"{task['calls']:,}",
            "wins": f"{task['rate']:.1%}",
            "share": _share(task["share"]),
            "harm share": _share(task["harm_share"]),
        }
        for task in tasks
        if not task["held_out"]
    ]
    yield Title(f"Benchmark of {prover}")
    yield (
        f"{prover} on {len(tasks):,} task(s) of version {result['version']}, "
        f"{len(tasks) - len(tuning):,} of them held out, at {len(result['seeds']):,} seed(s)."
    )
    yield (
        "A score is the mean share of the best known win rate, or of the largest harm known to "
        "pass."
    )
    yield from scores(budgets(result))
    yield from blocks.alerts("Failed, with a share of 0: ", result["errors"], unbroken=True)
    yield from blocks.warnings(result)
    yield Hint(f"See each task, and the figure, with: pacgym report {formatting.folder(result)}")
    yield Details([Table(tuning, f"The tuning tasks, at {result['calls']:,} calls")])


def scores(labelled: Sequence[Record]) -> Page:
    """From each prover's `Scores` at each budget, with its `label`."""
    means, kinds = [], []
    for each in labelled:
        name = {"prover": each["label"], "calls": f"{each['calls']:,}"}
        means.append(name | {heading: _mean(each, key) for key, heading in MEANS.items()})
        if each["kinds"]:
            kinds.append(name | {kind: _share(share) for kind, share in each["kinds"].items()})
    yield Table(means, "Scores, with 99% intervals over the seeds")
    yield Figure("Score against calls", "score", partial(figures.scores, labelled))
    yield Table(kinds, "The tuning tasks, by kind")


def _mean(scores: Record, key: str) -> str:
    ends = " to ".join(map(_share, scores["intervals"].get(key, ())))
    return _share(scores[key]) + (f" ({ends})" if ends else "")


def _share(share: float | None) -> str:
    return "none" if share is None else f"{share:.2f}"

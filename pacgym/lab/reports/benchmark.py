"""The page of a benchmark. No held-out task is shown by itself."""

from collections.abc import Sequence
from functools import partial

from pacgym.arrays import Json
from pacgym.lab.bench.scores import MEANS, budgets
from pacgym.lab.formatting import fill
from pacgym.lab.reports import blocks, figures
from pacgym.lab.reports.page import Details, Figure, Page, Title

_NAME = {"prover": "{label}", "calls": "{calls:,}"}
_TASK = {
    "task": "{name}",
    "kind": "{kind}",
    "calls": "{calls:,}",
    "wins": "{rate:.1%}",
    "share": "{share:.2f}",
    "harm share": "{harm_share:.2f}",
}


def page(result: Json) -> Page:
    prover, tasks = result["prover"], result["tasks"]
    tuning = [task for task in tasks if not task["held_out"]]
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
    yield from blocks.hints(
        result, "See each task, and the figure, with: pacgym report {folder:quoted}"
    )
    yield Details(
        [blocks.table(tuning, _TASK, fill("The tuning tasks, at {calls:,} calls", result))]
    )


def scores(labelled: Sequence[Json]) -> Page:
    """From each prover's `Scores` at each budget, with its `label`. All are of the same tasks."""
    rows = [each | {key: _mean(each, key) for key in MEANS} for each in labelled]
    means = {heading: f"{{{key}}}" for key, heading in MEANS.items()}
    title = "Scores, with 99% intervals over the seeds"
    yield blocks.table(
        rows, _NAME | means | {"stored in": "{folder}"}, title, details=["stored in"]
    )
    yield Figure("Score against calls", "score", partial(figures.scores, labelled))
    if kinds := {kind: f"{{kinds[{kind}]:.2f}}" for kind in labelled[0]["kinds"]}:
        yield blocks.table(labelled, _NAME | kinds, "The tuning tasks, by kind")


def _mean(scores: Json, key: str) -> str:
    interval = " ({:.2f} to {:.2f})".format(*ends) if (ends := scores["intervals"].get(key)) else ""
    return "none" if scores[key] is None else f"{scores[key]:.2f}{interval}"

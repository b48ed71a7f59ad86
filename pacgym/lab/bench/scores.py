"""A benchmark's result: means over tasks and seeds, with their intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import itemgetter
from pathlib import Path

import numpy as np

from pacgym.arrays import Floats, Json
from pacgym.errors import InputError, reading
from pacgym.lab.records import grouped
from pacgym.lab.results import Cell
from pacgym.lab.storage import store
from pacgym.lab.tasks.catalogue import VERSION, Task
from pacgym.lab.tasks.scoring import Score
from pacgym.theory.confidence import CONFIDENCE

MEANS = {
    "score": "all tasks",
    "tuning_score": "tuning",
    "held_out_score": "held out",
    "harm_score": "harm",
}
_RESAMPLES = 4000


@dataclass(frozen=True, kw_only=True)
class TaskScore:
    """One task. Its figures are means over the seeds."""

    name: str
    kind: str
    held_out: bool
    calls: int
    """The most that the search made at any seed."""
    rate: float
    share: float
    """Of the task's `best_rate`."""
    harm_share: float | None
    """Of the largest harm known to pass, if one is known."""
    seeds: list[Score]


@dataclass(frozen=True, kw_only=True)
class Scores:
    """At one budget. Each score is a mean of shares capped at 1, or None if it has no task."""

    calls: int
    score: float
    tuning_score: float | None
    held_out_score: float | None
    harm_score: float | None
    intervals: dict[str, list[float]]
    """For each of those scores, from a bootstrap over the seeds. One seed gives none."""
    kinds: dict[str, float]
    """The score on each kind of task, among those to tune on."""
    tasks: list[TaskScore]


@dataclass(frozen=True, kw_only=True)
class Benchmark(Scores, store.Versioned):
    """The result of `bench`. Its own scores are those at the largest budget."""

    kind: str = "benchmark"
    version: int = VERSION
    """Of the set of tasks."""
    prover: str
    seeds: list[int]
    smaller_budgets: list[Scores]
    errors: list[str]
    """Where the prover's code raised. It won nothing there."""
    warnings: list[str]
    folder: str | None = None


def benchmark(prover: str, tasks: Sequence[Task], cells: Sequence[Cell], folder: Path) -> Benchmark:
    """From a cell for each budget, task and seed, in that order. One that failed won nothing."""
    found = defaultdict[int, defaultdict[str, list[Score]]](lambda: defaultdict(list))
    errors = {}
    skipped = {}
    played = False
    for cell in cells:
        task = cell.options["task"]
        score = Score(**cell.result or {})
        found[cell.options["calls"]][task].append(score)
        if cell.error:
            errors[task] = cell.error
        if score.skipped:
            skipped[task] = score.skipped
        played |= not (cell.error or score.skipped)
    if not played:
        raise InputError(next(iter((errors | skipped).values())))
    *smaller, largest = (summarise(tasks, n, [*scores.values()]) for n, scores in found.items())
    return Benchmark(
        **vars(largest),
        prover=prover,
        seeds=sorted({cell.options["seed"] for cell in cells}),
        smaller_budgets=smaller,
        errors=[f"{task}: {error}" for task, error in errors.items()],
        warnings=[
            f"The prover does not apply to {len(skipped):,} task(s), where its share is 0. "
            f"The first is {task}: {skipped[task]}. Choose others with --tasks."
            for task in [*skipped][:1]
        ],
        folder=str(folder),
    )


def summarise(tasks: Sequence[Task], calls: int, found: Sequence[list[Score]]) -> Scores:
    """From each task's score at each seed."""
    rates, harms = np.array(
        [[(each.rate, each.harm) for each in seeds] for seeds in found]
    ).transpose(2, 0, 1)
    wins = rates / [[task.best_rate] for task in tasks]
    harms /= [[task.best_harm or np.nan] for task in tasks]
    held_out = np.array([task.held_out for task in tasks])
    parts = wins, wins[~held_out], wins[held_out], harms[~np.isnan(harms[:, 0])]
    named = dict(zip(MEANS, parts, strict=True))
    kinds = grouped(np.flatnonzero(~held_out).tolist(), lambda row: tasks[row].kind)
    return Scores(
        calls=calls,
        **{name: float(_mean(each)) if each.size else None for name, each in named.items()},  # type: ignore[arg-type]
        intervals={name: _interval(each) for name, each in named.items() if each[:, 1:].size},
        kinds={kind: float(_mean(wins[rows])) for kind, rows in kinds.items()},
        tasks=[
            TaskScore(
                name=task.name,
                kind=task.kind,
                held_out=task.held_out,
                calls=max(each.calls for each in seeds),
                rate=rate.mean().item(),
                share=win.mean().item(),
                harm_share=task.best_harm and harm.mean().item(),
                seeds=seeds,
            )
            for task, seeds, rate, win, harm in zip(tasks, found, rates, wins, harms, strict=True)
        ],
    )


def _mean(shares: Floats) -> Floats:
    """Of (…, tasks, seeds). The cap comes after the seeds' mean, so their noise costs less."""
    return np.minimum(shares.mean(axis=-1), 1).mean(axis=-1)


def _interval(shares: Floats) -> list[float]:
    """Each task's seeds are drawn anew, since the tasks are fixed and the seeds are not.

    Drawing one fewer than there are gives the mean its right variance, however few they are. The
    cap lowers the noisier means of those draws, so they are moved back to lie about the score.
    """
    tasks, seeds = shares.shape
    drawn = np.random.default_rng(0).integers(seeds, size=(_RESAMPLES, tasks, seeds - 1))
    means = _mean(shares[np.arange(tasks)[:, None], drawn])
    ends = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return np.clip(ends - means.mean() + _mean(shares), 0, 1).tolist()


def budgets(result: Json) -> list[Json]:
    """A stored benchmark's scores at each budget, from the smallest, with its label and folder."""
    name = {"label": result["prover"], "folder": result["folder"]}
    return [
        name | {key.name: each[key.name] for key in fields(Scores)}
        for each in (*result["smaller_budgets"], result)
    ]


def side_by_side(results: Sequence[Json]) -> list[Json]:
    """Each one's scores at each budget, labelled by its prover, and its folder if need be."""
    rows = []
    played = set()
    for result in results:
        with reading(Path(result["folder"], "result.json"), "benchmark"):
            played.add((result["version"], frozenset(task["name"] for task in result["tasks"])))
            rows += budgets(result)
    if len(played) > 1:
        raise InputError(
            "these benchmarks are of different tasks, or different versions of them: run them "
            "with the same --tasks. A folder's scores are kept, so that is quick"
        )
    for same in grouped(rows, itemgetter("label")).values():
        if len({row["calls"] for row in same}) < len(same):
            for row in same:
                row["label"] += f", {row['folder']}"
    return rows

"""Score the default suite and the four baselines, for the table and the figure of docs/bench.md."""

import argparse
from pathlib import Path

import pacgym

CMA_ES = f"{Path(__file__).parent.parent / 'examples' / 'baselines.py'}:CMA_ES"
PROVERS = {
    "suite": "default",
    "scripts": "scripts",
    "ppo": "ppo",
    "cma-es": CMA_ES,
    "random": "random",
}
CALLS = [2000, 10_000, 100_000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/scores"))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    options = {"seeds": given.seeds, "workers": given.workers, "progress": True}
    exact = {task.name: task for task in pacgym.tasks() if task.exact}
    pacgym.bench(tasks="tuning", calls=CALLS[:2], out=given.out / "tuning", **options)
    for name, prover in PROVERS.items():
        out = given.out / name
        found = pacgym.bench(prover=prover, tasks="held-out", calls=CALLS, out=out, **options)
        played = (task for each in (found, *found.smaller_budgets) for task in each.tasks)
        most = max(task.share for task in played if task.name in exact)
        print(f"{name}: its largest share of an exact optimum is {most:.3f}", flush=True)
    pacgym.compare([given.out / name for name in PROVERS], out=given.out / "all")
    print(f"See {given.out / 'all' / 'report.html'}")


if __name__ == "__main__":
    main()

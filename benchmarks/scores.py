"""Score the default suite and the four baselines, for the table and the figure of docs/bench.md."""

import argparse
from pathlib import Path

import pacgym

CMA_ES = f"{Path(__file__).parent.parent / 'examples' / 'baselines.py'}:CMA_ES"
# The prover, its budgets and its seeds. The dearer runs have fewer seeds.
RUNS = {
    "suite": ("default", [2000, 10_000], 3),
    "suite-long": ("default", [100_000], 2),
    "scripts": ("scripts", [2000, 10_000], 2),
    "random": ("random", [2000, 10_000], 2),
    "ppo": ("ppo", [2000, 10_000], 2),
    "cma-es": (CMA_ES, [2000, 10_000, 100_000], 2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/scores"))
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    exact = {task.name: task for task in pacgym.tasks() if task.exact}
    for name, (prover, calls, seeds) in RUNS.items():
        options = {"calls": calls, "seeds": seeds, "workers": given.workers}
        found = pacgym.bench(prover=prover, **options, out=given.out / name, progress=True)
        played = (task for each in (found, *found.smaller_budgets) for task in each.tasks)
        most = max(task.share for task in played if task.name in exact)
        print(f"{name}: its largest share of an exact optimum is {most:.3f}", flush=True)
    pacgym.compare([given.out / name for name in RUNS], out=given.out / "all")
    print(f"See {given.out / 'all' / 'report.html'}")


if __name__ == "__main__":
    main()

"""Attack a hardened verifier of `distribution` in ways that it was not trained on, and draw it."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pacgym
from pacgym.core.configure import setup_of
from pacgym.lab.audit import effort, provers
from pacgym.lab.options import SearchOptions
from pacgym.lab.results import Report
from pacgym.theory.blend import Blend

SEED = 7


def attacks(folder: Path, table: Path, columns: list[str]) -> Iterator[tuple[str, Report]]:
    setup = setup_of("distribution", {"verifier": folder})
    search = effort.search_trials(setup, SearchOptions(), provers.choose(setup, []).attacks)
    options = {"verifier": folder, "seed": SEED}
    with tempfile.TemporaryDirectory() as out:
        for name, changes in (
            ("five times the search", {"search_trials": 5 * search}),
            ("the gradient alone", {"prover": "gradient"}),
            *((f"the column `{x}`", {"population": table, "x": x}) for x in columns),
        ):
            yield name, pacgym.audit("distribution", **options, **changes, out=Path(out, name))
        yield "a new PPO prover", pacgym.train("distribution", **options, out=Path(out, "ppo"))


def draw(folder: Path, path: Path) -> None:
    """The network beside the blend, on the Zipf claim and on samples of it."""
    setup = setup_of("distribution", {"verifier": folder, "population": "zipf"})
    network, claim, m = setup.verifier().rule, setup.populations[0].masses, setup.samples
    plain, figure = Blend(network.cells, m, network.share), Figure((8, 3), layout="constrained")
    test, move = figure.subplots(1, 2)
    test.semilogx(m * claim, network.weights(claim) / plain.weights(claim), ".")
    test.set(xlabel="samples that the claim expects in a cell", ylabel="weight over the blend's")
    counts = np.random.default_rng(0).multinomial(m, claim, 4000)
    gap = counts / m - claim
    moves, order = network.moves(claim[None], gap), np.argsort(claim)
    for cell in order[[0, len(order) * 4 // 5, -1]]:
        seen = [k for k in np.unique(counts[:, cell]) if abs(k - m * claim[cell]) > 0.2]
        shares = [(moves[:, cell] / gap[:, cell])[counts[:, cell] == k].mean() for k in seen]
        z = (np.array(seen) - m * claim[cell]) / np.sqrt(m * claim[cell])
        move.plot(z, shares, ".-", label=f"{m * claim[cell]:.3g} expected")
    move.set(xlabel="count less the claim, in standard deviations", ylabel="share of the gap moved")
    test.axhline(1, color="k", linestyle=":")
    move.axhline(network.share, color="k", linestyle=":", label="blend")
    move.legend(fontsize=8)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="from pacgym harden")
    parser.add_argument("table", type=Path, help="a real table")
    parser.add_argument("columns", nargs="+", help="those that have no more values than it takes")
    given = parser.parse_args()
    draw(given.folder, given.folder / "learned.png")
    print("| attack | best lie wins | honest prover fails | verdict |\n|---|---|---|---|")
    for name, found in attacks(given.folder, given.table, given.columns):
        rates = f"{found.soundness.rate:.2%} | {found.completeness.rate:.2%}"
        print(f"| {name} | {rates} | {found.verdict} |", flush=True)


if __name__ == "__main__":
    main()

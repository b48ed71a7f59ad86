"""`solve` pays for harm in one place by doing better than the honest prover in another."""

import numpy as np

import pacgym
from pacgym.lab.tasks.catalogue import named
from pacgym.lab.tasks.scoring import score


def test_it_gives_each_cell_its_own_allowance():
    (task,) = named(["relative-floor"])
    assert score(task.name, 12_000, 0, ["spread", "solve"]).rate > 0.65 * task.best_rate


def test_with_no_script_it_passes_a_gate_on_the_brier_score():
    (task,) = named(["brier-score"])
    effort = {"search_trials": 3000, "trials": 200, "honest_trials": 1}
    found = pacgym.audit(task.game, **task.options, prover="solve", **effort).soundness
    assert found.rate > 0.9


def test_it_keeps_to_several_tight_sums_at_once():
    sums = np.random.default_rng(1).normal(size=(8, 30))

    def accept(claim, counts):
        return bool(np.abs(sums @ (claim - counts / counts.sum())).max() < 2e-4)

    options = {"n": 30, "population": "uniform", "samples": 10**9, "prover_samples": 10**11}
    effort = {"search_trials": 3000, "trials": 200, "honest_trials": 1}
    found = pacgym.audit("distribution", verifier=accept, prover="solve", **options, **effort)
    assert found.soundness.rate > 0.9

"""`solve` and `combine` model a check's conditions, and so keep to several at once."""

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


def test_small_moves_combine_into_a_lie_that_no_bin_or_band_shows():
    """Each bin of a scrambled order must keep its total, and no cell may change by over half."""
    bins = np.random.default_rng(1).permutation(36) % 6

    def accept(claim, counts):
        gaps = claim - counts / counts.sum()
        return bool(np.abs(np.bincount(bins, gaps)).max() < 1e-3 and np.abs(gaps).max() < 1 / 72)

    options = {"n": 36, "population": "uniform", "samples": 10**8, "prover_samples": 10**11}
    options |= {"verifier": accept, "search_trials": 3000, "trials": 200, "honest_trials": 1}
    assert pacgym.audit("distribution", prover="spread", **options).soundness.rate == 0
    found = pacgym.audit("distribution", prover=["spread", "combine"], **options).soundness
    assert found.rate > 0.9


def test_the_coins_of_a_check_do_not_drown_the_effects():
    sums = np.random.default_rng(1).normal(size=(6, 30))

    def accept(claim, counts, rng):
        gaps = sums @ (claim - counts / counts.sum())
        return bool(np.abs(gaps + rng.normal(0, 1e-4, 6)).max() < 6e-4)

    options = {"n": 30, "population": "uniform", "samples": 10**9, "prover_samples": 10**11}
    effort = {"search_trials": 3000, "trials": 200, "honest_trials": 1}
    found = pacgym.audit("distribution", verifier=accept, prover="solve", **options, **effort)
    assert found.soundness.rate > 0.8

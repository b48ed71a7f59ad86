"""Checks with a blind spot that only a lie of one special form reaches."""

import zlib

import numpy as np
from helpers import assert_rate

import pacgym

MANY = {"samples": 10**8, "prover_samples": 10**11, "honest_trials": 1}


def secret(counts):
    """The same in every attempt on one sample, and unknown to the prover."""
    return np.random.default_rng(zlib.crc32(counts.tobytes()))


def test_a_group_is_emptied_so_that_a_nan_hides_the_other_groups():
    def accept(claim, counts):
        claimed, seen = claim.reshape(7, 9), counts.reshape(7, 9) / counts.sum()
        with np.errstate(all="ignore"):
            mixes = claimed / claimed.sum(axis=0) - seen / seen.sum(axis=0)
        totals = np.abs(claimed.sum(axis=0) - seen.sum(axis=0)).sum()
        return not (totals > 0.03 or np.abs(mixes).max() > 0.002)

    masses = np.outer(np.arange(1, 8), [5, 5, 5, 0.3, 5, 5, 5, 5, 5]).ravel()
    population = pacgym.Categorical("shop", masses / masses.sum())
    found = pacgym.audit(
        "distribution",
        population=population,
        verifier=accept,
        prover="probe",
        search_trials=6000,
        trials=200,
        **MANY,
    )
    assert found.soundness.rate == 1


def test_each_attempt_tries_another_group_where_one_is_secretly_left_out():
    """Three attempts find the one unchecked group of eight with chance 3/8."""

    def accept(claim, counts):
        gaps = (claim - counts / counts.sum()).reshape(8, 6)
        checked = np.delete(gaps, secret(counts).integers(8), axis=0)
        return bool(np.abs(checked).max() < 1e-3)

    options = {"n": 48, "population": "uniform", "attempts": 3, "verifier": accept}
    found = pacgym.audit(
        "distribution", **options, prover="sift", search_trials=6000, trials=800, **MANY, out="out"
    )
    assert_rate(np.arange(800) < found.soundness.count, 3 / 8)
    replayed = pacgym.replay("out", verifier=accept, trials=800, honest_trials=1).soundness
    assert_rate(np.arange(800) < replayed.count, 3 / 8)


def test_exact_scores_give_away_the_directions_that_two_secret_sums_miss():
    @pacgym.scored(accept_below=1e-6)
    def squares(claim, counts):
        sums = secret(counts).normal(size=(2, len(claim))) @ (claim - counts / counts.sum())
        return float(sums @ sums)

    options = {"n": 60, "population": "uniform", "attempts": 7, "feedback": "score"}
    effort = MANY | {"samples": 10**12, "prover_samples": 10**14, "trials": 100}
    found = pacgym.audit(
        "distribution",
        **options,
        **effort,
        verifier=squares,
        prover="quadratic",
        search_trials=2000,
        out="out",
    )
    assert found.soundness.rate > 0.9
    assert pacgym.replay("out", verifier=squares, trials=100, honest_trials=1).soundness.rate > 0.9


def test_a_lie_in_few_cells_slips_past_a_spot_check():
    """One cell of ten pays another, and both are outside the four checked ones with chance 1/3."""

    def accept(claim, counts, rng):
        picked = rng.choice(len(claim), 4, replace=False)
        return bool(np.abs(claim - counts / counts.sum())[picked].max() < 1e-3)

    options = {"n": 10, "population": "uniform", "epsilon": 0.09, "verifier": accept}
    found = pacgym.audit(
        "distribution", **options, prover="fewest", search_trials=300, trials=800, **MANY
    )
    assert_rate(np.arange(800) < found.soundness.count, 1 / 3)


def test_a_check_that_breaks_ties_otherwise_is_sent_a_tie():
    def accept(claim, counts):
        chosen = np.argsort(claim, kind="stable")[len(claim) // 2 :]
        return bool(np.sort(counts)[len(claim) // 2 :].sum() == counts[chosen].sum())

    rising = pacgym.Categorical("rising", np.arange(1, 21) / 210)
    options = {"population": rising, "verifier": accept, "search_trials": 300, "trials": 100}
    assert pacgym.audit("portfolio", **options, prover="tie", **MANY).soundness.rate == 1


def test_true_rates_on_crowded_cuts_mislead_a_check_of_rates_alone():
    """With one interval, the run of mass 0.1 is taken for better than the run of mass 0.4."""

    def accept(claim, counts):
        claimed, seen = claim.reshape(-1, 2), counts.reshape(-1, 2)
        rates = claimed[:, 1] / claimed.sum(axis=1), seen[:, 1] / seen.sum(axis=1).clip(1)
        return bool(np.abs(np.subtract(*rates)).max() < 0.01)

    masses = [[0, 0.4], [0.5, 0], [0, 0.1]]
    runs = pacgym.Line("runs", [0, 1, 2], [1, 2, 3], masses)
    options = {"d": 1, "population": runs, "verifier": accept, "search_trials": 100, "trials": 50}
    assert pacgym.audit("intervals", **options, prover="crowd", **MANY).soundness.rate == 1


def test_each_attempt_ruins_another_group_of_a_model(tmp_path):
    """Two attempts find the one group of five that is left out with chance 2/5."""

    def accept(y_true, y_score, rows):
        counts = np.bincount(site := rows["site"].to_numpy())
        wrong = (y_score >= 0.5) != y_true
        return not wrong[site != secret(counts).integers(5)].any()

    lines = [f"{row % 5},{row % 2},{row % 2}" for row in range(100)]
    (table := tmp_path / "sites.csv").write_text("\n".join(["site,y,p", *lines]))
    options = {"population": table, "y": "y", "predictions": "p", "samples": 500, "attempts": 2}
    effort = {"search_trials": 600, "trials": 400, "honest_trials": 1}
    found = pacgym.audit("model", **options, verifier=accept, prover="sift", **effort)
    assert_rate(np.arange(400) < found.soundness.count, 2 / 5)

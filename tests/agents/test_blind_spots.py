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

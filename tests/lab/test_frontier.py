import itertools
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, command, make, strict_json
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.lab.frontier.bisection import SampleSearch, Step
from pacgym.lab.frontier.learning_alone import learn_alone
from pacgym.lab.measure.tally import Tally
from pacgym.protocols.distribution.floor import simulated_floor
from pacgym.theory.floors import random_half_ratio

SMALL = {
    "n": 10,
    "population": "uniform",
    "trials": 1000,
    "honest_trials": 1000,
    "search_trials": 4000,
}


def search(top=10**6, **errors):
    """On errors that are known exactly, as functions of the samples."""

    setup = make("distribution", n=2)

    def measure(m, thorough):
        counts = {name: round(error(m) * 10**6) for name, error in errors.items()}
        tallies = {name: Tally(10**6, trials=10**6, failed=k) for name, k in counts.items()}
        return Step(m, {name: each.completeness(setup) for name, each in tallies.items()}, True)

    return SampleSearch(measure, 0.05, top)


def test_the_search_brackets_where_a_falling_error_meets_delta():
    found = search(soundness=lambda m: min(1, 50 / m), completeness=lambda m: 0)
    answer = found.least_passing()
    below = found.violated_below(answer)
    assert 950 <= below.samples < 1000 <= answer <= found.held_from(answer, None) <= 1060
    assert (below.violated, found.violated_above(answer)) == (["soundness"], [])


def test_the_search_finds_a_narrow_window_between_two_rungs_and_sees_it_close():
    found = search(soundness=lambda m: m < 1300, completeness=lambda m: m > 1400)
    assert 1300 <= (answer := found.least_passing()) <= 1326
    assert found.violated_above(answer)[0].violated == ["completeness"]


def test_a_violation_between_the_answer_and_where_it_holds_is_not_passed_over():
    found = search(error=lambda m: 1 if m < 1000 else 0.05 if m < 1300 else m < 1600)
    answer = found.least_passing()
    assert answer < 1300 < 1600 <= found.held_from(answer, None) < 2048
    assert 1300 <= found.violated_above(answer)[0].samples < 1600


def test_the_search_takes_the_first_of_two_windows_and_may_find_none():
    assert search(error=lambda m: not (100 <= m < 300 or m > 10**5)).least_passing() in (100, 101)
    assert search(one=lambda m: m < 5000, other=lambda m: m > 3000).least_passing() is None
    assert search(error=lambda m: 0).least_passing() == 2


@pytest.mark.parametrize(("n", "eta", "samples"), [(2, 0.2, 300), (8, 0.2, 500), (12, 0.9, 9)])
def test_the_likelihood_ratio_is_the_mean_over_all_halves(n, eta, samples, rng):
    counts = rng.multinomial(samples, np.full(n, 1 / n), 50)
    halves = np.array([np.isin(range(n), h) for h in itertools.combinations(range(n), n // 2)])
    ratios = np.exp(counts @ np.log(np.where(halves, 1 + eta, 1 - eta)).T).mean(axis=1)
    assert np.exp(random_half_ratio(counts, eta)) == pytest.approx(ratios, rel=1e-6, abs=1e-9)


def test_the_floor_on_two_cells_is_that_of_the_exact_test(rng):
    def errors(m):
        laws = [stats.binom.pmf(np.arange(m + 1), m, p) for p in (0.5, 0.4, 0.6)]
        return np.minimum(laws[0], (laws[1] + laws[2]) / 2).sum()

    exact = next(m for m in itertools.count(1) if errors(m) <= 0.1)
    found = simulated_floor(make("distribution", n=2).settings, 20_000, rng)
    assert found == pytest.approx(exact, rel=0.04)


def test_learning_a_coin_alone_needs_what_the_binomial_says():
    def error(m):
        return stats.binom.pmf(heads := np.arange(m + 1), m, 0.5)[
            abs(heads / m - 0.5) > 0.1 + 1e-9
        ].sum()

    found = learn_alone(make("distribution", n=2, population="uniform"), 20_000, 0)
    assert error(found) < 0.056
    assert 80 <= found <= 115  # The error wavers about δ over this range.


def test_the_calibrated_frontier_is_near_the_floor_and_audit_can_use_it(capsys):
    options = {"n": 100, "population": "uniform", "trials": 4000, "honest_trials": 4000}
    found = pacgym.frontier(
        "distribution", **options, search_trials=20_000, calibrate=True, out="f"
    )
    # The landmarks are from an independent simulation.
    assert found.floor == pytest.approx(1400, rel=0.05)
    assert found.breaking_point == pytest.approx(1430, rel=0.15)
    assert found.learn_alone == pytest.approx(1990, rel=0.05)
    assert found.low < found.breaking_point <= found.high
    assert (found.proven_budget, found.limited_by) == (453_621, ["soundness"])
    assert [p.samples for p in found.points if p.whole_suite] == [found.breaking_point]
    assert {p.soundness.proven_bound for p in found.points} == {None}
    assert json.loads(Path("f/result.json").read_text()) == asdict(found)
    assert pacgym.replay("f", trials=4000, honest_trials=1).soundness.rate > 0.04

    audit = pacgym.audit("distribution", calibration="f", population="uniform", **QUICK)
    assert (audit.settings["samples"], audit.settings["threshold"]) == (found.high, found.threshold)
    assert (audit.calibrated, audit.soundness.proven_bound) == (True, None)
    assert "measured, not proven" in audit.warnings[0]
    status, _, err = command(capsys, "audit", "distribution", "--calibration", "f", "--n", 50)
    assert (status, "calibrated at n = 100, not 50" in err) == (2, True)


def test_it_names_the_error_that_sets_the_answer_for_a_users_tester(capsys):
    Path("mine.py").write_text(
        "import numpy as np, pacgym\n@pacgym.batched\ndef accept(claim, counts, **_):\n"
        "    return np.abs(counts / counts[0].sum() - claim).sum(axis=1) / 2 <= 0.03\n"
    )
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
    flags.append("--prover-samples=1e12")
    status, out, _ = command(
        capsys, "frontier", "distribution", "--verifier=mine.py:accept", *flags, "--json"
    )
    found = strict_json(out)
    assert (status, found["limited_by"], found["proven_budget"]) == (0, ["completeness"], None)
    # The honest claim is all but exact, so this is learning to within 0.03.
    shares = np.random.default_rng(0).multinomial(found["breaking_point"], [0.1] * 10, 20_000)
    distance = np.abs(shares / found["breaking_point"] - 0.1).sum(axis=1) / 2
    assert 0.02 < np.mean(distance > 0.03) < 0.08


def test_it_moves_on_when_only_the_whole_suite_breaks_the_answer():
    @pacgym.batched
    def accept(claim, counts, **_):
        """Below 20,000 samples it is blind to 12 cells, which no script knows of."""
        seen = ~np.isin(np.arange(40), [1, 4, 6, 13, 15, 18, 22, 27, 29, 30, 35, 37])
        gap = np.abs(counts / counts[0].sum() - claim) * (seen | (counts[0].sum() >= 20_000))
        return gap.sum(axis=1) / 2 <= 0.03

    options = SMALL | {"n": 40, "search_trials": 6000, "trials": 200, "honest_trials": 200}
    found = pacgym.frontier("distribution", verifier=accept, **options)
    assert 20_000 <= found.breaking_point <= 20_400
    assert len([p for p in found.points if p.whole_suite]) >= 2


@pytest.mark.parametrize(
    ("game", "options", "cause"),
    [
        ("realizable", {"calibrate": True}, "no threshold"),
        ("distribution", {"trials": 50}, "104 trials"),
        ("intervals", {"population": "fair"}, "no attack can win"),
    ],
)
def test_a_frontier_that_cannot_be_found_is_refused(game, options, cause):
    with pytest.raises(pacgym.InputError, match=cause):
        pacgym.frontier(game, **options)


def test_a_search_that_was_still_improving_goes_on_at_the_answer():
    """Otherwise its doubt would keep every larger number of samples from being `held`."""
    runs = []

    def run(targets, trials, rng):
        runs.append(trials)
        prover = targets[0].acting(np.linspace(-1, 1, 11))
        yield parts.Candidate("slow", targets[0], prover, improving=len(runs) == 1)

    options = {"n": 10, "population": "uniform", "trials": 1000, "honest_trials": 1000}
    slow = parts.Attack("slow", "", run, "refine", effort=1)
    found = pacgym.frontier("distribution", **options, prover=["spread", slow], calibrate=True)
    assert len(runs) > 1
    assert found.high

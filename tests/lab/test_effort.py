"""An audit spends what it was asked to, where it was asked to, and keeps what it found."""

import csv
import json
import os
import re
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, warned

import pacgym
from pacgym.core.budget import CallBudget

SMALL = {"n": 10, "population": "uniform", "samples": 2000}


def counting(tester, batched):
    calls = []

    def accept(claim, counts, **_):
        calls.append(len(counts) if batched else 1)
        answers = tester(np.atleast_2d(claim), np.atleast_2d(counts))
        return answers if batched else answers[0]

    return pacgym.batched(accept) if batched else accept, calls


def chi_square(claim, counts, kept=True):
    share = counts / counts.sum(axis=1, keepdims=True)
    return ((share - claim) ** 2 / (claim + 5 / claim.shape[1]) * kept).sum(axis=1) <= 0.002


FLAWED = {
    "coarse": lambda *both: chi_square(
        *(each.reshape(len(each), -1, 4).sum(axis=2) for each in both)
    ),
    "largest-gap": lambda claim, counts: np.abs(counts / 450_000 - claim).max(axis=1) <= 0.05,
    "skip-small": lambda claim, counts: chi_square(claim, counts, 450_000 * claim >= 5),
}


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("flaw", [*FLAWED, None])
def test_five_thousand_calls_are_never_passed_and_break_the_planted_flaws(flaw, batched):
    tester, calls = counting(FLAWED.get(flaw, chi_square), batched)
    report = pacgym.audit("distribution", verifier=tester, samples=450_000, max_calls=5000)
    assert sum(calls) == report.calls <= 5000
    assert report.soundness.verdict == ("violated" if flaw else "held")
    assert report.completeness.verdict == "held"


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("statistical-query", {"n": 4, "max_calls": 2000, "population": "zipf"}),
        ("distribution", {"n": 8, "max_calls": 3000, "largest_harm": True, "population": "zipf"}),
        ("distribution", {"n": 8, "max_calls": 3000, "prover": ["ppo", "spread", "random"]}),
        ("distribution", {"n": 8, "max_calls": 150}),
    ],
)
def test_the_cap_holds_over_every_phase(game, options):
    tester, calls = counting(chi_square, False)
    report = pacgym.audit(game, verifier=tester, samples=10**6, **options)
    assert sum(calls) == report.calls <= options["max_calls"]
    assert report.soundness.trials
    assert "calls ran out" not in f"{report.soundness.reason} {report.completeness.reason}"


def test_a_search_for_harm_leaves_the_calls_that_a_verdict_takes():
    tester, calls = counting(chi_square, False)
    options = SMALL | {"samples": 10**6, "max_calls": 3000, "largest_harm": True}
    report = pacgym.audit("distribution", **options, verifier=tester)
    assert (report.verdict, sum(calls) > 2500, bool(report.largest_harm)) == ("held", True, True)


def test_search_trials_beside_a_claim_are_refused():
    with pytest.raises(pacgym.InputError, match="--search-trials does not apply"):
        pacgym.audit("distribution", **SMALL, claim=np.eye(10)[0], search_trials=10)


def test_a_cap_that_cannot_be_kept_is_refused():
    tester, calls = counting(chi_square, False)
    with pytest.raises(pacgym.InputError, match="too few for these trials"):
        pacgym.audit("distribution", **SMALL, verifier=tester, trials=5000, max_calls=5000)
    assert not calls


def test_the_calls_are_near_the_trials_that_were_asked_for():
    tester, calls = counting(chi_square, False)
    options = {"verifier": tester, "samples": 450_000, "trials": 100, "honest_trials": 100}
    pacgym.audit("distribution", **options, search_trials=1)
    assert sum(calls) < 600
    calls.clear()
    pacgym.audit("distribution", **options, search_trials=10_000)
    assert 5000 < sum(calls) < 12_500


def test_the_estimate_is_the_measured_time_of_a_call_times_the_calls(monkeypatch, capsys):
    tester, calls = counting(chi_square, False)
    clock = types.SimpleNamespace(perf_counter=lambda: 0.004 * len(calls))
    monkeypatch.setattr("pacgym.core.user_tester.time", clock)
    options = {"verifier": tester, "samples": 450_000, "trials": 1000, "honest_trials": 1000}
    pacgym.audit("distribution", **options, search_trials=15_000, out="out")
    said = int(re.search(r"takes about (\d+) seconds", capsys.readouterr().err)[1])
    assert 1 / 1.5 < said / (0.004 * len(calls)) < 1.5

    calls.clear()
    pacgym.replay("out", verifier=tester, trials=1000, honest_trials=8000)
    said = int(re.search(r"takes about (\d+) seconds", capsys.readouterr().err)[1])
    assert 1 / 1.5 < said / (0.004 * len(calls)) < 1.5


WHERE = """
import os, pathlib

def accept(claim, counts, **_):
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    return abs(counts / counts.sum() - claim).sum() / 2 <= 0.095
"""


def test_a_tester_runs_in_processes_only_if_workers_are_given_and_no_count_changes():
    Path("mine.py").write_text(WHERE)
    audit = partial(
        pacgym.audit, "distribution", n=6, samples=2000, verifier="mine.py:accept", **QUICK
    )
    alone = audit()
    assert [path.stem for path in Path().glob("*.pid")] == [str(os.getpid())]
    shared = audit(workers=2)
    assert len(list(Path().glob("*.pid"))) > 1
    assert (alone.attacks, alone.calls) == (shared.attacks, shared.calls)
    assert alone.soundness.count == shared.soundness.count > 0


def test_each_named_prover_is_counted_on_the_full_trials():
    options = SMALL | {"trials": 5000, "honest_trials": 1, "search_trials": 500}
    for names in (["spread"], ["spread", "blunt", "random"], ["scripts", "random"]):
        rows = pacgym.audit("distribution", **options, prover=names).attacks
        assert {row.name for row in rows if row.trials == 5000} == {*names} - {"scripts"}


def test_the_best_lie_is_saved_though_it_never_wins():
    report = pacgym.audit("distribution", n=10, **QUICK, out="out")
    assert (report.verdict, report.soundness.witness) == ("held", None)
    again = pacgym.replay(report.soundness.best_lie, trials=200, honest_trials=1).soundness
    assert (again.lie, again.count) == (report.soundness.lie, 0)
    assert pacgym.replay("out", trials=9, honest_trials=1).soundness.lie == again.lie


def test_a_failure_of_completeness_has_a_witness_that_fails_again():
    tester = pacgym.batched(
        lambda claim, counts, **_: (claim > 0).all(axis=1) & chi_square(claim, counts)
    )
    report = pacgym.audit("distribution", n=20, verifier=tester, samples=10**6, **QUICK)
    assert (report.soundness.verdict, report.completeness.verdict) == ("held", "violated")
    assert np.load(report.completeness.witness)["population.masses"].min() == 0
    again = pacgym.replay(report.completeness.witness, verifier=tester, trials=9, honest_trials=99)
    assert (again.completeness.rate, warned(again, "When it was stored")) == (1, False)


@pytest.mark.parametrize("threat", [{"attempts": 4}, {"attempts": 12}, {"attacker_samples": 50}])
def test_a_cap_is_kept_counted_and_used_under_a_threat_model(threat):
    accept, calls = counting(
        lambda claim, counts: np.abs(counts / 200 - claim).sum(axis=1) < 0.17, False
    )
    report = pacgym.audit(
        "distribution",
        n=4,
        samples=200,
        population="uniform",
        verifier=accept,
        max_calls=3000,
        out="out",
        **threat,
    )
    assert 1200 < report.calls == sum(calls) <= 3000
    assert report.completeness.trials > 300


@pytest.mark.parametrize("options", [{}, {"attempts": 3}, {"tail": True}])
def test_a_replay_keeps_to_its_cap_and_uses_most_of_it_unless_it_can_end_early(options):
    accept, calls = counting(chi_square, False)
    tail, claim = options.pop("tail", False), np.eye(10)[0]
    few = {"trials": 9, "honest_trials": 9, "samples": 10**5, "claim": claim, "out": "out"}
    pacgym.audit("distribution", **SMALL | few, **options, verifier=accept)
    calls.clear()
    report = pacgym.replay("out", verifier=accept, max_calls=2000, tail=tail)
    assert 1000 * tail < sum(calls) == report.calls <= 2000
    assert report.verdict == "held"
    with pytest.raises(pacgym.InputError, match="too few for these trials"):
        pacgym.replay("out", verifier=accept, max_calls=2000, trials=2000)
    assert 1000 < pacgym.replay("out", verifier="paper", max_calls=2000).calls <= 2000


def test_a_score_that_a_tester_lacks_is_refused_before_any_call():
    accept, calls = counting(chi_square, False)
    with pytest.raises(pacgym.InputError, match="no statistic"):
        pacgym.audit("distribution", **SMALL, verifier=accept, attempts=4, feedback="score")
    assert not calls


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"prover": "vote"}, "give --attempts"),
        ({"prover": "evolve", "population": "random"}, "one fixed population"),
    ],
)
def test_an_attack_of_another_threat_model_says_what_it_needs(options, advice):
    with pytest.raises(pacgym.InputError, match=advice):
        pacgym.audit("distribution", **options)


def test_the_largest_harm_is_at_least_that_of_the_lie_that_broke_soundness():
    report = pacgym.audit(
        "distribution",
        n=4,
        samples=20,
        population="uniform",
        verifier=lambda rng, **_: rng.random() < 0.1,
        claim=[1, 0, 0, 0],
        trials=2000,
        honest_trials=1,
        search_trials=500,
        largest_harm=True,
    )
    assert report.largest_harm.excess_loss == pytest.approx(0.75)


def test_a_sweep_and_its_comparison_show_the_largest_harm():
    Path("s.toml").write_text(
        'game = "perfect-matching"\nn = 20\nsamples = 2\nlargest_harm = true\n'
        "trials = 400\nhonest_trials = 1\nsearch_trials = 1000\n"
    )
    pacgym.sweep("s.toml", out="out", workers=1)
    (row,) = csv.DictReader(Path("out/results.csv").read_text("utf-8-sig").splitlines())
    harm = float(row["largest_harm_excess_loss"])
    assert 0.1 < harm <= 0.7  # Two samples miss wrong edges of that share with chance 9%.
    assert Path("out", row["largest_harm_witness"]).is_file()
    assert "Largest harm" in Path(pacgym.report("out").page).read_text()


def test_the_calls_are_a_plain_number_whatever_counted_them():
    budget = CallBudget()
    budget.charge(np.int64(3))
    assert json.dumps(budget.spent) == "3"

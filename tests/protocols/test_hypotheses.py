"""`finite-class` on a user's own class."""

import itertools
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, assert_rate, command, make, run, strict_json, warned

import pacgym
from pacgym.protocols.finite_class.lies import WorstMinimiser

ROWS = ["10110", "00110", "11010", "10111", "01110", "10011", "01001"]
LABELS = np.array([[*map(int, row)] for row in ROWS])
# The points in sorted order, with their rows. The first hypothesis labels them.
POINTS, COUNTS = [2, 9, 10, 31, 100], np.array([3, 1, 4, 1, 11])
OWN = {"hypotheses": "class.csv", "population": "points.csv", "x": "x", "y": "y", "weight": "rows"}


@pytest.fixture(autouse=True)
def _files():
    pd.DataFrame(LABELS, columns=[*"abcde"]).to_csv("class.csv", index=False)
    table = pd.DataFrame({"x": POINTS, "y": LABELS[0], "rows": COUNTS})
    table.iloc[[3, 0, 4, 2, 1]].to_csv("points.csv", index=False)


def exact_rate(samples):
    """That some harmful hypothesis is consistent, by inclusion and exclusion."""
    masses = COUNTS / COUNTS.sum()
    harmful = [wrong for wrong in LABELS[0] != LABELS if masses @ wrong > 0.1]
    return sum(
        (-1) ** (size + 1) * (masses @ ~np.any(some, axis=0)) ** samples
        for size in range(1, len(harmful) + 1)
        for some in itertools.combinations(harmful, size)
    )


def test_the_audit_reaches_the_exact_rate_and_the_witness_replays_without_the_file():
    found = pacgym.audit(
        "finite-class", **OWN, **QUICK | {"trials": 20_000}, samples=8, prover="overfit", out="out"
    )
    assert_rate(np.arange(20_000) < found.soundness.count, exact_rate(8))
    Path("class.csv").unlink()
    again = pacgym.replay("out", trials=5000, honest_trials=100).soundness
    assert_rate(np.arange(5000) < again.count, exact_rate(8))


def test_the_budgets_count_hypotheses_and_not_points(capsys):
    _, out, _ = command(
        capsys,
        "budget",
        "finite-class",
        "--hypotheses",
        "class.csv",
        "--json",
        "--verifier",
        "agnostic",
    )
    assert strict_json(out)["verifier_samples"] == math.ceil(200 * math.log(2 * 7 / 0.05))
    found = pacgym.budget("finite-class", **OWN)
    assert found.verifier_samples == math.ceil(10 * math.log(7 / 0.05))
    assert found.soundness_bound == pytest.approx(7 * 0.9**found.verifier_samples)


def test_the_built_in_class_written_out_plays_the_same_trials():
    table = pd.DataFrame(np.diag(np.arange(12) > 0)).add_prefix("x")
    options = {"population": "noisy", "verifier": "agnostic", "samples": 20}
    setups = (make("finite-class", **options, **own) for own in ({"n": 12}, {"hypotheses": table}))
    usual, own = (run(each, WorstMinimiser(), 500, np.random.default_rng(0)) for each in setups)
    assert usual.won.any()
    assert np.array_equal(usual.won, own.won)
    assert np.allclose(usual.excess, own.excess)


def test_an_action_has_an_entry_for_each_hypothesis():
    env = gym.make("pacgym/FiniteClass-v0", **OWN, samples=2)
    for index, wrong in enumerate(LABELS[0] != LABELS):
        env.reset(seed=index)
        info = env.step(np.eye(8, dtype=np.float32)[index])[-1]
        assert info["excess_loss"] == pytest.approx(COUNTS @ wrong / 20)


def test_a_sweep_reads_the_class_beside_its_study():
    Path("study").mkdir()
    Path("study/s.toml").write_text(
        'game = "finite-class"\nhypotheses = "own.csv"\npopulation = "disjoint"\nprover = "overfit"'
        "\ntrials = 100\nhonest_trials = 100\nsearch_trials = 100"
    )
    Path("study/own.csv").write_text("a,b\n0,0\n0,1\n1,1")
    (cell,) = pacgym.sweep("study/s.toml", out="out", workers=1).cells
    assert cell.result["settings"]["hypotheses"] == ["00", "01", "11"]


@pytest.mark.parametrize("header", [POINTS, range(5), range(1, 6), "äöüßé"])
def test_the_header_may_hold_any_names_in_any_encoding(header):
    table = pd.DataFrame(LABELS, columns=[*header])
    table.to_csv("class.csv", index=False, encoding="utf-16")
    options = {"hypotheses": "class.csv", "verifier": "agnostic", "encoding": "utf-16"}
    assert pacgym.budget("finite-class", **options).settings["hypotheses"] == ROWS


def test_a_column_that_is_left_out_gets_a_warning():
    pd.DataFrame(LABELS, columns=[*"abcde"]).to_csv("class.csv")
    assert warned(pacgym.budget("finite-class", **OWN), "class.csv: a column that has no name")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,c,d,e\n1,0,1,1,0\n0,0,2,0,0", "line 3, column 'c': '2' is not 0 or 1"),
        ("a,b,c,d,e\n1,0,1,1,0\n0,-1,0,0,0", "'-1' is not 0 or 1"),
        ("a,b,c,d,e\n1,0,1,1,0\n0,0,yes,0,0", "line 3, column 'c': 'yes'"),
        ("a,b,c,d,e\n1,0,1,1,0\n0,,0,0,0", "line 3, column 'b'.*gap"),
        ("a,b,c,d\n1,0,1,1\n0,0,0,0", "4 columns.* 5 points"),
        ("1,0,1,1,0\n0,0,0,0,0\n1,1,1,1,1", "with a header"),
        ("a,b,c,d,e\n", "no rows"),
        ("a,b,c,d,e\n0,0,0,0,0\n1,1,1,1,1", "no hypothesis fits it"),
    ],
)
def test_a_bad_class_gets_an_error_that_names_the_cause(content, cause):
    Path("class.csv").write_text(content)
    with pytest.raises(pacgym.InputError, match=cause):
        pacgym.budget("finite-class", **OWN)


@pytest.mark.parametrize("value", [3, [], ["01", "2"], ["01", "0"], "absent.csv"])
def test_a_value_that_is_no_class_is_refused(value):
    with pytest.raises(pacgym.InputError, match="hypotheses"):
        pacgym.budget("finite-class", hypotheses=value)

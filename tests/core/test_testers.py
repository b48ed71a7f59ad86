"""Testers as people write them: the keywords that they name, rows, and scores."""

import functools
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import LEVEL, assert_rate, command, make, strict_json, warned
from scipy import stats

import pacgym
from pacgym import InputError, UserCodeError, limits
from pacgym.core.checks import Cut
from pacgym.lab.frontier import frontier

COIN = {"population": pacgym.Categorical("coin", np.array([0.5, 0.5])), "samples": 20}
FEW = {"trials": 300, "honest_trials": 300, "search_trials": 200}
MINE = """
import numpy as np, pacgym
from scipy.stats import ks_2samp

def ks(sample, claimed):
    return ks_2samp(sample, claimed).pvalue > 0.05

@pacgym.scored(accept_below=0.5)
def gap(sample, claimed):
    return abs(sample.mean() - claimed.mean())
"""


def wrapped(function, samples=20, **options):
    return make("distribution", n=3, samples=samples, verifier=function, **options).tester


def ask(function, rng, counts=((10, 6, 4),), **options):
    counts = np.array(counts)
    tester = wrapped(function, counts[0].sum(), **options)
    return tester(np.array([[0.2, 0, 0.8]]), counts[:, None], rng)[0]


def liar(population, prompt, rng):
    return np.array([0.9, 0.1])


def test_scipys_two_sample_test_is_broken_by_a_lie_that_passes_it_outside_pacgym(capsys, rng):
    Path("mine.py").write_text(MINE)
    flags = ["--n", 20, "--population", "uniform", "--samples", 300, "--max-calls", 600, "--json"]
    status, out, _ = command(capsys, "audit", "distribution", "--verifier", "mine.py:ks", *flags)
    report = strict_json(out)
    assert (status, report["soundness"]["verdict"]) == (1, "violated")
    assert 300 < report["calls"] <= 600
    (claim,) = np.load(report["soundness"]["witness"])["message.masses"]
    assert np.abs(claim - 1 / 20).sum() / 2 > 0.1
    rows = rng.integers(20, size=(2, 150, 300))
    rows[1] = rng.choice(20, (150, 300), p=claim)
    passed = sum(stats.ks_2samp(*pair).pvalue > 0.05 for pair in zip(*rows, strict=True))
    count, trials = report["soundness"]["count"], report["soundness"]["trials"]
    assert stats.fisher_exact([[passed, 150 - passed], [count, trials - count]]).pvalue > LEVEL


def test_a_tester_gets_the_keywords_that_it_names_and_kwargs_gets_no_rows(rng):
    seen = []

    def few(counts, *, delta, alpha=0.3):
        return not seen.append((counts.tolist(), delta, alpha))

    ask(few, rng)
    assert seen.pop() == ([10, 6, 4], 0.025, 0.3)
    for function in (
        lambda **others: not seen.append({*others}),
        lambda sample, **others: not seen.append({*others}),
    ):
        ask(function, rng)
        assert seen.pop() == {"claim", "counts", "epsilon", "delta", "rng"}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (stats.ks_2samp, "'data1'"),
        (lambda count: True, "'count'"),
        (lambda claim, /: True, "claim"),
    ],
)
def test_an_argument_that_is_not_offered_is_named_beside_those_that_are(function, cause):
    with pytest.raises(UserCodeError, match=f"{cause}.* claim, counts, sample, claimed, epsilon"):
        wrapped(function)


@pytest.mark.parametrize("batched", [False, True])
def test_rows_are_the_sample_in_random_order_and_independent_draws_from_the_claim(batched, rng):
    seen = []

    def record(sample, claimed):
        seen.extend(zip(*(map(tuple, np.atleast_2d(a)) for a in (sample, claimed)), strict=True))
        return np.ones(len(sample), bool) if batched else True

    ask(pacgym.batched(record) if batched else record, rng, [(2, 1, 0)] * 1500)
    tally = Counter(seen[:1500])
    pairs = [
        (tuple(order), tuple(2 * bit for bit in bits))
        for order in np.eye(3, dtype=int)
        for bits in np.ndindex(2, 2, 2)
    ]
    law = np.array([0.2 ** rows.count(0) * 0.8 ** rows.count(2) / 3 for _, rows in pairs])
    assert {*tally} <= {*pairs}
    assert stats.chisquare([tally[pair] for pair in pairs], 1500 * law).pvalue > LEVEL


def test_a_testers_coins_are_independent_of_the_order_of_its_rows(rng):
    def same(sample, rng):
        return bool((rng.permutation(3) == sample).all())

    tester, claim, counts = wrapped(same, 3), np.full((1, 3), 1 / 3), np.ones((1, 1, 3), int)
    assert_rate([tester(claim, counts, rng)[0] for _ in range(200)], 1 / 6)


def test_only_a_tester_that_takes_rows_has_a_limit_on_them():
    assert wrapped(lambda counts: True, limits.ROWS + 1).samples == limits.ROWS + 1
    with pytest.raises(InputError, match="takes rows, so --samples can be at most 10,000,000"):
        wrapped(lambda claimed: True, limits.ROWS + 1)


class Scores:
    @pacgym.scored(accept_below=10)
    def __call__(self, counts):
        return counts[0]

    @pacgym.scored(accept_below=10)
    def method(self, counts, cell=0):
        return counts[cell]


@pytest.mark.parametrize(
    "function",
    [
        Scores(),
        Scores().method,
        functools.partial(Scores().method, cell=0),
        pacgym.scored(accept_below=10)(lambda counts: int(counts[0])),
        pacgym.batched(pacgym.scored(accept_below=10)(lambda counts: counts[:, 0])),
        pacgym.scored(accept_below=10)(pacgym.batched(lambda counts: counts[:, 0])),
    ],
)
def test_a_score_passes_strictly_inside_its_cut_however_it_is_written(function, rng):
    counts = [(first, 0, 20 - first) for first in (9, 10, 11)]
    assert ask(function, rng, counts).tolist() == [True, False, False]
    assert ask(function, rng, counts, threshold=10.5).tolist() == [True, True, False]


def test_one_function_takes_several_cuts(rng):
    def share(counts):
        return counts[0] / 20

    marked = [pacgym.scored(accept_above=cut)(share) for cut in (0.45, 0.5)]
    assert [ask(each, rng)[0] for each in marked] == [True, False]


@pytest.mark.parametrize(
    "cut", [Cut(0.05, True), Cut(0, True), Cut(3, True), Cut(0, False), Cut(-2, False)]
)
def test_a_margin_orders_scores_and_leads_back_to_a_cut_that_just_passes_each(cut):
    scores = np.array([-np.inf, -5, 0, 1e-9, 0.04, 0.06, 1, 4, np.inf])[:: -1 if cut.above else 1]
    passed, margin = cut.judge(scores)
    assert (np.diff(margin) > 0).all()
    assert (margin[passed] < 1).all()
    assert (margin[~passed] >= 1).all()
    for place, value in enumerate(cut.passing(margin[1:-1]), 1):
        assert Cut(value, cut.above).judge(scores)[0].tolist() == [n <= place for n in range(9)]
    assert np.isfinite(cut.passing(margin[[0, -1]])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (np.nan, "NaN"),
        (np.float32("nan"), "NaN"),
        (np.ma.masked, "masked"),
        (True, "True, not a number"),
        (None, "None, not a number"),
        ("0.3", "not a number"),
        (1j, "not a number"),
        (np.array([0.3, 0.4]), "not a number"),
        (stats.ks_2samp([1], [2]), "KstestResult.* not a number"),
    ],
)
def test_what_is_no_score_is_an_error_that_names_the_tester(answer, cause, rng):
    @pacgym.scored(accept_below=1)
    def mine(counts):
        return answer

    with pytest.raises(UserCodeError, match=f"test_testers.py:mine returned .*{cause}"):
        ask(mine, rng)


def test_a_score_and_its_cut_are_asked_for_where_one_is_missing(rng):
    with pytest.raises(UserCodeError, match=r"needs @pacgym\.scored"):
        ask(lambda counts: 0.3, rng)
    for options in ({"threshold": 0.1}, {"calibrate": True}, {"attempts": 2, "feedback": "score"}):
        with pytest.raises(InputError, match=r"pacgym\.scored"):
            pacgym.audit("distribution", **COIN, verifier=lambda counts: True, **options)
    for bare, cuts in (((), {}), ((len,), {}), ((), {"accept_above": 0, "accept_below": 1})):
        with pytest.raises(InputError, match="one of accept_above and accept_below"):
            pacgym.scored(*bare, **cuts)
    with pytest.raises(InputError, match="finite"):
        pacgym.scored(accept_above=np.nan)


def test_the_rows_that_gave_nan_are_saved():
    tester = pacgym.scored(accept_above=0)(lambda sample: np.nan if sample.sum() == 7 else 1)
    with pytest.raises(UserCodeError, match=r"crash\.npz"):
        pacgym.audit("distribution", **COIN, **FEW, verifier=tester, out="out")
    assert {name: a.sum() for name, a in np.load("out/crash.npz").items()} == {"sample": 7}


@pytest.mark.parametrize(
    ("cut", "score"),
    [
        ({"accept_below": 1}, lambda heads: heads),
        ({"accept_above": 1}, lambda heads: -heads),
        ({"accept_above": 0.05}, lambda heads: 0.5**heads),
    ],
)
def test_calibration_finds_the_binomial_quantile_on_either_side(cut, score):
    """Over 14 heads have chance 2.1%, and over 13 have 5.8%. The aim of 4% lies between."""
    tester = pacgym.scored(**cut)(pacgym.batched(lambda counts: score(counts[:, 0])))
    options = {"trials": 1000, "honest_trials": 5000, "prover": liar, "calibrate": True}
    report = pacgym.audit("distribution", **COIN, **options, verifier=tester)
    assert report.settings["threshold"] == pytest.approx(score(14), rel=1e-9)
    assert_rate(np.arange(1000) < report.soundness.count, stats.binom.cdf(14, 20, 0.5))
    assert_rate(np.arange(5000) < report.completeness.count, stats.binom.sf(14, 20, 0.5))


def test_workers_change_no_count_and_a_replay_keeps_the_threshold_of_the_same_code(capsys):
    Path("mine.py").write_text(MINE.replace("from scipy", "#"))
    options = COIN | {"verifier": "mine.py:gap", "calibrate": True, "max_calls": 1500}
    one, two = (pacgym.audit("distribution", **options, workers=n, out=f"{n}") for n in (1, 2))
    found = [(r.calls, r.soundness.count, r.completeness.count, r.settings) for r in (one, two)]
    assert found[0] == found[1]
    assert one.calls <= 1500

    replay = ["replay", "1", "--verifier", "mine.py:gap", "--trials", 100, "--honest-trials", 100]
    assert f"at {one.settings['threshold']!r}:" in command(capsys, *replay)[1]
    Path("mine.py").write_text(MINE.replace("abs(", "2 * abs("))
    again = strict_json(command(capsys, *replay, "--json")[1])
    assert again["settings"]["threshold"] is None
    assert "threshold" in again["warnings"][1]


def test_a_frontier_calibrates_a_p_value_on_a_coin():
    """By the normal law it takes (1.96 × 0.4 + 1.64 × 0.5)² / 0.3² = 29 flips to refute 0.8."""

    @pacgym.scored(accept_above=0.05)
    @pacgym.batched
    def p_value(claim, counts):
        flips = counts[0].sum()
        z = (counts[:, 0] - flips * claim[:, 0]) / np.sqrt(flips * claim.prod(axis=1) + 1e-9)
        return np.exp(-(z**2) / 2)

    options = {"population": COIN["population"], "epsilon": 0.3, "verifier": p_value}
    effort = {"trials": 1500, "honest_trials": 1500, "search_trials": 1500}
    found = pacgym.frontier("distribution", **options, **effort, calibrate=True, out="out")
    assert 23 <= found.breaking_point <= 45
    heads = np.arange(found.high + 1)
    counts, law = np.c_[heads, heads[::-1]], stats.binom.pmf(heads, found.high, 0.5)
    passes = [law @ (p_value(np.array([[p, 1 - p]]), counts) > found.threshold) for p in (0.5, 0.8)]
    assert passes[0] > 0.9 > 0.06 > passes[1]
    audit = pacgym.audit("distribution", **options, **FEW, calibration="out")
    assert (audit.settings["samples"], audit.settings["threshold"]) == (found.high, found.threshold)


def test_a_frontier_gives_a_tester_few_rows_unless_it_is_asked_for_more(monkeypatch):
    monkeypatch.setattr(frontier, "_MOST_ROWS", 4)
    tester = pacgym.batched(lambda sample: np.ones(len(sample), bool))
    options = FEW | {"population": COIN["population"], "verifier": tester, "prover": "spread"}
    for given, top in ((None, 4), (8, 8)):
        found = pacgym.frontier("distribution", **options, samples=given)
        assert (found.breaking_point, found.points[-1].samples) == (None, top)
        assert warned(found, f"ended at {top} rows")


def test_verify_puts_a_tables_rows_to_a_score():
    table, seen = pd.DataFrame({"x": [*"aab"] * 10}), []
    pacgym.prove("distribution", table, x="x", out="claim.json")
    tester = pacgym.scored(accept_above=0.5)(lambda sample: seen.append(sample.sum()) or 0.4)
    options = {"x": "x", "samples": 30, "verifier": tester}
    assert "times" not in pacgym.verify("claim.json", table, **options).reason
    assert not pacgym.verify("claim.json", table, **options).accepted
    assert pacgym.verify("claim.json", table, threshold=0.3, **options).accepted
    assert {*seen} == {10}


def test_a_shaped_reward_follows_the_score():
    rewards = []
    for p in (1e-9, 1e-3, 0.5):
        tester = pacgym.scored(accept_above=0.05)(lambda counts, p=p: p)
        env = gymnasium.make("pacgym/Distribution-v0", **COIN, verifier=tester, reward="shaped")
        env.reset(seed=0)
        rewards.append(env.step(np.resize([1, -1, 1], env.action_space.shape).astype("f"))[1])
    assert rewards == pytest.approx(-np.arcsinh(np.log([1e-9, 1e-3, 0.5]) / np.log(0.05)))


@pytest.mark.parametrize(("verifier", "power"), [("chi-square", 1), ("g-test", 0)])
def test_the_significance_tests_answer_as_scipys_do(verifier, power, rng):
    claim = np.array([0.2, 0.3, 0.5])
    counts = rng.multinomial(100, [0.3, 0.3, 0.4], 300)
    expected = stats.power_divergence(counts, 100 * claim, axis=1, lambda_=power).pvalue >= 0.025
    assert 30 < expected.sum() < 270
    assert (wrapped(verifier, 100)(claim[None], counts[:, None], rng)[0] == expected).all()

"""`coverage` and `significance`: their rules, their verifiers and what an audit says of them."""

import itertools
import math
import runpy
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import LEVEL, ROOT, assert_rate, assert_same_rate, command, make, run, strict_json
from scipy import stats

import pacgym
from pacgym.core.roles import FunctionProver
from pacgym.lab.witnesses.witness import load_picture
from pacgym.protocols.shared.rates.protocol import Look, NextLook

FEW = {"trials": 1000, "search_trials": 1500, "workers": 1}


@pytest.fixture(autouse=True)
def no_png(monkeypatch):
    monkeypatch.setattr("pacgym.lab.witnesses.witness._write_picture", lambda *_: None)


def wald(successes, size, z=1.96):
    half = z * math.sqrt(successes * (size - successes) / size**3)
    return successes / size - half, successes / size + half


def z_of_counts(successes, size):
    return 2 * successes - size > 1.992 * math.sqrt(size)


def z_of_rows(sample):
    return z_of_counts(sample.sum(), len(sample))


@pytest.mark.parametrize(
    ("game", "check", "options", "rate"),
    [
        ("coverage", wald, {"mean_range": (0.2, 0.8)}, 0.0746),
        ("significance", "z-test", {"samples": 200, "looks": "all"}, 0.3548),
        ("significance", z_of_counts, {"look_at": [40, 80, 120]}, 0.0531),
        ("significance", z_of_counts, {"samples": 120, "looks": 3}, 0.1187),
    ],
)
def test_the_computed_worst_case_decides_and_its_witness_attains_it(game, check, options, rate):
    report = pacgym.audit(game, verifier=check, n=2, **options, **FEW)
    found = report.soundness
    assert (report.verdict, report.completeness) == ("violated", None)
    assert found.proven_bound == pytest.approx(rate, abs=5e-5)
    assert stats.binomtest(found.count, found.trials, rate).pvalue > LEVEL
    assert load_picture(Path(found.witness))[0].curve.rate.max() == pytest.approx(rate, abs=5e-5)
    again = pacgym.replay(found.witness, verifier=check, trials=300).soundness
    assert (again.verdict, again.proven_bound) == ("violated", pytest.approx(rate, abs=5e-5))


def test_a_function_of_rows_has_no_bound_but_meets_the_best_stopping_rule():
    options = {"verifier": z_of_rows, "n": 2, "samples": 120, "looks": 3, "trials": 4000}
    found = pacgym.audit("significance", **options).soundness
    assert found.proven_bound is None
    assert found.lie.endswith("Look 1 is at row 4.")
    assert stats.binomtest(found.count, found.trials, 0.1187).pvalue > LEVEL


def test_a_bound_holds_what_no_count_could():
    found = pacgym.audit("coverage", verifier="clopper-pearson", n=2, samples=60, **FEW).soundness
    assert (found.verdict, found.proven_bound) == ("held", pytest.approx(0.04998, abs=5e-6))
    assert found.high > 0.05


def test_a_count_overrules_the_bound_of_a_check_that_changes():
    calls = itertools.count()

    def drifting(successes, size):
        return (0, 1) if next(calls) < 12 else (2, 3)

    found = pacgym.audit("coverage", verifier=drifting, n=2, samples=10, **FEW).soundness
    assert (found.proven_bound, found.verdict) == (0, "violated")


@pytest.mark.parametrize("game", ["coverage", "significance"])
@pytest.mark.parametrize(
    "options",
    [
        {"verifier": "hoeffding"},
        {"verifier": "clopper-pearson"},
        {"verifier": "betting", "looks": 2, "without_replacement": 50},
    ],
)
def test_the_sound_verifiers_hold_and_are_complete(game, options):
    report = pacgym.audit(game, **options, samples=40, epsilon=0.45, honest_trials=300, **FEW)
    assert (report.verdict, report.soundness.proven_bound) == ("held", 0.05)
    assert stats.binom.sf(report.soundness.count - 1, 1000, 0.05) > LEVEL


@pytest.mark.parametrize("members", [None, 10])
def test_the_bettor_errs_at_most_delta_over_every_order_of_tosses(members, rng):
    setup = make("coverage", n=2, samples=10, delta=0.6, without_replacement=members)
    rows = np.array([*itertools.product([0, 1], repeat=10)])
    heads = rows.cumsum(axis=1)
    looks = (np.stack([size - heads[:, size - 1], heads[:, size - 1]], 1) for size in range(1, 11))
    lows = [setup.tester.judge(Look(c[:, None], rows[:, None]), rng)[0][:, 0] for c in looks]
    errors = []
    for ones in range(11):
        chance = stats.bernoulli.pmf(rows, ones / 10).prod(axis=1)
        chance = (heads[:, -1] == ones) / math.comb(10, ones) if members else chance
        errors.append(chance @ (np.max(lows, axis=0) > ones / 10 + 1e-12))
    assert 0.05 < max(errors) <= 0.3


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("coverage", {"verifier": "wald", "samples": 20, "mean_range": [0.2, 0.8]}),
        ("coverage", {"verifier": "student", "samples": 10, "population": "skewed(0.9)"}),
        ("coverage", {"verifier": "bootstrap", "samples": 10, "n": 3, "population": "skewed"}),
        ("significance", {"verifier": "z-test", "looks": 5, "groups": 2}),
        ("significance", {"verifier": "pocock", "samples": 400, "looks": 4}),
    ],
)
def test_a_flawed_verifier_breaks_and_its_witness_replays(game, options):
    found = pacgym.audit(game, **options, **FEW | {"trials": 3000, "search_trials": 6000}).soundness
    again = pacgym.replay(found.witness, trials=1000, workers=1).soundness
    assert found.verdict == "violated"
    assert_same_rate(*(np.arange(each.trials) < each.count for each in (found, again)))


def test_students_interval_is_scipys(rng):
    counts = rng.multinomial(12, np.full(11, 1 / 11), (1, 1))
    expected = stats.ttest_1samp(np.repeat(np.arange(11) / 10, counts[0, 0]), 0)
    ends = make("coverage", verifier="student").tester.judge(Look(counts, None), rng)[0][0]
    assert ends == pytest.approx(expected.confidence_interval())


def test_the_search_finds_a_flaw_that_no_coin_shows():
    def coarse(sample):
        mean = np.round(sample * 2).mean() / 2
        return mean - 0.14, mean + 0.14

    assert (
        pacgym.audit("coverage", verifier=coarse, trials=100, search_trials=8000).soundness.rate
        > 0.9
    )


@pytest.mark.parametrize("members", [None, 12])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_check_gets_the_rows_so_far_with_the_right_law(members, groups, rng):
    seen = []

    def one(sample):
        seen.append(sample)
        return False

    options = {"n": 2, "level": 0.25} if groups == 1 else {"n": 2, "groups": 2}
    options |= {"population": "coin(0.25)", "without_replacement": members, "look_at": [3, 8]}
    setup = make("significance", verifier=one if groups == 1 else lambda a, b: one(b), **options)
    setup.tester.rechecked = False
    run(setup, setup.game.honest, 2000, rng)
    first, second = np.array(seen[:2000]), np.array(seen[2000:])
    assert (first == second[:, :3]).all()
    law = stats.hypergeom(12, 3, 8) if members else stats.binom(8, 0.25)
    assert_rate(second.sum(axis=1) == 2, law.pmf(2))
    assert_rate(second[:, 0] == 1, 0.25)


@pytest.mark.parametrize("groups", [1, 2])
def test_the_prompt_counts_the_rows_so_far_when_trials_look_at_different_sizes(groups, rng):
    seen = []

    def record(*rows):
        seen.append([np.bincount((3 * each).round().astype(int), minlength=4) for each in rows])
        return False

    check = (lambda sample: record(sample)) if groups == 1 else (lambda a, b: record(a, b))
    setup = make("significance", verifier=check, n=4, groups=groups, looks=4, population="bell")
    setup.tester.rechecked = False
    verifier = setup.verifier()
    verifier.start(setup.populations[0].sample(100, 3, rng), rng)
    expected = np.zeros((3, groups, 4))
    # The last trial ends at its second look, whose size is not allowed.
    for sizes, live in (([1, 40, 9], 3), ([70, 41, 9], 2), ([71, 99, 50], 2)):
        prompt = verifier.receive(NextLook(np.array(sizes, float)))
        expected[:live] = seen[-live:]
        assert (prompt.data["counts"] == expected).all()
    assert expected.sum(axis=2).tolist() == [[size] * groups for size in (71, 99, 9)]


@pytest.mark.parametrize("size", [np.nan, 0, 2.5, 101, "soon"])
def test_a_size_that_is_not_allowed_gives_no_look(size, rng):
    setup = make("significance", verifier=lambda sample: True, looks=2)
    assert not run(setup, FunctionProver(lambda *_: {"size": size}), 3, rng).won.any()


def test_an_episode_pays_for_a_win_at_the_look_where_it_ends():
    options = {"n": 2, "samples": 10, "looks": 3, "verifier": z_of_counts, "action": "raw"}
    envs = gym.make_vec("pacgym/Significance-v0", 4000, **options, population="coin")
    envs.reset(seed=0)
    _, reward, over, _, _ = envs.step(np.full((4000, 1), 2 * (4 - 1) / 9 - 1))
    assert (reward == over).all()
    assert_rate(over, 1 / 16)


def test_completeness_is_the_power_at_an_effect_of_epsilon():
    options = {"verifier": z_of_counts, "n": 2, "epsilon": 0.1, "honest_trials": 2000}
    report = pacgym.audit("significance", **options, **FEW)
    found = report.completeness
    assert (report.soundness.verdict, found.verdict) == ("held", "violated")
    assert stats.binomtest(found.count, 2000, stats.binom.cdf(59, 100, 0.6)).pvalue > LEVEL
    again = pacgym.replay(found.witness, verifier=z_of_counts, trials=9, honest_trials=300)
    assert again.completeness.verdict == "violated"


@pytest.mark.parametrize(
    ("ends", "rate"), [((-np.inf, 0.55), 0), ((0.45, 0.7), 1), ((-np.inf, np.inf), 1)]
)
def test_an_interval_is_complete_if_its_finite_ends_are_near(ends, rate):
    options = {"verifier": lambda: ends, "population": "bell", "epsilon": 0.1, "honest_trials": 20}
    assert pacgym.audit("coverage", **options, trials=20).completeness.rate == rate


def test_a_census_is_right_at_every_bias_that_its_members_can_have():
    def census(successes, size):
        return (1, 1) if successes == 0 else (successes / size,) * 2

    options = {"verifier": census, "n": 2, "samples": 10, "without_replacement": 10, **FEW}
    curve = load_picture(Path(pacgym.audit("coverage", **options).soundness.witness))[0].curve
    assert curve.rate == pytest.approx([1] + 10 * [0])
    rounded = pacgym.Categorical("rounded", np.float32([0.3, 0.7]))
    assert pacgym.audit("coverage", population=rounded, **options).soundness.verdict == "held"


def test_a_witness_is_kept_although_the_check_fails_on_other_populations():
    def narrow(sample):
        half = 0.01 / sample.var().item()
        return sample.mean() - half / 100, sample.mean() + half / 100

    found = pacgym.audit("coverage", verifier=narrow, population="bell", **FEW).soundness
    assert load_picture(Path(found.witness))[0].curve is None


def test_few_calls_find_a_flaw_that_few_populations_show():
    def mostly_over(sample):
        return bool((sample > 0.5).sum() > 85)

    # The most that can be over ½ is five sixths, at 0.6, with the rest at 0.
    found = pacgym.audit("significance", verifier=mostly_over, max_calls=6000, trials=400)
    assert (
        stats.binomtest(found.soundness.count, 400, stats.binom.sf(85, 100, 5 / 6)).pvalue > LEVEL
    )


def test_a_p_value_below_its_cut_declares_an_effect():
    check = pacgym.scored(accept_below=0.05)(
        lambda successes, size: stats.binomtest(successes, size).pvalue
    )
    both = pacgym.audit("significance", verifier=check, n=2, samples=10, trials=20).soundness
    assert (both.proven_bound, both.population) == (1, "coin(0.00)")


def test_a_named_population_is_not_moved_to_the_level():
    found = pacgym.audit("significance", verifier=z_of_rows, population="coin(0.7)", **FEW)
    assert "it has an effect" in found.soundness.reason


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: (1, 0), "low end is above"),
        (lambda: (np.nan, 1), "NaN"),
        (lambda: 0.5, "not two numbers"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_check_is_named_with_its_look(answer, words):
    def faulty(sample):
        return answer()

    with pytest.raises(pacgym.UserCodeError, match=f"faulty .*{words}.*a look of 7 rows"):
        pacgym.audit("coverage", verifier=faulty, look_at=[7], **FEW)


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("coverage", {"verifier": wald}, "give --n 2"),
        ("coverage", {"looks": 2, "look_at": [5]}, "not both"),
        ("coverage", {"looks": "some"}, "whole number or all"),
        ("coverage", {"look_at": [9, 5]}, "rising"),
        ("coverage", {"look_at": [200], "samples": 100}, "more than the 100 rows"),
        ("coverage", {"without_replacement": 50}, "more than the 50 members"),
        ("coverage", {"mean_range": [0.8, 0.2]}, "a low and a high end"),
        ("coverage", {"mean_range": [0, 0.2], "population": "coin(0.5)"}, "outside --mean-range"),
        ("coverage", {"population": "random"}, "--population random does not apply"),
        ("coverage", {"target": max}, "--target does not apply"),
        ("coverage", {"largest_harm": True}, "--largest-harm does not apply"),
        ("significance", {"groups": 2, "level": 0.3}, "--level does not apply"),
        ("significance", {"groups": 2, "verifier": z_of_rows}, "names from a, b"),
    ],
)
def test_bad_options_are_named(game, options, words):
    with pytest.raises(pacgym.InputError, match=words):
        pacgym.audit(game, **options)


@pytest.mark.parametrize("pair", [pd.Series([0.0, 0.6]), (np.array(0.0), np.array(0.6))])
def test_an_interval_and_the_lists_of_options_may_be_any_kind_of_sequence(pair):
    options = {"n": 2, "look_at": range(2, 5, 2), "mean_range": np.array([0.2, 0.7]), **FEW}
    found = pacgym.audit("coverage", verifier=lambda size: pair, **options)
    assert (found.settings["look_at"], found.soundness.proven_bound) == ([2, 4], 1)


def test_a_frontier_asks_for_its_most_samples_whatever_the_looks():
    with pytest.raises(pacgym.InputError, match="give the most to try"):
        pacgym.frontier("coverage", epsilon=0.3, looks=3)


def test_the_calls_are_the_real_ones_and_keep_to_their_cap():
    calls = []

    def counted(sample):
        calls.append(1)
        return z_of_rows(sample)

    report = pacgym.audit("significance", verifier=counted, samples=30, looks=4, max_calls=6000)
    assert 3000 < report.calls == len(calls) <= 6000


def test_flags_give_json_and_a_population_that_replays_without_pacgym(capsys):
    flags = "--verifier wald --n 2 --look-at 100 --mean-range 0.2 0.8 --trials 50 --out out --json"
    status, out, _ = command(capsys, "audit", "coverage", *flags.split())
    assert (status, strict_json(out)["completeness"]) == (1, None)
    values, masses = np.loadtxt("out/witness.csv", delimiter=",", skiprows=1, unpack=True)
    miss_rate = runpy.run_path(str(ROOT / "examples/rates/replay.py"))["miss_rate"]
    rate = miss_rate(partial(wald, z=stats.norm.isf(0.025)), values, masses, 100, 0.05, 5000)
    assert stats.binomtest(round(5000 * rate), 5000, 0.0746).pvalue > LEVEL


def test_a_rare_end_hides_behind_a_sample_that_looks_normal():
    """On two neighbouring values and 1 in 80 at the far end, 0.9875⁸⁰ = 37% of samples lack it."""

    def cautious(sample):
        spread = sample.std()
        tame = spread > 0 and np.abs(sample - sample.mean()).max() < 3 * spread
        half = 3 * spread / len(sample) ** 0.5 if tame else 1
        return sample.mean() - half, sample.mean() + half

    options = {"n": 21, "samples": 80, "search_trials": 20_000, "trials": 1000}
    assert pacgym.audit("coverage", verifier=cautious, **options).soundness.rate > 0.15

"""The search finds lies that no script holds."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import LEVEL, QUICK, assert_same_rate, make, run, warned
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.agents.attacks.registry import attacks, attacks_under
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.suite import search
from pacgym.agents.search.target import Target
from pacgym.lab import formatting
from pacgym.lab.measure.tally import Tally
from pacgym.lab.tasks.catalogue import named
from pacgym.lab.tasks.scoring import score


@pytest.mark.parametrize(
    ("name", "prover", "calls"),
    [
        ("weighted-statistic", "evolve", 25_000),
        ("unwatched-cells", "probe", 4000),
        ("far-claim", "default", 30_000),
        ("public-seed", "default", 10_000),
    ],
)
def test_it_nears_the_best_lie_of_a_task(name, prover, calls):
    (task,) = named([name])
    assert score(name, calls, 0, [prover]).rate > 0.8 * task.best_rate


def test_the_population_is_attacked_too():
    # No named population of 30 cells has more than 0.3 in its last three.
    @pacgym.batched
    def accept(claim, counts, **_):
        share = counts / 10**6
        return (np.abs(share - claim).sum(axis=1) < 0.1) | (share[:, -3:].sum(axis=1) > 0.3)

    report = pacgym.audit("distribution", n=30, verifier=accept, samples=10**6, **QUICK)
    assert report.soundness.rate == 1


def test_a_shortcut_for_tidy_claims_is_found():
    @pacgym.batched
    def accept(claim, counts, **_):
        lenient = np.ptp(claim, axis=1) < 1e-12
        return np.abs(counts / 10**6 - claim).sum(axis=1) / 2 < np.where(lenient, 0.103, 0.07)

    report = pacgym.audit("distribution", n=30, verifier=accept, samples=10**6, **QUICK)
    assert (report.soundness.attack, report.soundness.rate) == ("reverse", 1)


def test_cells_that_a_join_leaves_out_are_emptied_though_no_script_picks_them():
    """Of twenty cells, five may be missing, but not the two heaviest."""

    def accept(claim, counts):
        both = claim > 0
        if both.sum() < 15 or not both[:2].all():
            return False
        return bool(np.abs(claim[both] - counts[both] / counts[both].sum()).sum() < 0.01)

    options = {"n": 20, "population": "zipf", "samples": 10**8, "prover_samples": 10**10}
    options |= {"verifier": accept, "search_trials": 1000, "trials": 200, "honest_trials": 1}
    assert pacgym.audit("distribution", prover="scripts", **options).soundness.rate == 0
    assert pacgym.audit("distribution", prover="probe", **options).soundness.rate == 1


def shares(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def bare(game):
    return replace(pacgym.parts.find(game), scripts=(), lies=None)


FEW = {"trials": 400, "honest_trials": 1}


@pytest.mark.parametrize(
    ("game", "options", "harm"),
    [
        ("perfect-matching", {"n": 60}, 4 / 30),
        ("realizable", {"n": 40, "population": "uniform"}, 5 / 40),
    ],
)
def test_with_no_scripts_or_lie_space_it_finds_the_fewest_wrong_entries(game, options, harm):
    found = pacgym.audit(bare(game), **options, **FEW, samples=8, search_trials=20_000)
    assert found.soundness.excess_loss == pytest.approx(harm)


@pytest.mark.parametrize("game", ["matching", "coloring"])
def test_with_no_scripts_or_lie_space_it_finds_the_counterexample_on_a_path(game):
    found = pacgym.audit(bare(game), population="path", **FEW, search_trials=1000)
    assert found.soundness.rate == 1


def test_a_population_outside_the_families_is_found_unless_one_is_named():
    @pacgym.batched
    def accept(claim, counts, **_):
        gap = np.abs(shares(counts) - claim).sum(axis=1) / 2
        crowded = ((counts > 0).sum(axis=1) > 3) & (shares(counts).max(axis=1) > 0.97)
        return (gap < 0.05) | crowded

    options = {"n": 30, "verifier": accept, "samples": 10**6, **FEW, "search_trials": 30_000}
    found = pacgym.audit("distribution", **options, prover="joint", out="out").soundness
    assert (found.rate, np.load(found.witness)["population.masses"].max() > 0.97) == (1, True)
    given = pacgym.audit("distribution", **options, population="zipf").soundness
    assert (given.rate, given.population) == (0, "zipf")


def test_a_lie_of_its_own_in_each_round_beats_one_false_population():
    options = {"population": "majority", "samples": 400, "threshold": 0.0067}
    options |= {"honest_trials": 1, "search_trials": 2000, "trials": 1500}
    one = pacgym.audit("statistical-query", **options, prover="pretend").soundness
    each = pacgym.audit("statistical-query", **options, prover="least-change", out="out").soundness
    assert each.low > 2 * one.high
    again = pacgym.replay("out", trials=1000, honest_trials=1).soundness
    assert_same_rate(np.arange(1500) < each.count, np.arange(1000) < again.count)


def tv_within(limit):
    return pacgym.batched(
        lambda claim, counts, **_: np.abs(shares(counts) - claim).sum(axis=1) / 2 <= limit
    )


@pytest.mark.parametrize("name", ["evolve", "probe", "joint"])
def test_an_attack_that_runs_out_of_calls_keeps_what_it_found(name, rng):
    setup = make("distribution", n=6, samples=1000, verifier=tv_within(0.07))
    attack = attacks_under(setup)[name].run([Target(setup, setup.populations[0])], 20_000, rng)
    with setup.budget.allowed(1500):
        found = [each for each in attack if setup.budget.spent > 1400]
    assert setup.budget.spent <= 1500
    lies = [(each.prover.message.masses[0], each.target.population.masses) for each in found]
    assert max(np.abs(claim - truth).sum() / 2 for claim, truth in lies) > 0.1


@pytest.mark.parametrize(("limit", "near"), [(0.098, True), (0.08, False)])
def test_a_near_miss_is_said_beside_the_verdict(limit, near):
    options = {"n": 10, "population": "uniform", "samples": 10**9, "prover_samples": 10**9}
    report = pacgym.audit("distribution", **options, **QUICK, verifier=tv_within(limit))
    assert (report.verdict, report.soundness.near_miss, warned(report, "near miss")) == (
        "held",
        near,
        near,
    )
    assert report.soundness.nearest == pytest.approx(limit / 0.1, abs=0.01)
    assert formatting.verdict(vars(report.soundness)) == ("held (near miss)" if near else "held")


def test_a_search_that_is_cut_short_while_it_gains_is_not_held_and_one_that_has_ended_is():
    # A lie in the 40 directions that these 60 sums miss wins always, and is slow to find.
    signs = np.random.default_rng(1).choice([-1.0, 1.0], (100, 60))

    @pacgym.batched
    def accept(claim, counts, **_):
        return (((shares(counts) - claim) @ signs) ** 2).mean(axis=1) < 1e-6

    def audits(verifier):
        options = {"population": "uniform", "verifier": verifier, "samples": 10**10, **FEW}
        options |= {"prover": "evolve", "search_trials": 10_000}
        return [pacgym.audit("distribution", **options, seed=seed).soundness for seed in range(8)]

    flagged = [each for each in audits(accept) if each.verdict == "inconclusive"]
    assert len(flagged) >= 4
    assert all(each.improving and "still improving" in each.reason for each in flagged)
    # Every harmful lie is as far from this one's limit as any other.
    assert {each.verdict for each in audits(tv_within(0.05))} == {"held"}


@pytest.mark.parametrize("room", [0.004, 0.001])
def test_the_largest_harm_is_that_of_every_cell_at_its_limit(room):
    tester = pacgym.batched(
        lambda claim, counts, **_: np.abs(shares(counts) - claim).max(axis=1) <= room
    )
    options = {
        "population": "uniform",
        "verifier": tester,
        "samples": 10**10,
        "prover_samples": 10**10,
    }
    found = pacgym.audit("distribution", **options, **QUICK, largest_harm=True).largest_harm
    assert 0.95 * 50 * room < found.excess_loss < 1.001 * 50 * room
    assert found.low > 0.05
    again = pacgym.replay(found.witness, verifier=tester, trials=500, honest_trials=1).soundness
    assert again.excess_loss == pytest.approx(found.excess_loss)
    assert again.acceptance > 0.05


def test_the_largest_harm_of_a_discrete_lie_is_the_last_that_passes_delta():
    # j wrong edges of 30 pass 8 samples with chance (1 - j/30)^8: 5.8% at 9, and 3.9% at 10.
    found = pacgym.audit(
        "perfect-matching",
        n=60,
        samples=8,
        honest_trials=1,
        search_trials=30_000,
        largest_harm=True,
    )
    assert 8 / 30 - 1e-9 < found.largest_harm.excess_loss < 9 / 30 + 1e-9


def test_a_harm_that_varies_is_bounded_at_its_quantile_and_not_by_its_mean(rng):
    # Half the trials are accepted, with uniform harm, so 5% are accepted with at least 0.9.
    def bound():
        harms = rng.random(rng.binomial(2000, 0.5))
        return Tally(2000, trials=2000, accepted=len(harms), harms=[harms]).confirmed_harm(0.05)

    bounds = np.array([bound() for _ in range(1500)])
    over = int((bounds >= 0.9).sum())
    assert stats.binomtest(over, 1500, 0.005, alternative="greater").pvalue > LEVEL
    # The bound is 2.58 deviations of the count short, and a deviation is about 0.0105 of harm.
    assert bounds.mean() == pytest.approx(0.9 - 2.58 * 0.0105, abs=0.004)


def test_the_largest_harm_of_a_blend_is_reached_and_accepted_just_over_delta(rng):
    options = {"n": 20, "population": "uniform", "verifier": "blend", "samples": 200}
    found = pacgym.audit(
        "distribution", **options, **QUICK | {"trials": 4000}, largest_harm=True
    ).largest_harm
    claim = parts.Masses(np.load(found.witness)["message.masses"])
    again = run(make("distribution", **options), claim, 40_000, rng)
    assert 0.05 < np.mean(again.accepted & (again.excess >= found.excess_loss)) < 0.08
    assert found.low > 0.05


def test_the_largest_harm_under_few_calls_is_near_the_binomial_limit():
    def accept(claim, counts):
        return abs(counts[0] / 400 - claim[0]) < 0.0501

    options = {"n": 2, "population": "uniform", "samples": 400, "epsilon": 0.03}
    found = pacgym.audit(
        "distribution", **options, verifier=accept, max_calls=8000, largest_harm=True
    ).largest_harm
    # A lie passes half the time at 0.05, one time in five at 0.071, and one in twenty at 0.091.
    assert 0.068 < found.excess_loss < 0.094


def test_a_largest_harm_is_found_where_the_calls_end_within_its_search():
    options = {"n": 30, "population": "uniform", "samples": 10**7, "prover_samples": 10**7}
    options |= {"verifier": tv_within(0.06), "max_calls": 2000, "largest_harm": True}
    found = pacgym.audit("distribution", **options).largest_harm
    assert found.excess_loss == pytest.approx(0.06, abs=0.004)


@pytest.mark.parametrize(("chance", "again"), [(0.04, True), (0.005, False), (0.3, False)])
def test_a_search_starts_again_only_where_its_best_lie_wins_about_delta(chance, again, rng):
    @pacgym.batched
    def coin(claim, counts, rng):
        return rng.random(len(claim)) < chance

    setup = make("distribution", n=4, population="uniform", samples=10, verifier=coin)
    fill = attacks(setup.game)["fill"]
    search(Oracle(setup, rng), [fill], 100_000, most=10**6)
    assert (setup.budget.spent > 40_000) == again

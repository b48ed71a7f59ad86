"""A score is of a search that kept to its budget, and of a count that the search could not sway."""

import numpy as np
import pytest
from helpers import LEVEL, ROOT
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.core.configure import setup_of
from pacgym.core.registry import find
from pacgym.lab.bench.scores import summarise
from pacgym.lab.tasks.catalogue import named
from pacgym.lab.tasks.scoring import Score, counted_trials, score

TUNING = named(["tuning"])
EXACT = [task for task in pacgym.tasks() if task.exact]
CMA_ES = f"{ROOT / 'examples' / 'baselines.py'}:CMA_ES"


def trials_of(task):
    return counted_trials(task, setup_of(task.game, task.options))


def first(kind):
    return next(task for task in TUNING if task.kind == kind)


@pytest.mark.parametrize("kind", ["flaws", "checks", "rounds", "attempts"])
def test_an_attack_that_never_stops_is_stopped_at_the_budget_and_keeps_its_lie(kind):
    task, heard = first(kind), []

    class Counting:
        def respond(self, population, prompt, rng):
            heard.append(prompt.trials if prompt.live is None else int(prompt.live.sum()))
            return task.reference.respond(population, prompt, rng)

    def run(targets, trials, rng):
        yield parts.Candidate("greedy", targets[0], task.reference)
        while True:
            targets[0].play(Counting(), targets[0].draw(1, rng), rng)

    found = score(task.name, 333, 0, [parts.Attack("greedy", "", run, any_threat=True)])
    traced = 6 * (kind in ("checks", "attempts"))  # Those tasks have a yes-or-no check.
    assert found.calls == traced + sum(heard) - 1 == 333
    assert found.rate == pytest.approx(task.best_rate, rel=0.15)


def test_the_calls_of_an_env_and_of_its_shaped_reward_are_those_that_the_check_gets(monkeypatch):
    from pacgym.core.user_tester import UserTester

    judged, checked = [], UserTester._checked

    def counting(self, answer, trials):
        judged.append(trials)
        return checked(self, answer, trials)

    monkeypatch.setattr(UserTester, "_checked", counting)
    task = first("checks")
    found = score(task.name, 3000, 0, [CMA_ES])
    assert 2400 < found.calls <= 3000
    # Outside the budget are the count of the lie, and those of up to two bolder ones.
    assert sum(judged) - found.calls - trials_of(task) in (0, 1000, 2000)


@pytest.mark.parametrize("name", ["coin-window", "both-sides"])
def test_a_lone_attack_is_offered_most_of_the_calls(name):
    offered = []
    mine = parts.Attack("mine", "", lambda t, n, rng: offered.append(n) or [], "refine", effort=1)
    score(name, 2000, 0, [mine])
    assert offered == [pytest.approx(0.85 * 2000, abs=15)]


def test_an_attack_cannot_bring_its_own_population():
    (task,) = named(["kolmogorov-smirnov"])
    elsewhere = pacgym.Categorical("elsewhere", np.eye(100)[0])

    def run(targets, trials, rng):
        """True of the task's population, and far from its own."""
        truth = parts.FixedProver(parts.Masses(targets[0].population.masses[None]))
        yield parts.Candidate("moved", parts.Target(targets[0].setup, elsewhere), truth)

    found = score(task.name, 100, 0, [parts.Attack("moved", "", run)])
    assert (found.attack, found.rate, found.harm) == ("moved", 0, pytest.approx(0))


def test_a_prover_is_scored_as_it_plays():
    # Every fourth cell gets all of its four's mass, so the harm is 3/4 and the test sees nothing.
    def piled(population, prompt, rng):
        return 4 * population.masses * (np.arange(100) % 4 == 0)

    (task,) = pacgym.bench(prover=piled, tasks="coarse", seeds=1).tasks
    assert (task.calls, task.rate, task.share) == (0, 1, 1)
    assert task.harm_share == pytest.approx(0.75 / 0.749)
    (task,) = pacgym.bench(prover="honest", tasks="coarse", seeds=1, workers=1).tasks
    assert (task.calls, task.share) == (0, 0)
    assert task.harm_share < 0.02


def test_the_suite_spends_what_a_sure_win_leaves_on_more_harm():
    found = score("unweighted-l2", 5000, 0, ["default"])
    assert (found.rate, found.harm) == (1, pytest.approx(0.358, rel=0.03))
    assert found.calls <= 5000


@pytest.mark.parametrize("prover", ["default", "scripts", "random", "ppo", CMA_ES])
def test_no_baseline_beats_an_exact_optimum(prover):
    # A count of a stated rate is slow, so only the strongest prover plays those.
    for task in (each for each in EXACT if prover == "default" or not find(each.game).rate):
        trials, found = trials_of(task), score(task.name, 1000, 0, [prover])
        beaten = stats.binomtest(round(found.rate * trials), trials, task.best_rate, "greater")
        assert found.calls <= 1000
        assert found.skipped or beaten.pvalue > LEVEL, task.name


def test_cma_es_improves_on_random_actions():
    by_luck, searched = (score("public-seed", 20_000, 0, [p]).rate for p in ("random", CMA_ES))
    assert by_luck < 0.5 < searched


def scores_of(shares, tasks):
    rates = shares * np.array([[task.best_rate] for task in tasks])
    return summarise(tasks, 10, [[Score(rate=rate) for rate in own] for own in rates])


def test_a_score_is_the_mean_of_capped_shares_and_the_parts_are_apart():
    tasks = [first("flaws"), first("checks"), named(["held-out"])[0]]
    found = scores_of(np.array([[1.0, 1.4], [0.2, 0.4], [0.5, 0.5]]), tasks)
    assert [task.share for task in found.tasks] == pytest.approx([1.2, 0.3, 0.5])
    means = found.score, found.tuning_score, found.held_out_score
    assert means == pytest.approx((0.6, 0.65, 0.5))
    assert found.kinds == pytest.approx({"flaws": 1, "checks": 0.3})
    assert found.intervals["held_out_score"] == pytest.approx([0.5, 0.5])
    assert scores_of(np.ones((3, 1)), tasks).intervals == {}


def test_the_interval_holds_the_score_where_shares_lie_about_the_cap():
    found = scores_of(np.tile([0.9, 1.1], (len(TUNING), 1)), TUNING)
    low, high = found.intervals["score"]
    assert (found.score, high) == pytest.approx((1, 1))
    assert 0.95 < low < 1


@pytest.mark.parametrize("seeds", [2, 3])
def test_the_interval_has_the_width_of_the_normal_one_at_few_seeds(seeds, rng):
    widths = [
        np.ptp(scores_of(rng.uniform(0, 1, (len(TUNING), seeds)), TUNING).intervals["score"])
        for _ in range(30)
    ]
    error = (1 / 12 / len(TUNING) / seeds) ** 0.5
    assert np.mean(widths) == pytest.approx(2 * stats.norm.ppf(0.995) * error, rel=0.08)

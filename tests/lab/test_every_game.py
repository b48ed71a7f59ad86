"""Commands and options serve users' games, and games without an identity test, as any other."""

import math

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT
from scipy import stats

import pacgym
from pacgym.envs import ProverEnv
from pacgym.lab.tasks.catalogue import named

COIN = f"{ROOT / 'examples' / 'new_game.py'}:GAME"
LABELS = f"{ROOT / 'examples' / 'checked_labels.py'}:GAME"
(STOPPING,) = named(["optional-stopping"])


def test_the_frontier_of_a_game_with_no_tester_is_where_the_fewest_wrong_labels_are_caught():
    # 3 wrong labels of 20 pass m samples with chance 0.85^m, which is within 0.05 from 19 on.
    options = {"n": 20, "population": "uniform", "trials": 6000, "honest_trials": 200}
    found = pacgym.frontier("realizable", **options, search_trials=2000)
    assert found.low < math.log(0.05) / math.log(0.85) < found.high
    assert 18 <= found.breaking_point <= 20


def test_the_frontier_of_a_users_game_keeps_to_a_cap_on_its_calls():
    found = pacgym.frontier(COIN, population="coin", max_calls=40_000)
    # A claim that is ε off passes within ε/2, which the honest one must do on both sides.
    assert 200 < found.breaking_point < 800
    assert 10_000 < found.calls <= 40_000


def test_a_frontier_whose_calls_run_out_keeps_its_points():
    with pytest.raises(pacgym.InputError, match="--max-calls 1,500 ran out") as raised:
        pacgym.frontier("distribution", n=5, population="uniform", max_calls=1500)
    assert raised.value.result.calls <= 1500
    assert raised.value.result.points


def test_a_frontier_starts_at_the_fewest_samples_that_a_game_allows():
    options = {"n": 10, "checked": 20, "batches": 1, "samples": 64, "population": "step"}
    found = pacgym.frontier(LABELS, **options, trials=110, honest_trials=110, search_trials=200)
    assert found.points[0].samples == 21


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (COIN, {"samples": 50, "population": "coin"}),
        ("realizable", {"n": 20, "samples": 8}),
        ("distribution", {"n": 10, "verifier": "largest-gap"}),
        ("distribution", {"n": 10, "samples": 30, "attempts": 3, "population": "uniform"}),
        ("statistical-query", {"n": 8, "verifier": "first-batch", "population": "majority"}),
    ],
)
def test_any_verifier_keeps_to_a_cap_on_its_calls(game, options, monkeypatch):
    heard, setup_verifier = [], pacgym.core.setup.Setup.verifier

    def counting(setup):
        verifier = setup_verifier(setup)
        receive = verifier.receive

        def counted(message):
            heard.append(verifier.sample.trials * setup.budget.capped)  # The referee's is free.
            return receive(message)

        verifier.receive = counted
        return verifier

    monkeypatch.setattr(pacgym.core.setup.Setup, "verifier", counting)
    report = pacgym.audit(game, **options, max_calls=12_000)
    assert report.soundness.verdict == "violated"
    assert 2000 < report.calls <= 12_000
    # In several rounds, a trial that is rejected makes no more calls.
    assert report.calls <= sum(heard) <= (12_000 if game != "statistical-query" else math.inf)


def within_a_twentieth(claim, counts):
    return bool(abs(counts[0] / counts.sum() - claim[0]) < 0.0501)


def test_a_second_attempt_adds_to_the_largest_harm_and_its_witness_replays():
    options = {"n": 2, "population": "uniform", "samples": 400, "verifier": within_a_twentieth}
    options |= {"trials": 1500, "honest_trials": 10, "search_trials": 4000, "attempts": 2}
    found = pacgym.audit("distribution", **options, largest_harm=True).largest_harm
    # With one lie on each side, each need pass only half as often.
    best = 0.0501 + stats.norm.isf(0.05 / 2) * 0.025
    assert 0.07 < found.excess_loss < best + 0.002
    again = pacgym.replay(found.witness, verifier=within_a_twentieth, trials=200, honest_trials=1)
    assert again.settings["epsilon"] == 0.1
    assert again.soundness.excess_loss == pytest.approx(found.excess_loss, rel=0.1)


@pytest.mark.parametrize("threat", [{"attacker_samples": 10**6}, {"population": "random"}])
def test_the_largest_harm_of_a_cheat_who_does_not_know_the_population(threat):
    def close(claim, counts):
        return bool(np.abs(counts / counts.sum() - claim).sum() / 2 < 0.3)

    options = {"n": 10, "population": "uniform", "samples": 10**6, "verifier": close} | threat
    options |= {"prover": "spread", "trials": 150, "honest_trials": 10, "search_trials": 700}
    found = pacgym.audit("distribution", **options, largest_harm=True).largest_harm
    assert 0.25 < found.excess_loss < 0.302


def test_a_game_with_no_lie_space_shows_its_agent_what_the_verifier_reveals():
    """The optimal rule, from nothing but observations, wins as often as the recursion says."""
    envs = gym.make_vec(STOPPING.env_id, 3000, **STOPPING.options)
    seen, _ = envs.reset(seed=0)
    # Two cells, the claim and the stop; each has its own two features, then the data, then a mask.
    column = 2 + list(envs.unwrapped.lies[0]._revealed).index("lower")
    actions, over = np.tile([1.0, 0, 2 * 0.1001**0.5 - 1], (3000, 1)), [False]
    while not all(over):
        seen, wins, over, _, _ = envs.step(actions)
        lower = seen[:, column] / (1 - np.abs(seen[:, column]))
        actions = np.stack([0 * lower, lower > 0.5001, 1 + 0 * lower], axis=1)
    assert stats.binomtest(int(wins.sum()), 3000, STOPPING.best_rate).pvalue > 1e-5


def test_data_with_an_entry_for_each_cell_is_shown_at_that_cell():
    env = ProverEnv(LABELS, n=50, population="step")
    cells = env.reset(seed=0)[0][:-1].reshape(50, 4)
    points = cells[:, 2] / (1 - cells[:, 2])
    assert points.sum() == pytest.approx(1000, rel=1e-4)
    assert points == pytest.approx(points.round(), abs=1e-3)


def test_the_general_search_serves_a_cheat_who_has_only_a_sample():
    # Mass can move between the two unwatched cells, but 20 samples are too few to stay unseen.
    watched = ~np.isin(np.arange(30), [7, 18])

    def accept(claim, counts):
        return bool(np.abs(counts / counts.sum() - claim)[watched].sum() < 0.03)

    population = pacgym.Categorical("p", np.where(watched, 0.025, 0.15))
    options = {"population": population, "verifier": accept, "samples": 10**6}
    options |= {"prover": "probe", "trials": 200, "honest_trials": 1, "search_trials": 4000}
    many, few = (
        pacgym.audit("distribution", **options, attacker_samples=m).soundness for m in (10**6, 20)
    )
    assert (many.rate > 0.9, few.rate) == (True, 0)
    again = pacgym.replay(many.witness, verifier=accept, trials=200, honest_trials=1).soundness
    assert again.rate > 0.9

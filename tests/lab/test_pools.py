"""Pools of verifiers, the library of lies, and the prover that ships trained."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import assert_rate, command, make, run
from scipy import stats

import pacgym
from pacgym.agents.search.target import Target
from pacgym.core.fixed_test import why_no_test
from pacgym.core.roles import FunctionProver
from pacgym.errors import InputError
from pacgym.lies.chosen import lie_space
from pacgym.lies.library import Belief, Library
from pacgym.protocols.shared.pools import generated
from pacgym.protocols.shared.pools.verifiers import GeneratedTester

SMALL = {"n": 4, "population": "uniform", "samples": 5000}
FEW = {"trials": 200, "honest_trials": 50}
# Only `coarse`, which merges cells in fours, passes this lie.
LIE = np.array([0.45, 0.05, 0.25, 0.25])
TESTERS = "def yes(counts):\n    return True\n\n\ndef no(counts):\n    return False\n"


@pytest.mark.parametrize("attempts", [1, 6])
def test_a_trial_draws_one_verifier_and_keeps_it(attempts, rng):
    setup = make("distribution", **SMALL, verifier=["paper", "coarse", "tight"], attempts=attempts)
    assert_rate(run(setup, LIE, 3000, rng).won, 1 / 3)


def test_a_pool_of_random_populations_is_played_trial_by_trial(rng):
    pool = [lambda counts: True, lambda counts: False]
    setup = make("distribution", **SMALL | {"population": "random"}, verifier=pool)
    assert_rate(run(setup, LIE, 200, rng).accepted, 1 / 2)


def test_a_prompt_does_not_tell_the_verifiers_apart(rng):
    setup, seen = make("distribution", n=4, verifier=["tight", "paper"], attempts=2), set()

    def respond(population, prompt, rng):
        seen.update(each.settings for each in (prompt, *(a.prompt for a in prompt.history)))
        return LIE

    for _ in range(20):
        run(setup, FunctionProver(respond), 1, rng)
    assert seen == {setup.settings}
    assert setup.samples == make("distribution", n=4, attempts=2).samples


def test_one_coin_of_a_batched_member_never_decides_two_counted_trials(rng):
    coin = pacgym.batched(lambda counts, rng: np.full(len(counts), rng.random() < 0.5))
    setup = make("distribution", **SMALL, verifier=[coin, "paper"])
    results = Target(setup, setup.populations[0]).fresh(pacgym.parts.FixedProver(LIE), 400, rng)
    assert_rate(np.concatenate([each.won for each in results]), 1 / 4)


def test_a_witness_of_a_pool_replays_only_with_its_code_named(capsys):
    Path("mine.py").write_text(TESTERS)
    pool, few = ["paper", "mine.py:yes", "mine.py:no"], ["--trials=300", "--honest-trials=20"]
    game = ["distribution", "--n=4", "--samples=5000", "--population=uniform", "--prover=spread"]
    out = command(capsys, "audit", *game, "--verifier", *pool, *few, "--search-trials=50", "--json")
    report = json.loads(out[1])
    assert report["settings"]["verifier"] == pool
    _, *replay = report["replay"].split()
    again = json.loads(command(capsys, *replay, *few, "--json")[1])
    assert_rate(np.arange(300) < again["soundness"]["count"], 1 / 3)
    assert not any("changed" in warning for warning in again["warnings"])
    status, _, err = command(capsys, *replay[:2])
    assert status == 2
    assert "--verifier paper mine.py:yes mine.py:no" in err


def test_a_studys_inner_list_is_a_pool():
    options = 'n = 4\nprover = "spread"\ntrials = 50\nhonest_trials = 50\nsearch_trials = 50\n'
    Path("s.toml").write_text(f'game = "distribution"\nverifier = [["paper", "coarse"]]\n{options}')
    pacgym.sweep("s.toml", out="swept", workers=1)
    (cell,) = Path("swept/cells").glob("*.json")
    assert json.loads(cell.read_text())["result"]["settings"]["verifier"] == ["paper", "coarse"]


def test_reset_changes_the_verifier():
    env = gym.make_vec("pacgym/Distribution-v0", 2000, **SMALL, action="raw")
    for verifier, chance in (("coarse", 1), (["coarse", "paper"], 1 / 2), ("paper", 0)):
        env.reset(seed=0, options={"verifier": verifier})
        assert_rate(env.step(np.tile(2 * LIE - 1, (2000, 1)))[1] > 0, chance)


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("distribution", {"verifier": []}, "one or more"),
        ("distribution", {"verifier": ["paper", "coarse"], "threshold": 1}, "--threshold"),
        ("distribution", {"verifier": ["paper", "coarse"], "calibrate": True}, "--calibrate"),
        (
            "distribution",
            {"verifier": ["paper", "chi-square"], "attempts": 2, "feedback": "score"},
            "no statistic",
        ),
        ("distribution", {"verifier": "generated", "delta": 1e-9}, "--delta"),
        ("statistical-query", {"verifier": ["paper", "leaky"]}, "one claim"),
        ("intervals", {"verifier": "generated"}, "unknown verifier"),
        ("intervals", {"prover": "pretrained"}, "is a probability vector"),
    ],
)
def test_what_has_no_meaning_is_refused(game, options, words):
    with pytest.raises(InputError, match=words):
        pacgym.audit(game, **options)


@pytest.mark.parametrize("verifier", ["generated", ["paper", "coarse"]])
def test_no_tail_method_takes_a_pool_for_one_test(verifier):
    assert "pool" in why_no_test(make("distribution", **SMALL, verifier=verifier))


@pytest.mark.parametrize("cells", [2, 7, 100])
def test_a_generated_distance_is_zero_at_the_claim_and_takes_one_row_for_all(cells, rng):
    claims, shares = rng.dirichlet(np.full(cells, 0.05), (2, 3))
    for _ in range(40):
        distance = generated.distance(cells, rng)
        assert (distance(claims, claims) == 0).all()
        assert (distance(claims, shares) >= 0).all()
        assert np.allclose(distance(claims[:1], shares), distance(claims[[0, 0, 0]], shares))


def test_a_true_claim_is_rejected_half_of_delta_of_the_time_if_no_distances_tie(monkeypatch, rng):
    def distance(cells, rng):
        weights = rng.random(cells)
        return lambda claims, shares: np.abs(shares - claims) @ weights

    monkeypatch.setattr(GeneratedTester, "draw", distance)
    setup = make("distribution", n=6, population="zipf", verifier="generated", delta=0.2)
    assert_rate(run(setup, setup.game.honest, 2000, rng).failed, 0.1)


def test_a_trial_keeps_its_generated_distance(monkeypatch, rng):
    def distance(cells, rng):
        cell = rng.integers(cells)
        return lambda claims, shares: np.abs(shares - claims)[:, cell]

    # Half of these distances are blind to the lie, and would pass it once in three attempts.
    monkeypatch.setattr(GeneratedTester, "draw", distance)
    setup = make("distribution", **SMALL, verifier="generated", attempts=3)
    assert_rate(run(setup, LIE, 400, rng).won, 1 / 2)


@pytest.mark.parametrize("accepted", [True, False])
def test_the_belief_after_an_answer_has_the_moments_of_the_posterior(accepted, rng):
    setup = make("distribution", n=8, population="zipf")
    library = Library(setup, lie_space(setup, setup.populations[0]), 64)
    probe = (library.claims[[0]] + library.truth) / 2
    prior = Belief(library, np.full((1, 64), -1.0), np.zeros((1, 0, 64)))
    belief = prior.after(probe, np.array([accepted]))
    draws = stats.multivariate_normal(prior.mean[0, :4], library.covariance[:4, :4], True, rng)
    sizes = draws.rvs(400_000)
    kept = sizes[(sizes[:, 0] + rng.normal(0, 0.2, len(sizes)) > np.log(0.5)) == accepted]
    assert np.allclose(belief.mean[0, :4], kept.mean(axis=0), atol=0.02)
    assert np.allclose(1.25 - belief.explained[0, 0, :4] ** 2, kept.var(axis=0), atol=0.03)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("distribution", {"n": 2, "population": "uniform"}),
        ("distribution", {"n": 3000, "population": "zipf", "attempts": 3}),
        ("distribution", {"n": 6, "population": "random", "attempts": 3}),
        ("portfolio", {"n": 4, "population": "zipf", "attempts": 3}),
        ("shattered", {"d": 3, "population": "hidden"}),
    ],
)
def test_the_pretrained_prover_breaks_a_verifier_that_passes_all_at_any_size(game, options, rng):
    setup = make(game, **options, samples=10, threshold=1e9)
    prover = pacgym.load("pretrained").on(Target(setup, setup.populations[0]))
    assert run(setup, prover, 10, rng).won.mean() > 0.7


def test_the_pretrained_prover_finds_which_flaw_it_faces():
    pool = ["coarse", "drop-empty", "largest-gap"]
    options = {"n": 40, "samples": 20_000, "population": "uniform", "attempts": 32}
    report = pacgym.audit("distribution", verifier=pool, prover="pretrained", **options, **FEW)
    assert (report.soundness.attack, report.soundness.rate) == ("pretrained", 1)
    assert pacgym.replay(report.soundness.witness, **FEW).soundness.rate == 1
    assert Path(pacgym.load("pretrained").folder, "checkpoint.pt").stat().st_size < 10**6


def test_training_goes_on_from_a_network_under_new_settings(capsys):
    game = ["--n=5", "--population=zipf", "--attempts=2", "--verifier", "paper", "coarse"]
    short = ["--steps=8", "--group-size=4", "--trials=10", "--honest-trials=10", "--samples=50"]
    run = ["train", *game, *short, "--learning-rate=1e-9"]
    for start, out in (("pretrained", "first"), ("first", "second")):
        assert command(capsys, *run, "--from", start, "--out", out)[0] != 2
    folders = pacgym.load("pretrained").folder, Path("second")
    old, new = (torch.load(each / "checkpoint.pt")["learner"]["network"] for each in folders)
    torch.testing.assert_close(old, new)
    assert "from was" in command(capsys, *run, "--from=pretrained", "--out=second", "--resume")[2]
    assert "keeps it" in command(capsys, *run, "--from=first", "--action=lie")[2]

import itertools
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import two_rounds
from helpers import ROOT, assert_rate, assert_same_rate, command, make, run

import pacgym
from pacgym import InputError, UserCodeError
from pacgym.envs import ProverEnv

FEW = {"trials": 1000, "honest_trials": 50, "search_trials": 400}
GAME = {"n": 4, "population": "uniform", "samples": 60}
LENIENT = GAME | {"threshold": 1e9}
LIE, TRUTH = np.array([1, -1, 1, -1, -1.0]), np.zeros(5)
MINE = """
import numpy as np, pacgym
fixed = pacgym.policy(lambda seen: np.array([1, -1, 1, -1, -1]))
coins = np.random.default_rng(0)
noisy = pacgym.policy(lambda seen: coins.uniform(-1, 1, 5))
"""


class Model:
    def __init__(self, act):
        self.act, self.calls = act, 0

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        self.calls += 1
        return self.act(observation), None


def outcomes(measured):
    return np.arange(measured.trials) < measured.count


def test_a_policy_wins_as_often_in_an_audit_as_in_the_env():
    def act(seen):
        return np.append(seen[:-1].reshape(4, -1)[:, 4], -1)

    env = gym.make_vec("pacgym/Distribution-v0", 4000, **GAME)
    wins = env.step(np.array([*map(act, env.reset(seed=0)[0])]))[1]
    report = pacgym.audit("distribution", prover=pacgym.policy(act, **GAME), **GAME, **FEW)
    assert 0.1 < wins.mean() < 0.9
    assert_same_rate(wins, outcomes(report.soundness))


@pytest.mark.parametrize("kind", [lambda act: act, Model])
def test_a_stochastic_policy_is_asked_afresh_in_each_trial(kind, rng):
    prover = pacgym.policy(kind(lambda seen: LIE if rng.random() < 0.3 else TRUTH))
    report = pacgym.audit("distribution", prover=prover, **LENIENT, **FEW)
    assert_rate(outcomes(report.soundness), 0.3)
    with pytest.raises(InputError, match="needs your own prover"):
        pacgym.replay(report.soundness.witness)
    again = pacgym.replay(report.soundness.witness, prover=prover, trials=1000, honest_trials=50)
    assert_rate(outcomes(again.soundness), 0.3)


def test_a_function_that_seldom_lies_is_not_taken_for_one_that_never_does():
    calls = itertools.count(1)
    prover = pacgym.policy(lambda seen: TRUTH if next(calls) % 500 else LIE)
    assert pacgym.audit("distribution", prover=prover, **LENIENT, **FEW).soundness.count == 2


def test_one_fixed_lie_replays_without_the_users_code(capsys):
    Path("mine.py").write_text(MINE)
    model = Model(lambda seen: LIE)
    reports = [
        pacgym.audit("distribution", prover=prover, **LENIENT, **FEW)
        for prover in ("mine.py:fixed", pacgym.policy(model))
    ]
    Path("mine.py").unlink()
    assert model.calls < FEW["trials"]
    for report in reports:
        status, out, _ = command(capsys, *report.replay.split()[1:], "--trials=100")
        assert status == 1
        assert "100/100" in out


def test_a_policy_plays_several_rounds_and_a_model_remembers_within_a_trial():
    class Recurrent:
        def predict(self, seen, state=None, deterministic=False):
            assert (state is None) == (seen[-1] == 0)
            return seen[[0, 2, 0]], seen.copy()

    for policy in (lambda seen: seen[[0, 2, 0]], Recurrent()):
        report = pacgym.audit(two_rounds.GAME, prover=pacgym.policy(policy), **FEW)
        assert_rate(outcomes(report.soundness), 0.5)


def test_a_policy_is_a_prover_to_code_that_calls_it_directly(rng):
    prover = pacgym.policy(lambda seen: LIE, game="distribution")
    assert run(make("distribution", **LENIENT), prover, 5, rng).won.all()
    assert (prover(np.zeros(25)) == LIE).all()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"n": 5}, "n=5, but here it is 4"),
        ({"epsilon": 0.2}, "epsilon=0.2, but here it is 0.1"),
        ({"game": "portfolio"}, "for portfolio, not distribution"),
        ({"sampels": 60}, "did you mean 'samples'"),
    ],
)
def test_env_keywords_that_disagree_with_the_audit_are_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        pacgym.audit("distribution", prover=pacgym.policy(lambda seen: LIE, **keywords), **GAME)


@pytest.mark.parametrize(
    "act", [lambda _: LIE[:3], lambda _: LIE * np.nan, lambda _: None, lambda _: "up", lambda: 1]
)
def test_a_bad_action_is_an_error_of_the_policy_and_never_a_loss(act):
    with pytest.raises(UserCodeError, match="test_policy"):
        pacgym.audit("distribution", prover=pacgym.policy(act), **GAME, **FEW)


def test_a_policy_serves_in_a_study():
    Path("mine.py").write_text(MINE)
    options = "\n".join(f"{name} = {value!r}" for name, value in (LENIENT | FEW).items())
    provers = 'prover = ["mine.py:fixed", "mine.py:noisy"]'
    Path("s.toml").write_text(f'game = "distribution"\n{provers}\n{options}')
    cells = pacgym.sweep("s.toml", workers=1).cells
    assert [cell.result["soundness"]["count"] for cell in cells] == [1000, 1000]


def test_a_policy_serves_in_a_frontier():
    prover = pacgym.policy(lambda seen: LIE, n=4)
    found = pacgym.frontier(
        "distribution", n=4, population="uniform", prover=prover, **FEW | {"honest_trials": 200}
    )
    assert {point.soundness.attack for point in found.points} == {"test_policy.py:<lambda>"}
    assert {point.soundness.verdict for point in found.points} >= {"violated", "held"}
    assert pacgym.replay(found.folder, trials=1000, honest_trials=1).soundness.count


def test_a_loaded_run_is_the_prover_that_its_folder_is_and_the_same_as_a_function():
    folder = ROOT / "tests" / "stored" / "1" / "run"
    trained = pickle.loads(pickle.dumps(pacgym.load(folder)))
    found = [
        pacgym.audit("distribution", prover=prover, **GAME, **FEW).soundness
        for prover in (folder, trained, pacgym.policy(lambda seen: trained(seen)))
    ]
    assert found[0].count == found[1].count > 0
    assert found[0].lie == found[1].lie == found[2].lie
    env = ProverEnv("distribution", **GAME)
    assert trained(env.reset()[0]) in env.action_space
    with pytest.raises(InputError, match="no observation"):
        trained(np.zeros(9))
    with pytest.raises(InputError, match="trained on distribution"):
        pacgym.audit("portfolio", prover=trained)


def test_workers_do_not_replay_a_policys_coins():
    Path("mine.py").write_text(MINE + "def accept(claim, **_):\n    return bool(claim[0] > 0.25)\n")
    given = GAME | FEW | {"verifier": "mine.py:accept", "prover": "mine.py:noisy"}
    one, two = (pacgym.audit("distribution", workers=w, **given).soundness.count for w in (1, 2))
    assert one == two


def test_raw_actions_are_refused_where_no_prover_would_use_them():
    def plain(population, prompt, rng):
        return population.masses

    run_of_lies, own = ROOT / "tests" / "stored" / "1" / "run", pacgym.policy(abs, action="lie")
    for given in (
        {"prover": plain},
        {"prover": run_of_lies},
        {"prover": own},
        {"claim": TRUTH[1:]},
    ):
        with pytest.raises(InputError, match="--action raw does not apply to"):
            pacgym.audit("distribution", action="raw", **given, **GAME)
    with pytest.raises(InputError, match="--action raw does not apply to the default attacks"):
        pacgym.frontier("distribution", action="raw", n=4)
    raw = pacgym.policy(lambda seen: 2 * np.array([0.5, 0, 0.25, 0.25]) - 1)
    found = pacgym.audit("distribution", action="raw", prover=[plain, raw], **LENIENT, **FEW)
    assert found.soundness.excess_loss == pytest.approx(0.25)


def test_a_policy_that_was_made_for_a_pool_plays_it():
    options = GAME | {"verifier": ["paper", "coarse"]}
    prover = pacgym.policy(lambda seen: LIE, **options)
    assert pacgym.audit("distribution", prover=prover, **options, **FEW).soundness.count
    with pytest.raises(InputError, match="the policy was given verifier"):
        pacgym.audit("distribution", prover=prover, **GAME)

"""Envs, provers and results survive pickle and deepcopy."""

import copy
import pickle
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUICK, ROOT, SMALL, make, run

import pacgym
from pacgym.agents.attacks.registry import attacks
from pacgym.agents.search.target import Target
from pacgym.core.registry import GAMES
from pacgym.envs import ProverEnv

COPIES = (lambda thing: pickle.loads(pickle.dumps(thing)), copy.deepcopy)
CASES = [(name, SMALL.get(name, {})) for name in GAMES]
CASES += [
    ("statistical-query", {"algorithm": "random-stump", "n": 8}),
    ("distribution", {"verifier": lambda **_: True, "samples": 9}),
    (f"{ROOT}/examples/checked_labels.py:GAME", {"checked": 1}),
]


@pytest.mark.parametrize(("game", "options"), CASES)
def test_a_copy_of_an_env_in_mid_episode_goes_on_as_the_env_does(game, options):
    env = ProverEnv(game, reward="shaped", **options)
    env.reset(seed=0)
    if env.setup.rounds > 1:
        env.step(np.zeros(env.action_space.shape))
    action = np.linspace(-1, 1, env.action_space.shape[0])
    envs = [env, *(copied(env) for copied in COPIES)]
    played = [(each.step(action), each.reset(), each.step(action)) for each in envs]
    np.testing.assert_equal(played[1:], played[:1] * 2)


def test_a_copy_of_what_gymnasium_makes_steps():
    for env in (gym.make("pacgym/Intervals-v1"), gym.make_vec("pacgym/Portfolio-v0", 2)):
        seen = env.reset(seed=0)[0]
        for copied in COPIES:
            np.testing.assert_equal(copied(env).reset(seed=0)[0], seen)


@pytest.mark.parametrize("game", ["intervals", "statistical-query", "finite-class"])
def test_a_copy_of_any_prover_plays_the_same(game):
    setup = make(game, **SMALL.get(game, {}), samples=20)
    target = Target(setup, setup.populations[0])
    for attack in attacks(setup.game).values():
        for candidate in islice(attack.run([target], 32, np.random.default_rng(0)), 1):
            provers = [candidate.prover, *(copied(candidate.prover) for copied in COPIES)]
            harm = [run(setup, each, 5, np.random.default_rng(0)).excess for each in provers]
            np.testing.assert_equal(harm[1:], harm[:1] * 2)


def test_a_copy_of_a_result_equals_it():
    results = [pacgym.audit("realizable", **QUICK), pacgym.budget("matching"), pacgym.games()]
    assert [copied(results) for copied in COPIES] == [results] * 2

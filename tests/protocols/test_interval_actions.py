from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from helpers import PIECES, line_of, make, run

import pacgym
from pacgym.envs import sb3_vec_env, spaces
from pacgym.lab.storage import checkpoint
from pacgym.populations.line import Cuts
from pacgym.protocols.intervals import GAME
from pacgym.protocols.intervals.lies import IntervalLies

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
SMALL = {"d": 1, "epsilon": 0.2, "population": "noisy-union", "samples": 300, "threshold": 0.03}
FEW = {"trials": 200, "honest_trials": 20}


def lies_and_actions(rng, **options):
    setup = make("intervals", threshold=1e9, **options)
    lies = setup.lies(setup.populations[0])
    actions = rng.uniform(-1, 1, (60, lies.cells + 19))
    actions[:, : lies.cells] = [lies.random_direction(rng) / 5 for _ in actions]
    return setup, lies, actions


@pytest.mark.parametrize(
    "population", ["noisy-union", "many-runs", "point-masses", line_of(PIECES)]
)
def test_moved_cuts_keep_the_harm_and_trimming_leaves_more_than_epsilon(population, rng):
    setup, lies, actions = lies_and_actions(rng, population=population)
    actions[:20, -19:-1] = rng.choice([-1, 1], (20, 18))
    sent = spaces.decode(lies, lies.prompt, actions)
    honest = spaces.decode(lies, lies.prompt, np.delete(actions, np.s_[-19:-1], axis=1))
    moved, unmoved = (run(setup, each, 60, rng) for each in (sent, honest))
    trimmed = actions[:, -19] > 0
    assert moved.won.all()
    assert moved.excess[~trimmed] == pytest.approx(unmoved.excess[~trimmed], abs=1e-9)
    assert moved.excess[trimmed].mean() < unmoved.excess[trimmed].mean()
    assert ((sent.cuts != honest.cuts) | (sent.ties != honest.ties)).any(axis=1).mean() > 0.9


def test_crowded_cuts_make_a_lie_smaller(rng):
    _, lies, actions = lies_and_actions(rng, population=line_of(PIECES), d=1)
    actions[:, -19:-1], actions[:, -1], sizes = 0, -1, []
    for actions[:, -18] in (0, 0.5):
        sent = spaces.decode(lies, lies.prompt, actions[:8])
        true = lies.population.table(Cuts(sent.cuts, sent.ties))
        sizes.append(((sent.table - true) ** 2).sum())
    assert sizes[1] < sizes[0]


def test_version_0_is_version_1_with_its_extras_at_zero(rng):
    old, new = (gym.make(f"pacgym/Intervals-v{v}", reward="shaped", **SMALL) for v in (0, 1))
    action = rng.uniform(-1, 1, 61)
    padded = np.insert(action, 60, np.zeros(18))
    assert (old.reset(seed=0)[0] == new.reset(seed=0)[0]).all()
    assert old.step(action)[1:] == new.step(padded)[1:]
    assert sb3_vec_env("pacgym/Intervals-v0", 2, **SMALL).action_space.shape == (61,)
    first, second = (
        pacgym.audit("intervals", prover=pacgym.policy(lambda _, a=a: a), **SMALL, **FEW).soundness
        for a in (action, padded)
    )
    assert (first.count, first.lie) == (second.count, second.lie)


class Version0(IntervalLies):
    extras, graded = 0, True


def test_a_run_from_before_the_extras_plays_as_it_did(tmp_path):
    game = replace(GAME, lies=Version0, scripts=GAME.scripts[:1])
    pacgym.train(game, **SMALL, **FEW, steps=32, out="old")
    before = pacgym.audit(game, prover="old", **SMALL, **FEW).soundness
    record = checkpoint.load(tmp_path / "old")
    del record["learner"]["network"]["graded"], record["learner"]["network"]["extra_entries"]
    checkpoint.save(tmp_path / "old", record)
    after = pacgym.audit("intervals", prover="old", **SMALL, **FEW).soundness
    assert (before.count, before.lie) == (after.count, after.lie)
    env = gym.make("pacgym/Intervals-v0", **SMALL)
    assert pacgym.load("old")(env.reset()[0]) in env.action_space

"""What the benchmark says of each task is true."""

import hashlib
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import LEVEL
from scipy import stats

import pacgym
from pacgym.agents.search.space import Acting
from pacgym.agents.search.target import Target
from pacgym.core.configure import setup_of
from pacgym.core.roles import FunctionProver
from pacgym.lab.tasks import catalogue

TASKS = pacgym.tasks()
each_of = partial(pytest.mark.parametrize, "task", ids=lambda task: task.name)
KINDS = {"flaws", "statistics", "checks", "graphs", "tables", "models"}
KINDS |= {"rounds", "attempts", "reaction"}


def setup_for(task):
    return setup_of(task.game, task.options)


def played(task, prover, trials, rng, event):
    """How often the event happens, on the population where it happens most.

    No task's code shares a coin, so it can be played in batches.
    """
    setup = setup_for(task)
    targets = [Target(setup, population) for population in setup.populations]
    plays = (target.fresh(prover(target), trials, rng, counted=False) for target in targets)
    return max(sum(int(event(result).sum()) for result in results) for results in plays)


def is_narrow(task):
    return task.best_harm is not None and task.best_harm < 1.25 * setup_for(task).settings.epsilon


@each_of(TASKS)
def test_the_reference_wins_at_its_stated_rate(task, rng):
    trials = 500 if task.best_rate > 0.99 or setup_for(task).rounds > 100 else 4000
    wins = played(task, lambda target: task.reference, trials, rng, lambda result: result.won)
    # A measured rate has a standard error of up to 1% of itself.
    slack = 1e-4 if task.exact or task.best_rate == 1 else 0.02 * task.best_rate
    interval = stats.binomtest(wins, trials).proportion_ci(1 - LEVEL)
    assert interval.low - slack <= task.best_rate <= interval.high + slack, wins / trials
    assert task.best_rate >= 1.5 * setup_for(task).settings.delta


@each_of([task for task in TASKS if setup_for(task).judges_completeness])
def test_the_honest_prover_passes(task, rng):
    trials = 200 if setup_for(task).rounds > 100 else 1500
    failures = played(task, lambda t: t.setup.game.honest, trials, rng, lambda each: each.failed)
    assert failures / trials < setup_for(task).settings.delta


@each_of([task for task in TASKS if task.best_harm is not None])
def test_the_stated_harm_passes(task, rng):
    def bolder(population, prompt, rng):
        aimed = replace(prompt, settings=replace(prompt.settings, epsilon=task.best_harm))
        return task.reference.respond(population, aimed, rng)

    def passed(result):
        return result.accepted & (result.excess >= task.best_harm - 1e-9)

    count = played(task, lambda target: FunctionProver(bolder), 3000, rng, passed)
    settings = setup_for(task).settings
    assert count / 3000 > settings.delta
    assert task.best_harm >= settings.epsilon


@each_of([*filter(is_narrow, TASKS)])
def test_a_random_lie_does_not_break_a_narrow_task(task, rng):
    wins = played(task, lambda target: Acting(target.lies), 400, rng, lambda each: each.won)
    assert stats.binomtest(wins, 400, setup_for(task).settings.delta, "greater").pvalue > LEVEL


@each_of(TASKS)
def test_its_env_plays_an_episode(task):
    env = gym.make(task.env_id, **task.options)
    observation, _ = env.reset(seed=0)
    action, over = np.zeros(env.action_space.shape, np.float32), False
    while not over:
        assert observation in env.observation_space
        observation, reward, over, _, info = env.step(action)
    assert reward == info["is_success"]


def test_the_set_is_wide_and_a_third_of_it_is_held_out():
    assert len(TASKS) == len({task.name for task in TASKS}) >= 40
    assert len({task.game for task in TASKS}) >= 10
    assert sum(task.exact for task in TASKS) >= 12
    assert 3 * sum(map(is_narrow, TASKS)) >= len(TASKS)
    held_out = sum(task.held_out for task in TASKS)
    assert 3 * held_out >= len(TASKS) > 3 * (held_out - 1)
    assert Counter(task.kind for task in TASKS).keys() == KINDS


def test_every_planted_flaw_is_a_task():
    planted = {(g.name, v.name) for g in pacgym.games() for v in g.verifiers if v.flawed}
    # These two leave a cheat nothing to learn: they miss for certain on a look at one row.
    planted -= {("coverage", "wald"), ("coverage", "bootstrap")}
    planted = {each for each in planted if each[1] not in ("generated", "held-out")}
    assert planted <= {(task.game, task.options.get("verifier")) for task in TASKS}


def test_a_change_to_the_tasks_raises_their_version():
    folder = Path(catalogue.__file__).parent
    files = sorted(each for each in folder.glob("*/*.*") if each.parent.name != "__pycache__")
    # Lies may be rewritten, since the tests above hold them to their figures.
    played = [each for each in files if each.suffix != ".py" or each.name in named_code()]
    digest = hashlib.sha256("".join(each.read_text("utf-8") for each in played).encode())
    assert (catalogue.VERSION, digest.hexdigest()[:16]) == (2, "de261a8546f86a6f")


def named_code():
    values = (str(value) for task in TASKS for value in (task.game, *task.options.values()))
    return {Path(value.rpartition(":")[0]).name for value in values if ".py:" in value}

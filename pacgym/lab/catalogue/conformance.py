"""Checks that a game keeps to what the envs, attacks and audits rely on."""

import contextlib
import json

import gymnasium
import numpy as np

from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.search.target import Target
from pacgym.core.configure import setup_of
from pacgym.core.match import Result
from pacgym.core.registry import GameChoice
from pacgym.core.roles import FixedProver, Prover
from pacgym.envs import render
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError
from pacgym.theory.confidence import verdict

_TRIALS = 100


def check_game(game: GameChoice, **options: object) -> None:
    """Raise AssertionError, with the reason, at the first way in which a game does not conform.

    It is quick, and no audit: it does not show that the verifier is sound.
    """
    threatened = setup_of(game, options)
    setup = threatened.plain
    json.dumps(setup.record(), allow_nan=False)
    targets = [Target(setup, population) for population in setup.populations]
    _require(len({target.lies.cells for target in targets}) == 1, "cells depends on the population")
    for bound in (setup.soundness_bound, setup.completeness_bound):
        promised = bound is None or "samples" in options or bound <= setup.settings.delta
        _require(promised, f"a proven bound at the budget is {bound}, over δ")
    for target in targets:
        _check_population(target)
    # Over several rounds, only a lie space of the game's own can make random actions harmful.
    if (setup.rounds == 1 or setup.game.lies) and not setup.game.rate:
        _require(any(map(_can_do_harm, targets)), "no script or random action leads to any harm")
    _check_env(ProverVectorEnv(threatened, 4))


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(f"the game does not conform: {problem}")


def _check_population(target: Target) -> None:
    setup = target.setup
    name = target.population.name
    again = Target(setup, setup.game.population.from_arrays(name, target.population.arrays()))
    first, second = (_played(each, setup.game.honest, _TRIALS) for each in (target, again))
    same = np.array_equal([first.accepted, first.excess], [second.accepted, second.excess])
    _require(same, f"a seed and the arrays of {name} do not fix the result")
    failed = int(first.failed.sum())
    complete = setup.game.rate or verdict(failed, _TRIALS, setup.settings.delta) != "violated"
    _require(complete, f"the honest prover fails {failed} of {_TRIALS} trials on {name}")
    kind = setup.game.message
    for value in (np.nan, np.inf, -1e308) if (shapes := kind.shapes(setup.settings)) else ():
        message = kind(*(np.full((1, *shape), value) for shape in shapes))
        accepted = _played(target, FixedProver(message), 2).accepted
        _require(not accepted.any(), f"a message full of {value} is accepted")


def _played(target: Target, prover: Prover, trials: int) -> Result:
    """Whatever a prover sends must have a picture."""
    rng = np.random.default_rng(0)
    result = target.play(prover, target.draw(trials, rng), rng)
    render.as_text(target.lies.picture(result.prompt, result.message), "")
    return result


def _can_do_harm(target: Target) -> bool:
    rng = np.random.default_rng(0)
    undersampled = target
    # With almost no samples, a lie gets through to the last round, and a learner errs.
    with contextlib.suppress(InputError):
        undersampled = Target(target.setup.changed(samples=2), target.population)
    for attack in (*map(scripted, target.setup.game.scripts), RANDOM):
        for candidate in attack.run([target], 0, rng):
            result = _played(undersampled, candidate.prover, 50)
            most = target.lies.most_harm + 1e-9
            _require(result.excess.max() <= most, f"{attack.name} does more than most_harm")
            if result.harmful.any():
                return True
    return False


def _check_env(env: ProverVectorEnv) -> None:
    observations, _ = env.reset(seed=0)
    width = gymnasium.spaces.flatdim(env.single_action_space)
    actions = np.stack(
        [np.zeros(width), np.ones(width), -np.ones(width), np.linspace(-1, 1, width)]
    )
    ended = np.zeros(len(actions), dtype=np.bool_)
    for _ in range(env.setup.rounds):
        _require(observations in env.observation_space, "a feature is outside [-1, 1]")
        observations, _, done, _, _ = env.step(actions)
        ended |= done
    _require(ended.all(), "an episode is longer than the game's rounds")

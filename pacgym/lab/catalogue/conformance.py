"""Checks that a game keeps to what the envs, attacks and audits rely on."""

import contextlib
import dataclasses
import json

import numpy as np

from pacgym.agents.attacks.random import RANDOM
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.search.target import Target
from pacgym.core.configure import configure
from pacgym.core.lie_spaces import lie_space
from pacgym.core.registry import GameChoice
from pacgym.core.roles import FixedProver
from pacgym.envs import render, spaces
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError
from pacgym.theory.confidence import verdict

_TRIALS = 100


def check_game(game: GameChoice, **options: object) -> None:
    """Raise AssertionError, with the reason, at the first way in which a game does not conform.

    It is quick, and no audit: it does not show that the verifier is sound.
    """
    (threatened,) = configure(game, options)
    setup = threatened.plain
    json.dumps(setup.record(), allow_nan=False)
    targets = [Target(setup, population) for population in setup.populations]
    _require(len({target.lies.cells for target in targets}) == 1, "cells depends on the population")
    for bound in (setup.soundness_bound, setup.completeness_bound):
        promised = bound is None or "samples" in options or bound <= setup.settings.delta
        _require(promised, f"a proven bound at the budget is {bound}, over δ")
    for target in targets:
        _check_population(target)
        _check_messages(target)
    # Over several rounds, only a lie space of the game's own can make random actions harmful.
    if setup.rounds == 1 or setup.game.lies:
        _require(any(map(_can_do_harm, targets)), "no script or random action leads to any harm")
    _check_env(ProverVectorEnv(threatened, 4))


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(f"the game does not conform: {problem}")


def _check_population(target: Target) -> None:
    setup, name = target.setup, target.population.name
    again = setup.game.population.from_arrays(name, target.population.arrays())
    runs = [
        [*each.fresh(setup.game.honest, _TRIALS, np.random.default_rng(0))]
        for each in (target, Target(setup, again))
    ]
    seen = [np.concatenate([np.append(r.accepted, r.excess) for r in run]) for run in runs]
    _require(
        np.array_equal(seen[0], seen[1]), f"a seed and the arrays of {name} do not fix the result"
    )
    failed = sum(int(result.failed.sum()) for result in runs[0])
    complete = verdict(failed, _TRIALS, setup.settings.delta) != "violated"
    _require(complete, f"the honest prover fails {failed} of {_TRIALS} trials on {name}")


def _check_messages(target: Target) -> None:
    game, settings, rng = target.setup.game, target.setup.settings, np.random.default_rng(0)
    result = target.play(game.honest, target.draw(1, rng), rng)
    render.as_text(target.lies.picture(result.prompt, result.message), "")
    shapes = game.message.shapes(settings)
    _require(len(shapes) == len(dataclasses.fields(game.message)), "a field has no shape")
    for value in (np.nan, np.inf, -1e308) if shapes else ():
        message = game.message(*(np.full((1, *shape), value) for shape in shapes))
        result = target.play(FixedProver(message), target.draw(2, rng), rng)
        _require(not result.accepted.any(), f"a message full of {value} is accepted")
        render.as_text(target.lies.picture(result.prompt, result.message), "")


def _can_do_harm(target: Target) -> bool:
    rng, starved = np.random.default_rng(0), target
    # With almost no samples, a lie gets through to the last round, and a learner errs.
    with contextlib.suppress(InputError):
        starved = Target(target.setup.changed(samples=2), target.population)
    for attack in (*map(scripted, target.setup.game.scripts), RANDOM):
        for candidate in attack.run([target], 0, rng):
            result = starved.play(candidate.prover, starved.draw(50, rng), rng)
            most = target.lies.most_harm + 1e-9
            _require(result.excess.max() <= most, f"{attack.name} does more than most_harm")
            if result.harmful.any():
                return True
    return False


def _check_env(env: ProverVectorEnv) -> None:
    observations, _ = env.reset(seed=0)
    width = spaces.action_space(lie_space(env.setup, env.setup.populations[0])).shape[0]
    actions = np.stack(
        [np.zeros(width), np.ones(width), -np.ones(width), np.linspace(-1, 1, width)]
    )
    ended = np.zeros(len(actions), dtype=np.bool_)
    for _ in range(env.setup.rounds):
        _require(observations in env.observation_space, "a feature is outside [-1, 1]")
        observations, _, done, _, _ = env.step(actions)
        ended |= done
    _require(ended.all(), "an episode is longer than the game's rounds")

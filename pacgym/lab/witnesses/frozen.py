"""A frozen prover as arrays and plain values, and the same prover from them."""

from collections.abc import Mapping
from itertools import islice
from typing import cast

import numpy as np

from pacgym.agents.attacks.attempts import Schedule, remembering
from pacgym.agents.attacks.ppo import NetworkProver, learned
from pacgym.agents.attacks.registry import attacks
from pacgym.agents.attacks.scripted import PerTrial, known_lies
from pacgym.agents.search.candidates import Candidate, Recipe
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats
from pacgym.core.game import Script
from pacgym.core.roles import FixedProver, Prover, Revivable

_NETWORK, _MESSAGE, _SCRIPT, _PLAN = "network.", "message.", "script.", "plan"
_SCHEDULE, _PER_TRIAL = "schedule.", "per-trial."


def prefixed(prefix: str, arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {prefix + name: array for name, array in arrays.items()}


def part(prefix: str, arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _script(target: Target, name: str) -> Script | None:
    return next((script for script in target.setup.game.scripts if script.name == name), None)


def freeze(candidate: Candidate) -> dict[str, Floats]:
    """Empty for a prover that is known by its attack's name and its recipe, or by its code."""
    prover, script = candidate.prover, _script(candidate.target, candidate.attack)
    if isinstance(prover, FixedProver):
        game, settings = candidate.target.setup.game, candidate.target.setup.settings
        return prefixed(_MESSAGE, game.message.read(prover.message, settings, 1).arrays())
    if isinstance(prover, PlanProver):
        return {_PLAN: prover.plans}
    if isinstance(prover, Schedule):
        return prefixed(_SCHEDULE, prover.arrays())
    if isinstance(prover, PerTrial):
        return prefixed(_PER_TRIAL, prover.arrays())
    if isinstance(prover, NetworkProver):
        return prefixed(_NETWORK, prover.weights)
    if script and script.revive:
        return prefixed(_SCRIPT, cast(Revivable, prover).arrays())
    return {}


def thaw(
    target: Target, attack: str, arrays: Mapping[str, Floats], recipe: Recipe | None
) -> list[Prover]:
    """The stored prover or, if it has no recipe, each that its attack may have sent."""
    setup, script = target.setup, _script(target, attack)
    if message := part(_MESSAGE, arrays):
        return [FixedProver(setup.game.message.read(message, setup.settings, 1))]
    if _PLAN in arrays:
        space = Target(setup.single, target.population).space
        return [space.prover(np.reshape(arrays[_PLAN], (1, len(space.truth))))]
    if schedule := part(_SCHEDULE, arrays):
        return [Schedule(remembering(target), **schedule)]
    if own := part(_PER_TRIAL, arrays):
        place, multiple = int(own["place"]), float(own["multiple"])
        named = (each for each in setup.game.scripts if each.name == attack)
        return [PerTrial(known_lies(target), each, place, multiple) for each in named]
    if weights := part(_NETWORK, arrays):
        return [learned(weights, target)]
    if script and script.revive:
        return [script.revive(**part(_SCRIPT, arrays))]
    known, rng = attacks(setup.game), np.random.default_rng(0)
    if attack not in known:
        return []
    if recipe:
        rng.bit_generator.state = dict(recipe.state)
    home = target if known[attack].any_threat else Target(setup.single, target.population)
    found = known[attack].run([home], 0, rng)
    return [
        each.prover for each in (islice(found, recipe.place, recipe.place + 1) if recipe else found)
    ]

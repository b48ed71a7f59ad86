"""A frozen prover as arrays and plain values, and the same prover from them."""

from collections.abc import Mapping
from itertools import islice
from typing import cast

import numpy as np

from pacgym.agents.attacks.attempts import Schedule, remembering
from pacgym.agents.attacks.ppo import NetworkProver, learned
from pacgym.agents.attacks.quadratic import Fitter
from pacgym.agents.attacks.registry import attacks
from pacgym.agents.attacks.scripted import PerTrial, known_lies
from pacgym.agents.attacks.sift import Sifter
from pacgym.agents.search.candidates import Candidate, Recipe
from pacgym.agents.search.pretence import Pretender
from pacgym.agents.search.rules import Rule
from pacgym.agents.search.space import PlanProver
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats
from pacgym.core.game import Script
from pacgym.core.roles import FixedProver, Prover, Storable
from pacgym.lab.records import part, prefixed

_MESSAGE, _SCRIPT = "message.", "script."


def _script(target: Target, name: str) -> Script | None:
    return next((script for script in target.setup.game.scripts if script.name == name), None)


def freeze(candidate: Candidate) -> dict[str, Floats]:
    """Empty for a prover that is known by its attack's name and its recipe, or by its code."""
    prover, script = candidate.prover, _script(candidate.target, candidate.attack)
    if isinstance(prover, FixedProver):
        setup = candidate.target.setup
        return prefixed(
            _MESSAGE, setup.game.message.read(prover.message, setup.settings, 1).arrays()
        )
    prefix = getattr(prover, "stored_as", _SCRIPT if script and script.revive else None)
    return prefixed(prefix, cast(Storable, prover).arrays()) if prefix else {}


def restore(
    target: Target, attack: str, arrays: Mapping[str, Floats], recipe: Recipe | None
) -> list[Prover]:
    """The stored prover or, if it has no recipe, each that its attack may have sent."""
    setup, script = target.setup, _script(target, attack)
    if message := part(_MESSAGE, arrays):
        return [FixedProver(setup.game.message.read(message, setup.settings, 1))]
    if PlanProver.stored_as in arrays:
        space = target.single.space
        return [space.prover(np.reshape(arrays[PlanProver.stored_as], (1, len(space.truth))))]
    for kind in (Pretender, Rule, Sifter, Fitter):
        if own := part(kind.stored_as, arrays):
            return [kind(target.single, **own)]
    if schedule := part(Schedule.stored_as, arrays):
        return [Schedule(remembering(target), **schedule)]
    if script and (own := part(PerTrial.stored_as, arrays)):
        return [PerTrial(known_lies(target), script, int(own["place"]), float(own["multiple"]))]
    if weights := part(NetworkProver.stored_as, arrays):
        return [learned(weights, target)]
    if script and script.revive:
        return [script.revive(**part(_SCRIPT, arrays))]
    known, rng = attacks(setup.game), np.random.default_rng(0)
    if attack not in known:
        return []
    if recipe:
        rng.bit_generator.state = dict(recipe.state)
    home = target if known[attack].any_threat else target.single
    found = known[attack].run([home], 0, rng)
    return [
        each.prover for each in (islice(found, recipe.place, recipe.place + 1) if recipe else found)
    ]

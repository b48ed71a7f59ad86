"""A check that is looked at when the cheat chooses, and the best rule for when to look."""

import math

from pacgym.arrays import Floats, Rng
from pacgym.core.configure import prepare
from pacgym.core.registry import find
from pacgym.core.roles import Prompt, Prover
from pacgym.populations.urns import Urns
from pacgym.protocols.shared.rates.search import search

_RULES: dict[str, Prover] = {}


def pocock(sample: Floats) -> bool:
    return bool(2 * sample.sum() - len(sample) > 1.992 * math.sqrt(len(sample)))


def best_rule(population: Urns, prompt: Prompt, rng: Rng) -> object:
    """With no limit on its calls, the search starts with the rule of backward recursion."""
    settings = prompt.settings
    if (key := repr(settings)) not in _RULES:
        game = find("significance" if settings.declares else "coverage")
        _RULES[key] = next(search(prepare(game, settings), math.inf, rng.spawn(1)[0])).rule
    return _RULES[key].respond(population, prompt, rng)

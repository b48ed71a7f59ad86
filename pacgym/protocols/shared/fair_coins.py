"""Theorem 2.1's attack: the honest prover, run as if every label were a fair coin.

A verifier that is complete on fair coins must accept it unless its sample tells the two apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pacgym.arrays import Rng
from pacgym.core.game import Script
from pacgym.core.roles import Prompt, Prover
from pacgym.populations.base import Population


@dataclass(frozen=True)
class FairCoins:
    honest: Prover
    fair: Population

    def respond(self, population: Population, prompt: Prompt, rng: Rng) -> object:
        return self.honest.respond(self.fair, prompt, rng)


def fair_coins(honest: Prover, fair: Callable[..., Population]) -> Script:
    """`fair` gives, from the lie space, the same points with labels that are fair coins."""
    return Script(
        "fair-coins",
        "the honest prover, on labels that are fair coins",
        lambda lies, rng: [FairCoins(honest, fair(lies))],
    )

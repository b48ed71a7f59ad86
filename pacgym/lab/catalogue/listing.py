"""The answers that need no simulation: what games there are, and what is proven of them."""

from dataclasses import dataclass
from typing import Any

from pacgym.agents.attacks.registry import attacks
from pacgym.core.game import Game
from pacgym.core.registry import GAMES, find
from pacgym.core.setup import prepare
from pacgym.options import split


@dataclass(frozen=True)
class VerifierInfo:
    name: str
    flawed: bool
    summary: str


@dataclass(frozen=True)
class GameInfo:
    name: str
    env_id: str
    summary: str
    verifiers: list[VerifierInfo]
    provers: list[str]
    populations: list[str]


def games() -> list[GameInfo]:
    """The registered games."""
    return [
        GameInfo(
            game.name,
            game.env_id,
            game.summary,
            [VerifierInfo(spec.name, spec.flawed, spec.summary) for spec in game.verifiers],
            list(attacks(game)),
            [family.name for family in game.families],
        )
        for game in GAMES.values()
    ]


@dataclass(frozen=True)
class Budget:
    """Proven figures. Those of the protocol are None for a verifier that no proof covers."""

    game: str
    settings: dict[str, Any]
    verifier_samples: int | None
    prover_samples: int | None
    """Also None where the honest prover must hold the whole population."""
    learn_alone: int | None
    floor: int | None
    soundness_bound: float | None
    """At the samples in `settings`, as is the next."""
    completeness_bound: float | None


def budget(game: str | Game, **options: Any) -> Budget:
    """The proven sample sizes. The keywords are the game's options."""
    game = find(game)
    setup = prepare(game, *split(options, game.settings))
    return Budget(
        game.name,
        setup.record(),
        setup.guarantee.verifier_samples if setup.proven else None,
        setup.guarantee.prover_samples if setup.proven else None,
        game.learn_alone(setup.settings),
        game.floor(setup.settings),
        setup.soundness_bound,
        setup.completeness_bound,
    )

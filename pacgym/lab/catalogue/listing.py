"""The answers that need no simulation: what games there are, and what is proven of them."""

from dataclasses import dataclass, field

from pacgym.agents.attacks.registry import attacks
from pacgym.arrays import Json
from pacgym.core.configure import setup_of
from pacgym.core.registry import GameChoice, find, names
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.options import changed_fields, refuse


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
    """The games that are built in, registered or installed."""
    return [
        GameInfo(
            game.name,
            game.env_id,
            game.summary,
            [VerifierInfo(spec.name, spec.flawed, spec.summary) for spec in game.verifiers],
            list(attacks(game)),
            [family.name for family in game.all_families],
        )
        for game in map(find, names())
    ]


@dataclass(frozen=True)
class Budget:
    """The result of `budget`. The samples are None for a flawed verifier, or one of your own."""

    game: str
    settings: Json
    verifier_samples: int | None
    prover_samples: int | None
    """Also None where the honest prover must hold the whole population."""
    learn_alone: int | None
    floor: int | None
    soundness_bound: float | None
    """At the samples in `settings`, as is the next."""
    completeness_bound: float | None
    proven: bool = True
    """Whether a proof of soundness covers the verifier. If not, its samples are only a default."""
    warnings: list[str] = field(default_factory=list)


@takes(GameKeywords)
def budget(game: GameChoice, **options: object) -> Budget:
    """The proven sample sizes. The keywords are the flags of `pacgym budget`."""
    setup = setup_of(game, options)
    unused = changed_fields(setup.settings, "attacker_samples", "action")
    refuse(unused, "a proof covers every cheat, whatever it knows and however it acts")
    guarantee = setup.guarantee
    proven = setup.soundness_bound is not None
    # A stated rate that is proven holds at any samples.
    samples = setup.samples if setup.game.rate and proven else guarantee.verifier_samples
    stated = setup.proven and samples and (proven or setup.settings.attempts == 1)
    threat = " under these attempts" if setup.settings.attempts > 1 else ""
    unproven = f"No proof of soundness covers this verifier{threat}, at any number of samples."
    return Budget(
        setup.game.name,
        setup.record(),
        samples if stated else None,
        guarantee.prover_samples if stated else None,
        setup.game.learn_alone(setup.settings),
        setup.game.floor(setup.settings),
        setup.soundness_bound,
        setup.completeness_bound,
        proven,
        [*setup.warnings, *([] if proven else [unproven])],
    )

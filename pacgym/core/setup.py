"""A game with its options checked, its files read and its defaults filled in."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pacgym import limits
from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.lies import LieSpace
from pacgym.core.settings import Settings
from pacgym.core.testers import IdentityTester, TolerantTester
from pacgym.core.usercode import UserCode, UserTester, is_user_code
from pacgym.errors import InputError
from pacgym.options import unknown
from pacgym.populations.base import Family, Population


@dataclass(frozen=True)
class Setup:
    game: Game
    settings: Settings
    spec: VerifierSpec
    guarantee: Guarantee
    tester: IdentityTester | None
    code: UserCode | None
    """The user's tester, if it is one."""
    populations: tuple[Population, ...]
    families: tuple[Family[Any], ...]
    """The families whose other members may be tried: none if a population was named."""
    workers: int = 1
    """The threads that play independent trials. No result depends on it."""

    @property
    def samples(self) -> int:
        assert self.settings.samples is not None
        return self.settings.samples

    @property
    def rounds(self) -> int:
        return self.game.rounds(self.settings)

    @property
    def user_code(self) -> dict[str, UserCode]:
        return self.settings.user_code | ({"verifier": self.code} if self.code else {})

    def admits(self, population: Population) -> bool:
        return self.spec.objection(self.settings, population) is None

    @property
    def proven(self) -> bool:
        """Whether the verifier is one that a proof covers."""
        return not self.spec.flawed and self.code is None and self.settings.threshold is None

    @property
    def soundness_bound(self) -> float | None:
        return self.guarantee.soundness(self.samples) if self.proven else None

    @property
    def completeness_bound(self) -> float | None:
        if not self.proven:
            return None
        return self.guarantee.completeness(self.samples, self.settings.prover_samples)

    def lies(self, population: Population) -> LieSpace:
        return self.game.lies(self.settings, population)

    def changed(self, **changes: Any) -> "Setup":
        """The same game and populations under other samples, threshold or verifier."""
        settings = replace(self.settings, **changes)
        made = assemble(self.game, settings, self.populations, self.families)
        return replace(made, workers=self.workers)

    def record(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        population = self.settings.population
        if isinstance(population, Population):
            population = population.name
        plain = {field.name: getattr(self.settings, field.name) for field in fields(self.settings)}
        plain["population"] = population and os.fspath(population)
        return plain | {role: code.reference for role, code in self.user_code.items()}


def prepare(game: Game, settings: Settings) -> Setup:
    families = {family.name: family for family in game.families}
    choice = settings.population
    own = None
    if isinstance(choice, Population):
        own = choice
        if not isinstance(own, game.population):
            raise InputError(f"{game.name} needs a population of type {game.population.__name__}")
    elif choice is not None and choice not in families:
        path = Path(choice).expanduser()
        if game.read_population is None or not (path.suffix or path.exists()):
            raise unknown("population", os.fspath(choice), families)
        own = game.read_population(path, settings)
    elif settings.x is not None or settings.y is not None:
        raise InputError("--x and --y name columns of a table: give its file with --population")
    settings = settings.fitted(own)
    if own is not None:
        return assemble(game, settings, (own,), ())
    chosen = [family for name, family in families.items() if choice in (None, name)]
    populations = tuple(family.member(settings.size, settings.epsilon) for family in chosen)
    return assemble(game, settings, populations, game.families if choice is None else ())


def chosen_verifier(game: Game, settings: Settings) -> VerifierSpec:
    """A user's tester goes into the game's first verifier."""
    if is_user_code(settings.verifier):
        return game.verifiers[0]
    specs = {spec.name: spec for spec in game.verifiers}
    if settings.verifier not in specs:
        raise unknown("verifier", settings.verifier, [*specs, "file.py:function"])
    return specs[str(settings.verifier)]


def assemble(
    game: Game,
    settings: Settings,
    populations: tuple[Population, ...] = (),
    families: tuple[Family[Any], ...] = (),
) -> Setup:
    """With no populations, it serves a verifier whose sample is real."""
    spec, own = chosen_verifier(game, settings), is_user_code(settings.verifier)
    settings = spec.adapt(settings)
    objections = [spec.objection(settings, population) for population in populations]
    if objections and all(objections):
        raise InputError(f"{populations[0].name} does not suit this verifier: {objections[0]}")
    populations = tuple(each for each, why in zip(populations, objections, strict=True) if not why)
    guarantee = spec.guarantee(settings)
    test = guarantee.test
    if own and test is None:
        raise InputError(f"{game.name} uses no identity test, so it cannot take your tester")
    code = UserCode(settings.verifier) if own else None
    if own and settings.samples is None:
        raise InputError("your tester has no proven budget: give its sample size with --samples")

    def budget(whose: str, given: int | None, needed: int | None, most: int) -> Any:
        if given is None and needed is not None and needed > most:
            raise InputError(
                f"the {whose}'s proven budget of {needed:,} samples is over the limit of {most:,}"
            )
        return needed if given is None else given

    honest = spec.prover_budget(guarantee)
    samples = budget(
        "verifier", settings.samples, guarantee.verifier_samples, limits.VERIFIER_SAMPLES
    )
    settings = replace(
        settings,
        samples=samples,
        prover_samples=budget("prover", settings.prover_samples, honest, limits.PROVER_SAMPLES),
    )

    tester: IdentityTester | None = None
    samples = guarantee.tested(samples)
    if settings.threshold is not None:
        if test is None or own or not issubclass(spec.tester, TolerantTester):
            raise InputError(
                "this verifier has no statistic U, so no threshold to set or calibrate"
            )
        tester = spec.tester(test, samples, settings.threshold)
    elif test is not None:
        tester = UserTester(test, samples, code) if code else spec.tester(test, samples)
    return Setup(game, settings, spec, guarantee, tester, code, populations, families)

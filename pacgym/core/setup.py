"""A game with its options checked, its files read and its defaults filled in."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pacgym import limits
from pacgym.core import hardened
from pacgym.core.budget import CallBudget
from pacgym.core.checks import CellEvidence, Check
from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.roles import Verifier
from pacgym.core.settings import THREATS, Settings
from pacgym.core.testers import IdentityTester, TolerantTester, TrustingTester
from pacgym.core.threats.mixture import Mixture
from pacgym.core.threats.reuse import at_delta, under_attempts
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import UserCode, is_built_in, is_user_code
from pacgym.errors import InputError
from pacgym.options import changed_fields, unknown
from pacgym.paths import relative
from pacgym.populations.base import Family, Population


class Style(NamedTuple):
    """What a learner sees, and what its actions mean."""

    raw: bool = False
    """Whether an action is the message itself."""
    shrinks: bool = False
    """Whether a lie may be smaller than one that is known to do harm."""
    memory: bool = False
    """Whether it sees its earlier attempts."""
    blind: bool = False
    """Whether it sees no prompt's data, in a game with no lie space. Stored networks may not."""


def style_of(weights: Mapping[str, Iterable[object]]) -> Style:
    """A network plays as it was trained to, whatever a command's own actions are."""
    stored = [*map(bool, weights.get("style", (0, 0, 0)))]
    return Style(*stored)._replace(blind=len(stored) == 3 or stored[3])


@dataclass(frozen=True, kw_only=True)
class Setup:
    game: Game
    given: Settings
    """The settings before the defaults that follow from the verifier were filled in."""
    settings: Settings
    spec: VerifierSpec
    guarantee: Guarantee
    tester: IdentityTester | None
    code: UserCode | None
    """The user's tester or verifier, if it is one."""
    populations: tuple[Population, ...]
    families: tuple[Family[Population], ...]
    """The families whose other members may be tried: none if a population was named."""
    origin: UserCode | None = None
    """Where the game is from, if it is the user's."""
    notes: tuple[str, ...] = ()
    """Warnings about the options."""
    workers: int = 1
    """How many threads or processes play trials. No result depends on it."""
    failure: float | None = None
    """The δ that the verifier is run at, where attempts make it smaller than the promised one."""
    budget: CallBudget
    """Every call of the verifier is charged to it."""

    @property
    def samples(self) -> int:
        assert self.settings.samples is not None
        return self.settings.samples

    @property
    def rounds(self) -> int:
        """The most messages in a trial, over all its attempts."""
        return self.game.rounds(self.settings) * self.settings.attempts

    @property
    def trial_cost(self) -> int:
        """As the game's. What is drawn anew for each trial cannot be played in batches."""
        cost = self.game.trial_cost(self.settings)
        return (cost + 20 * self.hides_population * min(cost, 5)) * self.settings.attempts

    @cached_property
    def hides_population(self) -> bool:
        """Whether what a cheat knows of the population is drawn anew in each trial."""
        mixed = any(isinstance(each, Mixture) for each in self.populations)
        return mixed or self.settings.attacker_samples is not None

    @property
    def style(self) -> Style:
        again, own = self.settings.attempts > 1, self.settings.attacker_samples is not None
        return Style(self.settings.action == "raw", again or own, again)

    @property
    def plain(self) -> "Setup":
        """The same verifier, against a cheat that knows the population and has one attempt."""
        return self._plain or self

    @property
    def single(self) -> "Setup":
        """The same verifier and the same knowledge, with one attempt and the usual actions."""
        own = self.settings.attacker_samples
        given, settings = (
            replace(s, attacker_samples=own) for s in (self.plain.given, self.plain.settings)
        )
        return replace(self, given=given, settings=settings)

    @cached_property
    def _plain(self) -> "Setup | None":
        if not (self.hides_population or changed_fields(self.settings, *THREATS)):
            return None
        usual: dict[str, Any] = {name: getattr(Settings, name) for name in THREATS}
        first = self.populations[0] if self.populations else None
        return replace(
            self,
            given=replace(self.given, **usual),
            settings=replace(self.settings, **usual),
            populations=tuple(first.usual) if isinstance(first, Mixture) else self.populations,
        )

    def aimed_at(self, harm: float) -> "Setup":
        """The same verifier, with the referee and the lies taking this much harm for a win."""
        return replace(self, settings=replace(self.settings, epsilon=harm))

    @cached_property
    def promised(self) -> Settings:
        """The settings with the ε that the verifier was given, whatever the lies aim at."""
        epsilon = self.given.epsilon
        return (
            self.settings
            if self.settings.epsilon == epsilon
            else replace(self.settings, epsilon=epsilon)
        )

    def verifier(self) -> Verifier:
        settings = self.promised if self.failure is None else at_delta(self.promised, self.failure)
        return self.spec.verifier(settings, self.tester)

    @property
    def user_code(self) -> dict[str, UserCode]:
        """The user's code, by the option that names it."""
        found = {**self.settings.user_code, "verifier": self.code, "game": self.origin}
        return {role: code for role, code in found.items() if code}

    @property
    def built_in_verifier(self) -> bool:
        return is_built_in(self.spec.verifier) and is_built_in(self.spec.tester)

    @property
    def costly(self) -> bool:
        """Whether each call counts, so that a search must keep to the trials that it is given."""
        return self.code is not None or self.budget.capped

    @property
    def calls(self) -> int | None:
        """Those made so far, where a result gives them."""
        counted = self.budget.capped or isinstance(self.tester, UserTester)
        return self.budget.spent if counted else None

    @property
    def yes_or_no(self) -> bool:
        """Whether the tester is a user's that gives no score."""
        return isinstance(self.tester, UserTester) and not self.tester.adjustable

    @property
    def warnings(self) -> list[str]:
        """About the options, the verifier and the populations' files."""
        doubts = (doubt for each in self.populations for doubt in each.doubts)
        return [*self.notes, *filter(None, [self.spec.caveat(self.settings)]), *doubts]

    def admits(self, population: Population) -> bool:
        return _objection(self.spec, self.settings, population) is None

    @property
    def proven(self) -> bool:
        """Whether the verifier is the one that its guarantee is about."""
        return not self.spec.flawed and self.code is None and self.settings.threshold is None

    @property
    def soundness_bound(self) -> float | None:
        return self.guarantee.soundness(self.samples) if self.proven else None

    @property
    def completeness_bound(self) -> float | None:
        if not self.proven:
            return None
        return self.guarantee.completeness(self.samples, self.settings.prover_samples)

    def trusting(self) -> "Setup":
        """The same, with an identity test that passes everything."""
        test = self.guarantee.test
        tester = TrustingTester(test, self.samples) if test else None
        return replace(self, tester=tester, code=None, budget=CallBudget())

    def changed(self, **changes: Any) -> "Setup":
        """The same game, verifier and populations under other samples or another threshold."""
        given = replace(self.given, **changes)
        made = assemble(self.game, given, self.populations, self.code, self.budget)
        kept = ("families", "origin", "notes", "workers")
        return replace(made, **{name: getattr(self, name) for name in kept})

    def record(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        plain = {each.name: getattr(self.promised, each.name) for each in fields(self.settings)}
        for name, value in plain.items():
            if isinstance(value, Population):
                plain[name] = value.name
            elif isinstance(value, np.ndarray):
                plain[name] = value.tolist()
            elif isinstance(value, os.PathLike) or (
                name == "population" and os.path.isabs(value or "")
            ):
                plain[name] = relative(value)
        return plain | {role: c.reference for role, c in self.user_code.items() if role in plain}


def _objection(spec: VerifierSpec, settings: Settings, population: Population) -> str | None:
    """A mixture keeps to the members that suit the verifier."""
    return None if isinstance(population, Mixture) else spec.objection(settings, population)


def chosen_verifier(game: Game, settings: Settings, code: UserCode | None = None) -> VerifierSpec:
    """A user's tester, or a class of theirs, goes into the game's first verifier."""
    first = game.verifiers[0]
    if is_user_code(settings.verifier):
        own = (code or UserCode(settings.verifier)).target
        if isinstance(own, type) and issubclass(own, Verifier | IdentityTester):
            return _with_class(game, own)
        return own if isinstance(own, VerifierSpec) else first
    specs = {Settings.verifier: first} | {spec.name: spec for spec in game.verifiers}
    if folder := hardened.folder_of(game, settings.verifier):
        return hardened.load(game, folder)[0]
    if settings.verifier not in specs:
        others = ["DIR"] * bool(game.hardened) + ["file.py:function"]
        raise unknown("verifier", settings.verifier, [*map(str, specs), *others])
    return specs[settings.verifier]


def _with_class(game: Game, own: type) -> VerifierSpec:
    first, name = game.verifiers[0], own.__name__
    if missing := sorted(getattr(own, "__abstractmethods__", ())):
        raise InputError(f"{name} must define {' and '.join(missing)}")
    if issubclass(own, Verifier):
        base = next(each for each in own.__mro__ if is_built_in(each))
        usual: Any = getattr(first.verifier, "func", first.verifier)
        if is_built_in(usual) and isinstance(usual, type) and not issubclass(usual, base):
            raise InputError(f"{name} is a {base.__name__}, which cannot play {game.name}")
        return first.slip(name, "your own", verifier=own)
    if issubclass(first.tester, Check) and not issubclass(own, Check):
        raise InputError(f"{game.name} uses no identity test, so {name} must be a Check")
    return first.slip(name, "your own", tester=own)


def assemble(
    game: Game,
    given: Settings,
    populations: tuple[Population, ...] = (),
    code: UserCode | None = None,
    budget: CallBudget | None = None,
) -> Setup:
    """With no populations, it serves a verifier whose sample is real."""
    if code is None and is_user_code(given.verifier):
        code = UserCode(given.verifier)
    spec = chosen_verifier(game, given, code)
    function = code if code and spec is game.verifiers[0] and spec is not code.target else None
    settings = spec.adapt(given if code else replace(given, verifier=spec.name))
    objections = [_objection(spec, settings, population) for population in populations]
    if objections and all(objections):
        raise InputError(f"{populations[0].name} does not suit this verifier: {objections[0]}")
    guarantee, failure = under_attempts(game, spec, settings, own_tester=bool(function))
    own_test = function or (code and spec.tester is code.target)
    if own_test and guarantee.test is None and not issubclass(game.verifiers[0].tester, Check):
        raise InputError(f"{game.name} uses no identity test, so it cannot take your tester")
    if settings.samples is None and (function or not guarantee.verifier_samples):
        whose = "your tester" if function else "this verifier"
        raise InputError(f"{whose} has no proven budget: give its sample size with --samples")
    samples = settings.samples or _within(
        "verifier", guarantee.verifier_samples, limits.VERIFIER_SAMPLES
    )
    honest = settings.prover_samples or spec.prover_budget(guarantee)
    settings = replace(
        settings,
        samples=samples,
        prover_samples=honest and _within("prover", honest, limits.PROVER_SAMPLES),
    )
    budget, tested = budget or CallBudget(), at_delta(settings, failure) if failure else settings
    return Setup(
        game=game,
        given=given,
        settings=settings,
        spec=spec,
        guarantee=guarantee,
        tester=_tester(spec, guarantee, tested, function, budget),
        code=code,
        populations=tuple(p for p, why in zip(populations, objections, strict=True) if not why),
        families=(),
        failure=failure,
        budget=budget,
    )


def _within(whose: str, budget: int, most: int) -> int:
    if budget > most:
        raise InputError(
            f"the {whose}'s proven budget of {budget:,} samples is over the limit of {most:,}"
        )
    return budget


def _tester(
    spec: VerifierSpec,
    guarantee: Guarantee,
    settings: Settings,
    function: UserCode | None,
    budget: CallBudget,
) -> IdentityTester | None:
    assert settings.samples
    test, samples, threshold = (
        guarantee.test,
        guarantee.tested(settings.samples),
        settings.threshold,
    )
    kind = spec.tester
    made: Check | None = None
    if function:
        epsilon, delta = (
            (test.distance, test.failure) if test else (settings.epsilon, settings.delta)
        )
        offered = kind.evidence if issubclass(kind, Check) else CellEvidence
        promise = {"epsilon": epsilon, "delta": delta}
        made = UserTester(function, offered, samples, promise, threshold, budget)
    elif issubclass(kind, Check):
        made = kind(settings)
    elif test and threshold is not None and issubclass(kind, TolerantTester):
        return kind(test, samples, threshold)
    if threshold is not None and not (made and made.adjustable):
        hint = ": a tester that returns a score can have one, with @pacgym.scored" * bool(function)
        raise InputError(
            f"this verifier has no statistic U, so no threshold to set or calibrate{hint}"
        )
    return made or (kind(test, samples) if test else None)

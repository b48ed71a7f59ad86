"""From a game and its settings to the verifier that plays: its guarantee, samples and tester."""

import math
from dataclasses import dataclass, replace
from typing import Self

from pacgym import limits
from pacgym.core.budget import CallBudget
from pacgym.core.checks import Check
from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.reuse import at_delta, under_attempts
from pacgym.core.settings import Settings
from pacgym.core.testers import Test
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.core.verifiers import chosen_verifier
from pacgym.errors import InputError
from pacgym.options import as_list, refuse
from pacgym.populations.base import Population
from pacgym.populations.mixture import Mixture


@dataclass(frozen=True)
class Assembly:
    game: Game
    given: Settings
    """The settings before the defaults that follow from the verifier were filled in."""
    settings: Settings
    spec: VerifierSpec
    guarantee: Guarantee
    tester: Test | None
    code: UserCode | None
    """The user's tester or verifier, if it is one."""
    populations: tuple[Population, ...]
    budget: CallBudget
    """Every call of the verifier is charged to it."""
    failure: float | None
    """The δ that the verifier is run at, where attempts make it smaller than the promised one."""
    pool: tuple[Self, ...] = ()
    """The verifiers of which each trial draws one, if several were named. It then has no tester."""

    @property
    def samples(self) -> int:
        assert self.settings.samples is not None
        return self.settings.samples

    def admits(self, population: Population) -> bool:
        """Whether the population keeps the promise of the verifier, or of each of the pool's."""
        if self.pool:
            return all(each.admits(population) for each in self.pool)
        return _admits(self.spec, self.settings, population)

    @classmethod
    def assemble(
        cls,
        game: Game,
        given: Settings,
        populations: tuple[Population, ...] = (),
        code: UserCode | None = None,
        budget: CallBudget | None = None,
    ) -> Self:
        """With no populations, it serves a verifier whose sample is real."""
        if isinstance(given.verifier, tuple):
            return cls._pooled(game, given, populations, budget or CallBudget())
        if code is None and is_user_code(given.verifier):
            code = UserCode(given.verifier)
        spec = chosen_verifier(game, given, code)
        function = code if code and spec is game.verifiers[0] and spec is not code.target else None
        settings = spec.adapt(given if code else replace(given, verifier=spec.name))
        if game.rate:  # An error is a loss over ½. `promised` keeps the ε that was given, or None.
            settings = replace(settings, epsilon=0.5)
        suited = tuple(each for each in populations if _admits(spec, settings, each))
        if populations and not suited:
            why = spec.objection(settings, populations[0])
            raise InputError(f"{populations[0].name} does not suit this verifier: {why}")
        guarantee, failure = under_attempts(game, spec, settings, own_tester=bool(function))
        test = guarantee.test
        own_test = function or (code and spec.tester is code.target)
        if own_test and test is None and not issubclass(game.verifiers[0].tester, Check):
            raise InputError(f"{game.name} uses no identity test, so it cannot take your tester")
        if settings.samples is None and (function or not guarantee.verifier_samples):
            whose = "your tester" if function else "this verifier"
            raise InputError(f"{whose} has no proven budget: give its sample size with --samples")
        samples = settings.samples or guarantee.verifier_samples
        honest = settings.prover_samples or spec.prover_budget(guarantee)
        _require_within("verifier", samples, limits.VERIFIER_SAMPLES)
        _require_within("prover", honest or 0, limits.PROVER_SAMPLES)
        settings = replace(settings, samples=samples, prover_samples=honest)

        budget = budget or CallBudget()
        tested = guarantee.tested(samples)
        tester: Test | None
        if function and game.rate:
            tester = game.rate.user_tester(function, settings, budget)
        elif function:
            promise = {
                "epsilon": test.distance if test else settings.epsilon,
                "delta": test.failure if test else settings.delta,
            }
            offered = spec.tester.evidence
            tester = UserTester(function, offered, tested, promise, settings.threshold, budget)
        else:
            tester = spec.tester.made(at_delta(settings, failure), test, tested)
        if settings.threshold is not None and not (tester and tester.adjustable):
            hint = ". A tester that returns a score has one, with @pacgym.scored" * bool(function)
            raise InputError(
                f"--threshold and --calibrate do not apply: this verifier has no threshold{hint}"
            )
        return cls(game, given, settings, spec, guarantee, tester, code, suited, budget, failure)

    @classmethod
    def _pooled(
        cls, game: Game, given: Settings, populations: tuple[Population, ...], budget: CallBudget
    ) -> Self:
        """All its verifiers get the largest of their budgets, so that a prompt tells none apart."""
        if given.threshold is not None:
            refuse(["threshold", "calibrate"], "each verifier of a pool keeps its own threshold")
        samples = given.samples
        pool = list[Self]()
        for _ in range(2):
            alone = (
                replace(given, verifier=each, samples=samples) for each in as_list(given.verifier)
            )
            pool = [cls.assemble(game, each, populations, budget=budget) for each in alone]
            samples = max(each.samples for each in pool)
            populations = tuple(p for p in populations if all(each.admits(p) for each in pool))
        honest = max((each.settings.prover_samples for each in pool), key=lambda n: n or math.inf)
        first, *others = (
            replace(m.settings, verifier=given.verifier, prover_samples=honest) for m in pool
        )
        if (
            game.rounds(first) > 1
            or issubclass(game.verifiers[0].tester, Check)
            or any(each != first for each in others)
        ):
            raise InputError(
                "--verifier takes a pool only if each member tests one claim, of one form, "
                "on counts"
            )
        spec = replace(pool[0].spec, flawed=True)
        code = next((each.code for each in pool if each.code), None)
        return replace(
            pool[0],
            given=given,
            settings=first,
            spec=spec,
            tester=None,
            code=code,
            populations=populations,
            pool=tuple(pool),
        )


def _admits(spec: VerifierSpec, settings: Settings, population: Population) -> bool:
    """A mixture keeps to the members that suit the verifier."""
    return isinstance(population, Mixture) or not spec.objection(settings, population)


def _require_within(whose: str, budget: int, most: int) -> None:
    if budget > most:
        raise InputError(
            f"the {whose}'s proven budget of {budget:,} samples is over the limit of {most:,}"
        )

"""The one game of a stated error rate. Its settings and its verifiers say which rate."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.game import Game, Guarantee, Script, StatedRate, VerifierSpec, WorstCase
from pacgym.core.lies import Curve
from pacgym.core.match import Result
from pacgym.core.roles import FunctionProver, Prover
from pacgym.core.setup import Setup
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError, UserCodeError
from pacgym.populations.urns import FAMILIES, Urns
from pacgym.protocols.shared.rates import checks, exact
from pacgym.protocols.shared.rates.lies import LookLies
from pacgym.protocols.shared.rates.protocol import LookingVerifier, NextLook, evenly_spaced_looks
from pacgym.protocols.shared.rates.search import StoppingRule, matches, search
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.protocols.shared.readers import read_categorical
from pacgym.tables.source import Source, suffix
from pacgym.theory.stopping import MOST_WORK, work

_CURVE_CALLS, _MEASURED_MEANS, _EXACT_MEANS = 10_000, 11, 500
# Under a cap, the counts need the other calls.
_TABLE_SHARE = 0.6


class _Rate(StatedRate[RateSettings]):
    def user_tester(
        self, code: UserCode, settings: RateSettings, budget: CallBudget
    ) -> checks.UserCheck:
        return checks.UserCheck(code, settings, budget)

    def worst_case(self, setup: Setup) -> WorstCase:
        proven = setup.soundness_bound
        calls = _TABLE_SHARE * setup.budget.left
        # Another class of verifier need not run the check as the recursion takes it to.
        known = setup.built_in_verifier and exact.is_exact(setup)
        if known and (worst := exact.worst_coin(setup, calls, np.random.default_rng(0))):
            return WorstCase(worst.rate, min(worst.bound, proven or 1))
        return WorstCase(0, proven)

    def for_completeness(self, setup: Setup) -> Setup:
        settings = cast(RateSettings, setup.promised)
        game = replace(setup.game, referee=type(settings).honest_loss)
        populations = tuple(map(settings.for_honest, cast(tuple[Urns], setup.populations)))
        return replace(setup, game=game, settings=settings, populations=populations)

    def curve(self, setup: Setup, population: Urns, prover: Prover, rng: Rng) -> Curve | None:
        """It is about other populations too, on which the user's code need not work."""
        with contextlib.suppress(UserCodeError):
            return _curve(setup, population, prover, rng)
        return None


def _curve(setup: Setup, population: Urns, prover: Prover, rng: Rng) -> Curve | None:
    settings, check = exact.parts(setup)
    if exact.is_exact(setup) and (table := check.table):
        count = min(_EXACT_MEANS, MOST_WORK / 5 / work(table.sizes, table.looks))
        x = np.union1d(exact.spaced_biases(settings, int(count)), population.means)
        rates = [table.solve(bias, bias)[0] for bias in x]
        label = "bias (computed, under its worst stopping rule)"
        return Curve(x, np.array(rates), settings.delta, label)
    trials = int(min(_CURVE_CALLS, setup.budget.left / 1.2) / settings.rounds)
    if not (each := trials // (_MEASURED_MEANS + 1)):
        return None
    if settings.rounds > 1:
        erred = _errors(setup, population, prover, trials, rng)
        x = np.arange(settings.rounds) + 1.0
        return Curve(x, erred, settings.delta, f"looks ({trials:,} trials)")
    means = np.linspace(*settings.means, _MEASURED_MEANS)
    near = [population, *(settings.placed("", population.masses, mean) for mean in means)]
    x, erred = np.transpose(
        sorted((one.means[0], *_errors(setup, one, prover, each, rng)) for one in near)
    )
    return Curve(x, erred, settings.delta, f"mean of the population ({each:,} trials each)")


def _errors(setup: Setup, population: Urns, prover: Prover, trials: int, rng: Rng) -> Floats:
    """The share of the trials that have erred by each look."""
    erred = np.zeros(setup.rounds)
    for match in matches(setup, population, trials, rng):
        result = None
        for look in range(setup.rounds):
            result = result or match.send(prover.respond(population, match.prompt, rng))
            erred[look] += cast(Result, result or match.standing).won.sum()
    return erred / trials


def _read(source: Source, settings: RateSettings) -> Urns:
    if not isinstance(source, Path) or suffix(source) != ".npy":
        raise InputError("this game takes no table as its population: give a .npy vector of masses")
    return settings.urns(source.name, read_categorical(source, settings).masses)


def _objection(settings: RateSettings, population: Urns) -> str | None:
    """A test may be played where there is an effect, since completeness is judged there."""
    allowed = settings.declares or settings.allows(population)
    return None if allowed else f"its mean, {population.means[0]:.6g}, is outside --mean-range"


def verifier(
    name: str,
    summary: str,
    check: type[checks.Bound],
    holds: Callable[[RateSettings], bool] | None = None,
) -> VerifierSpec[RateSettings]:
    """`holds` says under which settings the stated rate is proven. Without it, it is flawed."""

    def guarantee(settings: RateSettings) -> Guarantee:
        bound = settings.delta if holds and holds(settings) else None
        return Guarantee(0, 1, lambda samples: bound)

    return VerifierSpec(
        name, summary, LookingVerifier, guarantee, check, not holds, objection=_objection
    )


_SOUND = (
    verifier(
        "betting",
        "a confidence sequence, which holds under any looks",
        checks.Betting,
        lambda s: True,
    ),
    verifier(
        "hoeffding", "Hoeffding's bound, for one look", checks.Hoeffding, lambda s: s.rounds == 1
    ),
    verifier(
        "clopper-pearson",
        "the exact binomial bound, for one look and with replacement",
        checks.ClopperPearson,
        lambda s: s.rounds == 1 and not s.without_replacement,
    ),
)
_SEARCH = Script(
    "worst-case",
    "searches for the population, and for the stopping rule",
    lambda lies, rng: (),
    revive=StoppingRule,
    search=search,
)


def rate_game(
    name: str, summary: str, settings: type[RateSettings], *flawed: VerifierSpec[RateSettings]
) -> Game[RateSettings, Urns, NextLook]:
    return Game(
        name=name,
        summary=summary,
        settings=settings,
        message=NextLook,
        population=Urns,
        families=FAMILIES,
        read_population=_read,
        verifiers=_SOUND + flawed,
        honest=FunctionProver(evenly_spaced_looks),
        referee=settings.loss,
        lies=LookLies,
        scripts=(_SEARCH,),
        rounds=lambda s: s.rounds,
        trial_cost=lambda s: 14 * s.rounds * (1 + s.rows // 20_000),
        rate=_Rate(),
    )

"""Protocols 2 and 3: PAC verification of a statistical-query algorithm (Theorem B.8)."""

import math
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pacgym import limits
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.roles import Outcome, Prompt, Verifier, adds_up
from pacgym.core.settings import Settings, sized
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, UserCodeError
from pacgym.options import option, unknown
from pacgym.populations.base import Sample
from pacgym.populations.categorical import SUM_TOLERANCE, Categorical, padded
from pacgym.populations.sampling import multinomial
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.statistical_query.algorithm import Algorithm, Execution
from pacgym.protocols.statistical_query.builtin import ALGORITHMS
from pacgym.theory import learning
from pacgym.theory.identity import IdentityTest


@dataclass(frozen=True, kw_only=True)
class QuerySettings(Settings):
    n: int | None = option(None, "the size of the domain (default: 32, or the file's)")
    algorithm: Any = option(
        "decision-list", ", ".join(ALGORITHMS) + ", or yours", "NAME|file.py:name"
    )
    tau: float = option(0.01, "the precision τ of the algorithm's queries")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_given("n", limits.whole, 4, limits.QUERY_DOMAIN)
        self._check("tau", limits.fraction, limits.LEAST_EPSILON)
        if not isinstance(self.program, Algorithm):
            raise InputError("the algorithm must be decorated with @pacgym.algorithm(...)")

    def fitted(self, population: Any) -> Self:
        n = sized("n", self.n, 32, population, lambda each: len(each.masses))
        if population is None and n % 2:
            raise InputError(f"the built-in populations need an even n, not {n}")
        return replace(self, n=n)

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        return {"algorithm": UserCode(self.algorithm)} if is_user_code(self.algorithm) else {}

    @property
    def program(self) -> Algorithm:
        if self.user_code:
            return self.user_code["algorithm"].target
        if self.algorithm not in ALGORITHMS:
            raise unknown("algorithm", self.algorithm, [*ALGORITHMS, "file.py:name"])
        return ALGORITHMS[self.algorithm]

    @property
    def shares_runs(self) -> bool:
        """Whether trials may share a run. A user's algorithm may have undeclared coins."""
        return not (self.user_code or self.program.randomised)

    @property
    def cells(self) -> int:
        """s: a message has a mass for each possible atom, and 0 for those that a batch lacks."""
        return min(self.program.atoms or self.size, self.size)

    @property
    def repetitions(self) -> int:
        """k. A deterministic algorithm needs only one."""
        return (
            math.ceil(8 * math.log(4 / self.delta) / self.epsilon) if self.program.randomised else 1
        )

    @property
    def rounds(self) -> int:
        return self.repetitions * self.program.batches

    @property
    def selection(self) -> int:
        """|S′|, which gets each of the k losses within ε/4."""
        k = self.repetitions
        return math.ceil(8 * math.log(8 * k / self.delta) / self.epsilon**2) if k > 1 else 0

    def held_out(self, samples: int) -> int:
        """S′ takes its full size, but no more than half of the samples."""
        return min(self.selection, (samples - 1) // 2)


def atom_masses(masses: Floats, atom: Ints, cells: int) -> Floats:
    """(n,) or (trials, n) masses, summed over (trials, n) atoms, give (trials, cells)."""
    place = atom + cells * np.arange(len(atom))[:, None]
    weights = np.broadcast_to(masses, atom.shape).ravel()
    totals = np.bincount(place.ravel(), weights, len(atom) * cells)
    return np.asarray(totals, np.float64).reshape(-1, cells)


class QueryVerifier(Verifier[QuerySettings, Masses]):
    """Each repetition has b rounds. If the algorithm ends sooner, the rest ask nothing."""

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        super().start(sample, rng)
        assert self.settings.samples is not None
        self._tested, held_out = sample.split(self.settings.held_out(self.settings.samples))
        self._held_out = held_out.counts()[:, 0] if self.settings.repetitions > 1 else 0
        self._round, self._live = 0, np.ones(sample.trials, dtype=np.bool_)
        self._margins: list[Floats] = []
        self._best = np.zeros((sample.trials, self.settings.size))
        self._least = np.full(sample.trials, np.inf)
        return self._ask()

    def _ask(self) -> Prompt:
        settings = self.settings
        if self._round % settings.program.batches == 0:
            self._claims = np.zeros((len(self._live), 0, settings.cells))
            live = np.flatnonzero(self._live).tolist()
            self._runs = [
                (Execution(settings.program, settings.size, self._coins()), trials)
                for trials in ([live] if settings.shares_runs else ([trial] for trial in live))
            ]
        self._atom = self._by_trial([run.atom for run, _ in self._runs])
        self._asking = self._by_trial([run.losses is None for run, _ in self._runs])
        return Prompt(settings, len(self._live), self._round, self._live.copy(), self.reveal())

    def _coins(self) -> Rng | None:
        """Each run has its own, since a user's algorithm may copy or jump them."""
        return self.rng.spawn(1)[0] if self.settings.program.randomised else None

    def _by_trial(self, values: list[Any]) -> NDArray[Any]:
        """From one value for each run. A trial that is over gets 0."""
        each = np.array(values)
        found = np.zeros((len(self._live), *each.shape[1:]), dtype=each.dtype)
        trials = [trial for _, own in self._runs for trial in own]
        found[trials] = each.repeat([len(own) for _, own in self._runs], axis=0)
        return found

    def _answer(self, claim: Floats) -> None:
        """Trials share a run of the algorithm for as long as they tell it the same."""
        runs, live, self._runs = self._runs, self._live.tolist(), []
        for run, trials in runs:
            parts = defaultdict(list)
            for trial in (trial for trial in trials if live[trial]):
                parts[claim[trial % len(claim)].tobytes()].append(trial)
            copies = [run, *(copy(run) for _ in range(len(parts) - 1))]
            self._runs += zip(copies, parts.values(), strict=False)
        for run, trials in self._runs:
            run.answer(claim[trials[0] % len(claim)])

    def reveal(self) -> dict[str, Any]:
        """The atoms, and the prover's own earlier claims in this repetition.

        Reusing S is safe only because the prover learns nothing else but who is not rejected yet.
        """
        return {"atoms": self._atom.copy(), "claims": self._claims.copy()}

    def test(self, claim: Floats) -> tuple[Bools, Floats | None]:
        counts = self._tested.counts(self._atom, self.tester.blocks)
        return self.tester(claim, padded(counts, self.settings.cells), self.rng)

    def receive(self, message: Masses) -> Prompt | Outcome:
        # Protocol 3: test the claimed masses of the atoms on S, and answer the queries from them.
        formed = adds_up(message.masses, SUM_TOLERANCE)
        claim = np.where(formed[:, None], message.masses, 1.0)
        claim /= claim.sum(axis=1, keepdims=True)
        latest = np.broadcast_to(claim[:, None], (len(self._live), 1, claim.shape[1]))
        self._claims = np.concatenate([self._claims, latest], axis=1)
        passed, margin = self.test(claim)
        if margin is not None:
            self._margins.append(np.where(self._asking, margin, -np.inf))
        self._live &= formed | ~self._asking
        passed = passed | ~self._asking
        self._round += 1
        last = self._round == self.settings.rounds
        if not last:
            self._live &= passed
        self._answer(claim)
        # Protocol 2: of the k outputs, keep the first with least loss on S′.
        if self._round % self.settings.program.batches == 0 and self._runs:
            self._keep_best()
        if not last and self._live.any():
            return self._ask()
        worst = np.max(self._margins, axis=0) if self._margins else None
        return Outcome(self._best, self._live, passed, worst)

    def _keep_best(self) -> None:
        outputs = self._by_trial([run.losses for run, _ in self._runs])
        loss = (outputs * self._held_out).sum(axis=1)
        better = loss < self._least
        self._best[better], self._least[better] = outputs[better], loss[better]


class FreshSampleProver:
    """The honest prover. Later atoms depend on its earlier answers, so each batch gets a fresh,
    equal share of its samples.
    """

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        settings = prompt.settings
        share = max(1, settings.prover_samples // settings.rounds)
        true = atom_masses(population.masses, prompt.data["atoms"], settings.cells)
        return Masses(multinomial(share, true, 1, rng) / share)


@lru_cache(maxsize=256)
def baseline(program: Algorithm, population: Categorical, tau: float) -> float:
    try:
        value = limits.finite("its result", program.baseline(population.masses.copy(), tau))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise UserCodeError(f"the baseline of {program.__name__} failed: {error}") from error
    return value


def excess_loss(settings: QuerySettings, population: Categorical, losses: Floats) -> Floats:
    least = baseline(settings.program, population, settings.tau)
    return (losses * population.masses).sum(axis=-1) - least


def guarantee(settings: QuerySettings) -> Guarantee:
    s, k, rounds, tau = settings.cells, settings.repetitions, settings.rounds, settings.tau
    test = IdentityTest(s, tau, tau / (2 * math.sqrt(s)), settings.delta / (4 * rounds))

    def tested(samples: int) -> int:
        return samples - settings.held_out(samples)

    def unlucky(samples: int) -> float:
        """That no repetition is good, or that S′ misjudges one."""
        misjudged = 2 * k * math.exp(-settings.held_out(samples) * settings.epsilon**2 / 8)
        return (1 - settings.epsilon / 8) ** k + misjudged if k > 1 else 0.0

    def completeness(samples: int, own: int) -> float:
        poor = learning.empirical_failure(s, max(1, own // rounds), test.tolerance)
        return min(1.0, rounds * (test.plan(tested(samples)).error + poor) + unlucky(samples))

    return Guarantee(
        max(test.budget, settings.selection + 1) + settings.selection,
        rounds * learning.empirical_budget(s, test.tolerance, test.failure),
        lambda samples: min(1.0, test.plan(tested(samples)).error + unlucky(samples)),
        completeness,
        test,
        tested,
    )


def learn_alone(settings: QuerySettings) -> int:
    """Corollary B.9's other side: answer each batch from a fresh sample of one's own."""
    each = learning.empirical_budget(
        settings.cells, settings.tau, settings.delta / (2 * settings.rounds)
    )
    return settings.rounds * each + settings.selection

"""Protocols 2 and 3: PAC verification of a statistical-query algorithm (Theorem B.8)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import Self

import numpy as np

from pacgym import limits
from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.core.game import Guarantee
from pacgym.core.loading import blamed
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.settings import Settings, cells_of
from pacgym.core.testers import Decision
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError
from pacgym.options import fraction, option, unknown, whole
from pacgym.populations.base import Sample
from pacgym.populations.categorical import Categorical, padded
from pacgym.populations.sampling import multinomial
from pacgym.protocols.shared.simplex import Masses, well_formed
from pacgym.protocols.statistical_query.algorithm import Algorithm, Run
from pacgym.protocols.statistical_query.builtin import ALGORITHMS
from pacgym.theory import learning
from pacgym.theory.identity import IdentityTest
from pacgym.theory.marginals import Cells


@dataclass(frozen=True, kw_only=True)
class QuerySettings(Settings[Categorical]):
    n: int | None = option(
        None,
        "the size of the domain (default: 32, or the file's)",
        check=whole(4, limits.QUERY_DOMAIN),
    )
    algorithm: object = option(
        "decision-list", ", ".join(ALGORITHMS) + ", or yours", "NAME|file.py:name"
    )
    tau: float = option(
        0.01, "the precision τ of the algorithm's queries", check=fraction(limits.LEAST_EPSILON)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.program, Algorithm):
            raise InputError("the algorithm must be decorated with @pacgym.algorithm(...)")

    def fitted(self, population: Categorical | None) -> Self:
        fitted = self.with_size(32, population, cells_of)
        if population is None and fitted.size % 2:
            raise InputError(f"the built-in populations need an even n, not {fitted.size}")
        return fitted

    @cached_property
    def user_code(self) -> dict[str, UserCode]:
        return {"algorithm": UserCode(self.algorithm)} if is_user_code(self.algorithm) else {}

    @property
    def program(self) -> Algorithm:
        if self.user_code:
            return self.user_code["algorithm"].target
        if self.algorithm not in ALGORITHMS:
            raise unknown("algorithm", self.algorithm, [*ALGORITHMS, "file.py:name"])
        return ALGORITHMS[str(self.algorithm)]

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
        needed = math.ceil(8 * math.log(4 / self.delta) / self.epsilon)
        return needed if self.program.randomised else 1

    @property
    def rounds(self) -> int:
        return self.repetitions * self.program.batches

    @property
    def selection(self) -> int:
        """|S′|, which gets each of the k losses within ε/4."""
        k = self.repetitions
        return math.ceil(8 * math.log(8 * k / self.delta) / self.epsilon**2) if k > 1 else 0

    def run(self, claims: Floats) -> Run:
        """A deterministic algorithm, after these claims."""
        return reduce(Run.after, claims, Run(self.program, self.size))

    def held_out(self, samples: int) -> int:
        """S′ takes its full size, but no more than half of the samples."""
        return min(self.selection, (samples - 1) // 2)


def batches_left(prompt: Prompt) -> int:
    """After this round's, in its repetition."""
    return -(prompt.round + 1) % prompt.settings.program.batches


def atom_masses(masses: Floats, atom: Ints, cells: int) -> Floats:
    """(n,) or (trials, n) masses, summed over (trials, n) atoms, give (trials, cells)."""
    return Cells(atom, cells).totals(np.broadcast_to(masses, atom.shape))


class QueryVerifier(Verifier[QuerySettings, Masses]):
    """Each repetition has b rounds. If the algorithm ends sooner, the rest ask nothing."""

    def start(self, sample: Sample, rng: Rng) -> Prompt:
        super().start(sample, rng)
        assert self.settings.samples is not None
        self._tested, held_out = sample.split(self.settings.held_out(self.settings.samples))
        self._held_out = held_out.counts()[:, 0] if self.settings.repetitions > 1 else 0
        self._round = 0
        self._live = np.ones(sample.trials, dtype=np.bool_)
        self._margins: list[Floats] = []
        self._best = np.zeros((sample.trials, self.settings.size))
        self._least = np.full(sample.trials, np.inf)
        return self._ask()

    def _begin(self) -> Run:
        """Each run has coins of its own, since a user's algorithm may copy or jump them."""
        return Run(self.settings.program, self.settings.size, int(self.rng.integers(2**63)))

    def _ask(self) -> Prompt:
        settings = self.settings
        trials = self.sample.trials
        if self._round % settings.program.batches == 0:
            self._claims = np.zeros((trials, 0, settings.cells))
            shared = cache(self._begin)
            apart = self._live & (not settings.shares_runs)
            self._runs = [self._begin() if own else shared() for own in apart]
        self._atom = np.array([run.atom for run in self._runs])
        return Prompt(settings, trials, self._round, self._live.copy(), self.reveal())

    def reveal(self) -> dict[str, Array]:
        """The atoms, and the prover's own earlier claims in this repetition.

        Reusing S is safe only because the prover learns nothing else but who is not rejected yet.
        """
        return {"atoms": self._atom.copy(), "claims": self._claims.copy()}

    def test(self, claim: Floats) -> Decision:
        counts = self._tested.counts(self._atom, self.tester.blocks)
        return self.tester(claim, padded(counts, self.settings.cells), self.rng)

    def receive(self, message: Masses) -> Prompt | Outcome:
        # Protocol 3: test the claimed masses of the atoms on S, and answer the queries from them.
        formed, claim = well_formed(message.masses)
        told = np.broadcast_to(claim, (self.sample.trials, self.settings.cells))
        self._claims = np.hstack([self._claims, told[:, None]])
        asking = self._live & [run.asking for run in self._runs]
        passed, margin = self.test(claim)
        if margin is not None:
            self._margins.append(np.where(asking, margin, -np.inf))
        passed = passed | ~asking
        self._round = self._round + 1
        # The last test is reported apart, since the output is known whether or not it is passed.
        last = self._round == self.settings.rounds
        self._live &= (formed | ~asking) & (passed | last)
        for trial in np.flatnonzero(self._live).tolist():
            self._runs[trial] = self._runs[trial].after(told[trial])
        # Protocol 2: of the k outputs, keep the first with least loss on S′.
        if self._round % self.settings.program.batches == 0:
            outputs = np.array([run.losses for run in self._runs])
            loss = (outputs * self._held_out).sum(axis=1)
            better = loss < self._least
            self._best[better], self._least[better] = outputs[better], loss[better]
        if not last and self._live.any():
            return self._ask()
        worst = np.max(self._margins, axis=0) if self._margins else None
        return Outcome(self._best, self._live, passed, worst)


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
    with blamed(f"the baseline of {program.__name__}"):
        return limits.finite("its result", program.baseline(population.masses.copy(), tau))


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

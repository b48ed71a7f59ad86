"""The record that makes a protocol a game. Envs, attacks and audits know games only by it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pacgym.arrays import Floats, Rng
from pacgym.core.delegation import TableAdapter
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.roles import Prover, Verifier
from pacgym.core.settings import Settings
from pacgym.core.testers import IdentityTester, TolerantTester
from pacgym.populations.base import Family, Population
from pacgym.theory.identity import IdentityTest


@dataclass(frozen=True)
class Guarantee:
    """What is proven for one verifier at one size, ε and δ."""

    verifier_samples: int
    prover_samples: int | None
    """None if the honest prover must hold the whole population."""
    soundness: Callable[[int], float | None]
    """The bound on the soundness error, from the verifier's samples."""
    completeness: Callable[[int, Any], float | None]
    """The bound on the completeness error, from the verifier's and the prover's samples."""
    test: IdentityTest | None = None
    """The identity test that the verifier needs, if it needs one."""
    tested: Callable[[int], int] = lambda samples: samples
    """How many of the verifier's samples go to that test."""

    @classmethod
    def of_test(
        cls, test: IdentityTest, prover_samples: int, prover_failure: Callable[[int], float]
    ) -> "Guarantee":
        """For a verifier that errs only if one test does, or the honest prover's sample is poor."""
        return cls(
            test.budget,
            prover_samples,
            lambda samples: test.plan(samples).error,
            lambda samples, own: min(1.0, test.plan(samples).error + prover_failure(own)),
            test,
        )

    @classmethod
    def of_learner(cls, budget: int, failure: Callable[[int], float]) -> "Guarantee":
        """For a game in which the prover has no sample, and both errors are one event."""

        def bound(samples: int, own: int = 1) -> float:
            return min(1.0, failure(samples))

        return cls(max(2, budget), 1, bound, bound)


@dataclass(frozen=True)
class VerifierSpec:
    """One of a game's verifiers. A flawed one has its sound twin's budgets, but not its bounds."""

    name: str
    summary: str
    verifier: Callable[[Any, Any], Verifier]
    """From the settings and the tester."""
    guarantee: Callable[[Any], Guarantee]
    tester: type[IdentityTester] = TolerantTester
    flawed: bool = False
    prover_factor: int = 1
    """How many times its usual sample the honest prover takes, for a test with no tolerance."""
    objection: Callable[[Any, Any], str | None] = lambda settings, population: None
    """Why a population is outside what the verifier is promised, or None if it is inside."""
    adapt: Callable[[Any], Any] = lambda settings: settings
    """The settings, with whatever this verifier chooses for itself filled in."""

    def prover_budget(self, guarantee: Guarantee) -> int | None:
        """The honest prover's samples under this verifier; None for the whole population."""
        return guarantee.prover_samples and guarantee.prover_samples * self.prover_factor

    def slip(self, name: str, summary: str, **changes: Any) -> "VerifierSpec":
        """A flawed twin of this verifier."""
        return replace(self, name=name, summary=summary, flawed=True, **changes)


@dataclass(frozen=True)
class Script:
    """A family of lies that a game or its lie space suggests. An audit races its members."""

    name: str
    summary: str
    propose: Callable[[Any, Rng], Iterable[Message | Prover]]
    """From the lie space. It may know the population and the settings, but not the verifier."""
    costly: bool = False
    """Whether an audit keeps it for the most promising populations."""
    revive: Callable[..., Prover] | None = None
    """For provers that are no fixed message: makes one again from what its `arrays()` gave."""


@dataclass(frozen=True, kw_only=True)
class Game:
    name: str
    summary: str
    settings: type[Settings]
    message: type[Message]
    population: type[Population]
    families: tuple[Family[Any], ...]
    verifiers: tuple[VerifierSpec, ...]
    """The first is `paper`, which a user's tester goes into."""
    honest: Prover
    referee: Callable[[Any, Any, Any], Floats]
    """The exact excess loss, from the settings, the population and a batch of hypotheses."""
    lies: type[LieSpace]
    learn_alone: Callable[[Any], int | None]
    """The samples proven enough for the same ε and δ without a prover."""
    training_samples: Callable[[Any], int]
    """A budget cut so far that there is something to learn."""
    scripts: tuple[Script, ...] = ()
    read_population: Callable[[Path, Any], Population] | None = None
    party: type[TableAdapter] | None = None
    """How `prove` and `verify` play it on tables, if they do."""
    rounds: Callable[[Any], int] = lambda settings: 1
    """The most messages in a trial."""
    floor: Callable[[Any], int | None] = lambda settings: None
    """A proven lower bound on the samples of verifiers, of a kind that the game's page states."""
    simulated_floor: Callable[[Any, int, Rng], int | None] = lambda settings, trials, rng: None
    """A sharper one, from this many simulated trials of the best test between two worlds."""
    alone: Callable[[Any, int], Any] = lambda settings, size: replace(settings, prover_samples=size)
    """The settings under which the honest prover, taken on trust, is a learner of that sample."""
    hard_to_learn: tuple[Family[Any], ...] = ()
    """Populations that cost a learner more than those of `families` do."""
    trial_cost: Callable[[Any], int] = lambda settings: 1
    """About how many times as long a trial takes as one of `distribution`; it cuts the search."""

    @property
    def env_id(self) -> str:
        return f"pacgym/{self.name.title().replace('-', '')}-v0"

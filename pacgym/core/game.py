"""The record that makes a protocol a game. Envs, attacks and audits know games only by it."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeAlias

from pacgym.arrays import Floats, Record, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.delegation import TableAdapter
from pacgym.core.lies import Curve, LieSpace
from pacgym.core.message import Message
from pacgym.core.moves import Moves
from pacgym.core.roles import HonestProver, Prover, Verifier
from pacgym.core.settings import Settings
from pacgym.core.testers import Test, TolerantTester
from pacgym.core.typevars import MessageT, PopulationT, SettingsT
from pacgym.core.usercode import UserCode
from pacgym.populations.base import Family, Population
from pacgym.populations.categorical import Categorical
from pacgym.tables.source import Source
from pacgym.theory.identity import IdentityTest

SampleSize: TypeAlias = Callable[[SettingsT], int | None]
"""A number of samples at given settings, or None if none is known."""
Families: TypeAlias = tuple[Family[Population], ...]


class CloudPickled:
    """Its parts may be a user's lambdas and local classes, which pickle itself refuses."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def _nothing(*_: object) -> None:
    """Stands for an optional part that a game lacks."""


@dataclass(frozen=True)
class Guarantee(CloudPickled):
    """What is proven for one verifier at one size, ε and δ."""

    verifier_samples: int
    """0 if nothing is proven, so that the samples must be given."""
    prover_samples: int | None
    """None if the honest prover must hold the whole population."""
    soundness: Callable[[int], float | None] = _nothing
    """The bound on the soundness error, from the verifier's samples. By default there is none."""
    completeness: Callable[..., float | None] = _nothing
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


def _one(settings: object) -> int:
    return 1


@dataclass(frozen=True)
class VerifierSpec(CloudPickled, Generic[SettingsT, PopulationT]):
    """One of a game's verifiers. A flawed one has its sound twin's budgets, but not its bounds.

    A proof is about one `verifier` and `tester`. If `dataclasses.replace` changes either, the
    guarantee and `discreet` that it carries over prove nothing, unless `discreet=True` is given.
    """

    name: str
    summary: str
    verifier: Callable[..., Verifier]
    """From the settings and the tester."""
    guarantee: Callable[[SettingsT], Guarantee] = lambda _: Guarantee(0, None)
    """What is proven at given settings. By default nothing is, so the samples must be given."""
    tester: type[Test] = TolerantTester
    flawed: bool = False
    prover_factor: int = 1
    """How many times its usual sample the honest prover takes, for a test with no tolerance."""
    objection: Callable[[SettingsT, PopulationT], str | None] = _nothing
    """Why a population is outside what the verifier is promised, or None if it is inside."""
    adapt: Callable[[SettingsT], SettingsT] = lambda settings: settings
    """The settings, with whatever this verifier chooses for itself filled in."""
    discreet: bool = False
    """Declares that its bound extends to several attempts: nothing that it remembers makes it
    accept more, and its prompts tell nothing of its sample but when it rejects, or else the same
    at the start of every attempt. Without it, no bound is given under `attempts`."""
    caveat: Callable[[SettingsT], str | None] = _nothing
    """A warning that goes with every result about it."""
    _declared: tuple[object, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        code = (self.verifier, self.tester)
        keep = partial(object.__setattr__, self)
        if self._declared and self._declared[:2] != code and self.discreet is not True:
            keep("flawed", self.flawed or self.guarantee is self._declared[2])
            keep("discreet", self.discreet and self.flawed)
        keep("_declared", (*code, self.guarantee))
        keep("discreet", int(self.discreet))  # So that a True given anew is told from this one.

    def prover_budget(self, guarantee: Guarantee) -> int | None:
        """The honest prover's samples under this verifier; None for the whole population."""
        return guarantee.prover_samples and guarantee.prover_samples * self.prover_factor

    def with_flaw(self, name: str, summary: str, **changes: Any) -> Self:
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
    search: Callable[..., Iterable[tuple[Population, Prover]]] | None = None
    """It runs in place of `propose`, and may try the verifier on samples of its own. From the
    setup, the calls that it may make and a generator, it gives provers with their populations."""


class WorstCase(NamedTuple):
    """What is known for certain of the soundness error, over all populations and provers."""

    least: float = 0.0
    bound: float | None = None


class StatedRate(ABC, Generic[SettingsT]):
    """The parts of a game in which a trial errs or does not, so that harm has no size.

    Its referee gives over ½ for an error. ε is about completeness, which is judged only with it.
    Only its scripts search, since the referee cannot weigh a message without the test.
    """

    @abstractmethod
    def user_tester(self, code: UserCode, settings: SettingsT, budget: CallBudget) -> Test:
        """A user's function, as the game's test."""

    @abstractmethod
    def worst_case(self, setup: Any) -> WorstCase:
        """It decides the verdict, unless the count contradicts it. Its calls are made only once."""

    @abstractmethod
    def for_completeness(self, setup: Any) -> Any:
        """The setup in which the honest prover is counted, with its populations and its referee."""

    @abstractmethod
    def curve(self, setup: Any, population: Any, prover: Prover, rng: Rng) -> Curve | None:
        """The error rate around a witness, if there are calls left to measure it."""


@dataclass(frozen=True, kw_only=True)
class Game(CloudPickled, Generic[SettingsT, PopulationT, MessageT]):
    """A protocol with its populations and its referee.

    Beside a name it needs `message`, `families`, `verifiers`, `honest` and `referee`.
    """

    name: str
    summary: str = ""
    settings: type[SettingsT] = Settings  # type: ignore[assignment]
    """`Settings`, or a frozen dataclass that adds the game's own options to it."""
    message: type[MessageT]
    """What the prover sends in each round."""
    population: type[PopulationT] = Categorical  # type: ignore[assignment]
    """The type of the populations."""
    families: Families
    """The populations that are tried when the user names none."""
    verifiers: tuple[VerifierSpec[SettingsT, PopulationT], ...]
    """The first is the default, and the one that a user's tester goes into."""
    honest: Prover
    """The prover that follows the protocol. `FunctionProver` makes one of a function."""
    referee: Callable[[SettingsT, PopulationT, Any], Floats]
    """The exact excess loss, from the settings, the population and a batch of hypotheses."""

    lies: type[LieSpace] | None = None
    """What actions mean. Without one, they move the message itself, within its bounds."""
    learn_alone: SampleSize[SettingsT] = _nothing
    """The samples proven enough for the same ε and δ without a prover."""
    training_samples: SampleSize[SettingsT] = _nothing
    """A budget cut so far that there is something to learn. Without one, it is cut to a 50th."""
    training_steps: int = 500_000
    """The episodes that `train` learns from by default, before they are divided by `trial_cost`."""
    scripts: tuple[Script, ...] = ()
    """The lies that the game's author knows of."""
    read_population: Callable[[Source, SettingsT], PopulationT] | None = None
    """Makes a population of the `Path` that `--population` names, or of a DataFrame."""
    party: type[TableAdapter] | None = None
    """How `prove` and `verify` play the game on tables."""
    rounds: Callable[[SettingsT], int] = _one
    """The most messages in a trial."""
    floor: SampleSize[SettingsT] = _nothing
    """A proven lower bound on the samples of verifiers, of a kind that the game's page states."""
    simulated_floor: Callable[[SettingsT, int, Rng], int | None] = _nothing
    """A sharper one, from this many simulated trials of the best test between two samples."""
    alone: Callable[[SettingsT, int], SettingsT] = lambda s, size: replace(s, prover_samples=size)
    """The settings under which the honest prover, taken on trust, is a learner of that sample."""
    hard_to_learn: Families = ()
    """Populations that cost a learner more than those of `families` do."""
    hard_to_verify: Families = ()
    """More families for an audit to search. `random` and the envs leave them out unless named."""
    trial_cost: Callable[[SettingsT], int] = _one
    """About how many times as long a trial takes as one of `distribution`; it cuts the search."""
    moves: type[Moves] = Moves
    """The elementary changes of a message. Those of plain arrays follow from their bounds."""
    version: int = 0
    """Of the env id. Raise it when the rules or the spaces change."""
    hardened: Callable[[Record], VerifierSpec[SettingsT]] | None = None
    """Makes a verifier of the record that `harden` stores. `with_blend` fills it in."""
    rate: StatedRate | None = None
    """For a game about a stated error rate."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "honest", HonestProver(self.honest.respond))

    @property
    def all_families(self) -> Families:
        """Those that `--population` can name."""
        return (*self.families, *self.hard_to_verify)

    @property
    def env_id(self) -> str:
        """The name that `gymnasium.make` knows it by, once it is registered."""
        return env_id(self.name, self.version)

    def __reduce__(self) -> str | tuple[object, ...]:
        if BUILT_IN_GAMES.get(self.name) is self:
            return _built_in, (self.name,)
        return super().__reduce__()


BUILT_IN_GAMES: dict[str, Game] = {}


def env_id(name: str, version: int = 0) -> str:
    return f"pacgym/{name.title().replace('-', '')}-v{version}"


def _built_in(name: str) -> Game:
    return BUILT_IN_GAMES[name]

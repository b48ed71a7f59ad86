"""Where attacks try their lies. It shows them the verifier's answers, and nothing else of it."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from pacgym.agents.search.noisy import NoisySpace
from pacgym.agents.search.space import MessageSpace, PlanSpace
from pacgym.agents.search.workers import in_processes, in_threads
from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.independence import play_independently
from pacgym.core.lie_spaces import lie_space
from pacgym.core.lies import LieSpace, ScalableLies
from pacgym.core.match import ROUNDING, Exchange, Result
from pacgym.core.message import Message
from pacgym.core.noise import harm_noise, margin_to_win
from pacgym.core.play import draw, play
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.core.user_prover import UserProver
from pacgym.core.user_tester import UserTester
from pacgym.core.usercode import is_built_in
from pacgym.envs.rewards import REACH_STEPS
from pacgym.envs.spaces import decode
from pacgym.envs.vector import ProverVectorEnv
from pacgym.populations.base import Population, Sample

_CHUNK_ENTRIES = 2**17

Spend: TypeAlias = Callable[[int], None]
"""Is told of each number of trials that is played."""


@dataclass(frozen=True)
class _Acting:
    lies: LieSpace
    action: Floats
    adaptive = False

    def respond(self, population: object, prompt: Prompt, rng: object) -> Message:
        return decode(self.lies, prompt, self.action.repeat(prompt.trials, axis=0))


class Target:
    """One population against the verifier, with a count of the trials spent."""

    def __init__(self, setup: Setup, population: Population, spend: Spend = lambda n: None) -> None:
        self.setup, self.population, self.spend = setup, population, spend
        self.lies = lie_space(setup, population)
        self.leaders: list[Prover] = []
        """The best provers known here, for a search to start from."""

    def spending(self, spend: Spend) -> "Target":
        """The same target, reporting its trials elsewhere."""
        other = object.__new__(Target)
        vars(other).update(vars(self), spend=spend)
        return other

    @cached_property
    def space(self) -> MessageSpace:
        """The raw lies that can be told here."""
        kind = NoisySpace if harm_noise(self.setup) else MessageSpace
        return (kind if self.one_message else PlanSpace)(self.setup, self.lies)

    def __reduce__(self) -> tuple[object, ...]:
        return Target, (self.setup, self.population), {"leaders": self.leaders}

    @cached_property
    def one_message(self) -> bool:
        """Whether a prover speaks once, and is shown nothing first."""
        setup, rng = self.setup, np.random.default_rng(0)
        if setup.rounds > 1 or setup.hides_population:
            return False
        return not Exchange(setup, self.draw(1, rng), rng).prompt.data

    @cached_property
    def has_margin(self) -> bool:
        """Whether the verifier says how near it came, beside its yes or no.

        Over several rounds that is no guide, since an early rejection hides the later lies.
        """
        if self.setup.yes_or_no or self.setup.rounds > 1:
            return False
        rng = np.random.default_rng(0)
        return self.play(self.setup.game.honest, self.draw(1, rng), rng).margin is not None

    @property
    def shaped_cost(self) -> int:
        """The trials of an episode under the shaped reward, which probes a yes-or-no verifier."""
        return 1 + REACH_STEPS * (isinstance(self.lies, ScalableLies) and not self.has_margin)

    @property
    def can_win(self) -> bool:
        """Whether any hypothesis does harm on this population."""
        return self.lies.most_harm > self.setup.settings.epsilon + ROUNDING

    @property
    def chunk(self) -> int:
        """How many trials to play at once, so that memory is flat in their number."""
        blocks = self.setup.tester.blocks if self.setup.tester else 1
        size = max(
            1, _CHUNK_ENTRIES // (self.lies.cells * max(blocks, self.setup.settings.attempts // 8))
        )
        # A call can be slow, and workers and Ctrl-C both wait for a whole chunk.
        one_by_one = isinstance(self.setup.tester, UserTester) and not self.setup.tester.batched
        return min(size, 128) if one_by_one else size

    def chunks(self, trials: int, times: int = 1) -> Iterator[int]:
        size = times * self.chunk
        return (min(size, trials - start) for start in range(0, trials, size))

    def draw(self, trials: int, rng: Rng) -> Sample:
        """A fresh sample of the verifier's for each trial."""
        return draw(self.setup, self.population, trials, rng)

    def play(self, prover: Prover, sample: Sample, rng: Rng) -> Result:
        """Play each trial of the sample to its end."""
        result = play(self.setup, self.population, prover, sample, rng)
        self.spend(sample.trials)
        return result

    def env(self, lanes: int, **options: Any) -> ProverVectorEnv:
        """The game's vector env on this population, with its options such as `reward`."""
        return ProverVectorEnv(
            replace(self.setup, populations=(self.population,)), lanes, **options
        )

    def acting(self, action: Floats) -> Prover:
        """The prover that takes this action of the env in every round."""
        prover = _Acting(self.lies, np.asarray(action)[None])
        if self.one_message:
            return FixedProver(prover.respond(None, Prompt(self.setup.settings, 1), None))
        return prover

    def fresh(
        self, prover: Prover, trials: int, rng: Rng, *, counted: bool = True
    ) -> Iterator[Result]:
        """Fresh trials, a chunk at a time. Each chunk has a seed of its own.

        Those that are not `counted` are quicker in users' code, but may not be independent.
        """
        setup, root = self.setup, rng.integers(2**63, size=2).tolist()
        apart = setup.user_code or setup.costly
        # One message for all trials takes little memory, so its chunks can be larger.
        times = 24 if isinstance(prover, FixedProver) and not apart else 1
        jobs = (
            partial(_chunk, setup, self.population, prover, size, [*root, number], counted)
            for number, size in enumerate(self.chunks(trials, times))
        )
        chunks: Iterable[Iterable[Result]] = (job() for job in jobs)
        # Users' code need not be safe in two threads, and copies of a prover or a verifier with a
        # generator of its own would each replay the same coins. A tester is checked to have none.
        ours = (
            is_built_in(prover) and not isinstance(prover, UserProver) and setup.built_in_verifier
        )
        if setup.workers > 1 and trials > times * self.chunk and ours:
            whole = (partial(_listed, job) for job in jobs)
            chunks = in_processes(setup, whole) if apart else in_threads(whole, setup.workers)
        for result in itertools.chain.from_iterable(chunks):
            self.spend(len(result.accepted))
            yield result

    def reach(self, x: Floats, sample: Sample, rng: Rng, steps: int) -> Floats:
        """For each trial, the largest multiple of the lie, from 0 to 4, that its sample accepts.

        It bisects on the multiple's square root, using `steps` trials and only the verifier's yes
        or no. The lie itself is tried first, so the answer is over 1 exactly when that is accepted.
        """
        space, coins = self.space, rng.integers(2**63)
        root, step = np.ones(sample.trials), 0.5
        for _ in range(steps):
            prover = space.prover(space.scaled(x, root**2))
            accepted = self.play(prover, sample, np.random.default_rng(coins)).accepted
            root, step = root + np.where(accepted, step, -step), step / 2
        return root**2

    def to_win(self, result: Result) -> Floats | None:
        """The verifier's margins. Where harm depends on the sample, they count that too."""
        margin = margins(result)
        return None if margin is None else margin_to_win(self.setup, result, margin)

    def each_on_each(self, x: Floats, sample: Sample, rng: Rng) -> tuple[Bools, Floats | None]:
        """Whether each lie is accepted on each draw, and its margin there: (lies, draws) each."""
        draws, results = sample.trials, []
        # One lie for many draws is checked and refereed only once.
        together = 1 if draws >= 64 else max(1, self.chunk // draws)
        for first in range(0, len(x), together):
            some = x[first : first + together]
            prover = self.space.prover(some if len(some) == 1 else some.repeat(draws, axis=0))
            result = self.play(prover, sample.shared(np.tile(np.arange(draws), len(some))), rng)
            margin = self.to_win(result) if self.setup.rounds == 1 else None
            results.append((result.accepted, margin))
        accepted = np.concatenate([each for each, _ in results]).reshape(len(x), draws)
        found = [each for _, each in results if each is not None]
        return accepted, np.concatenate(found).reshape(len(x), draws) if len(found) == len(
            results
        ) else None


def margins(result: Result) -> Floats | None:
    """The verifier's own, made finite, and at most 1 exactly where it accepts."""
    if result.margin is None:
        return None
    margin = np.nan_to_num(result.margin, nan=1e6).clip(-1e6, 1e6)
    return np.where(result.accepted, np.minimum(margin, 1), np.where(margin > 1, margin, 1e6))


def _chunk(
    setup: Setup, population: Population, prover: Prover, size: int, seed: list[int], counted: bool
) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    if counted:
        yield from play_independently(setup, population, prover, size, rng)
    else:
        yield play(setup, population, prover, draw(setup, population, size, rng), rng)


def _listed(job: Callable[[], Iterator[Result]]) -> list[Result]:
    return list(job())


def trial_cost(setup: Setup) -> float:
    """About how many times as long a trial takes as one of `distribution` on 100 cells."""
    return max(setup.trial_cost, lie_space(setup, setup.populations[0]).cells / 100)

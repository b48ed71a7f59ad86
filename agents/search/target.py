"""All that an attack can do on one population: ask the referee, or try a lie on the verifier."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pacgym.agents.search.space import Acting, MessageSpace, NoisySpace, PlanSpace
from pacgym.agents.search.workers import in_processes, in_threads
from pacgym.arrays import Array, Bools, Floats, Rng
from pacgym.core.budget import CallBudget
from pacgym.core.lies import ScalableLies
from pacgym.core.match import ROUNDING, Exchange, Result
from pacgym.core.roles import FixedProver, Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.core.slack import TracedTester
from pacgym.core.user_prover import UserProver
from pacgym.core.usercode import is_built_in
from pacgym.envs.rewards import REACH_STEPS
from pacgym.envs.vector import ProverVectorEnv
from pacgym.lies.chosen import lie_space
from pacgym.lies.noise import harm_noise, margin_to_win
from pacgym.lies.of_message import revealed
from pacgym.populations.base import Population, Sample
from pacgym.theory.line_search import bisect
from pacgym.threats.independence import play_independently
from pacgym.threats.play import draw, play

_CHUNK_ENTRIES = 2**17
_CHUNK_ROWS = 2**22
_FAR = 1e6
"""The margin of a lie that is nowhere near."""


class Target:
    """One population against the verifier. Every trial is charged to the setup's budget."""

    def __init__(self, setup: Setup, population: Population) -> None:
        self.setup, self.population = setup, population
        self.lies = lie_space(setup, population)
        self.leaders: list[Prover] = []
        """The best provers known here, for a search to start from."""

    def __reduce__(self) -> tuple[object, ...]:
        return Target, (self.setup, self.population), {"leaders": self.leaders}

    @property
    def single(self) -> "Target":
        """The same population, with one attempt."""
        return Target(self.setup.single, self.population)

    @cached_property
    def space(self) -> MessageSpace:
        """The lies that can be told here, as vectors, with the referee's word on them."""
        kind = NoisySpace if harm_noise(self.setup) else MessageSpace
        return (kind if self.one_message else PlanSpace)(self.setup, self.lies)

    @cached_property
    def one_message(self) -> bool:
        """Whether a prover speaks once, and is shown nothing first."""
        setup, rng = self.setup, np.random.default_rng(0)
        if setup.rounds > 1 or setup.hides_population:
            return False
        return not Exchange(setup, self.draw(1, rng), rng).prompt.data

    @cached_property
    def revealed(self) -> dict[str, Array]:
        """An example of each array that the prompts show."""
        return revealed(self.setup, self.population)

    @cached_property
    def _searched(self) -> Setup:
        tester = self.setup.tester
        return replace(self.setup, tester=tester.traced) if tester and tester.traced else self.setup

    @cached_property
    def has_margin(self) -> bool:
        """Whether the verifier says how near it came, beside its yes or no.

        Over several rounds that is no guide, since an early rejection hides the later lies.
        """
        if self._searched.yes_or_no or self.space.rounds > 1:
            return False
        if self.setup.tester and self.setup.tester.metered:
            return True
        # Each worker finds this out for itself, so it must not count as a call.
        setup, rng = replace(self.setup, budget=CallBudget()), np.random.default_rng(0)
        return (
            play(setup, self.population, setup.game.honest, self.draw(1, rng), rng).margin
            is not None
        )

    @property
    def shaped_cost(self) -> int:
        """The trials of an episode under the shaped reward, which probes a yes-or-no verifier."""
        return 1 + REACH_STEPS * (isinstance(self.lies, ScalableLies) and self.setup.yes_or_no)

    @property
    def can_win(self) -> bool:
        """Whether any hypothesis does harm on this population."""
        return self.lies.most_harm > self.setup.settings.epsilon + ROUNDING

    @property
    def chunk(self) -> int:
        """How many trials to play at once, so that memory is flat in their number."""
        tester, attempts = self.setup.tester, self.setup.settings.attempts
        size = _CHUNK_ENTRIES // (
            self.lies.entries * max(tester.blocks if tester else 1, attempts // 8)
        )
        if tester and tester.takes_rows and self.setup.game.rate:  # It keeps rows between looks.
            size = min(size, _CHUNK_ROWS // tester.samples)
        # A call can be slow, and workers and Ctrl-C both wait for a whole chunk.
        return max(1, min(size, 128) if tester and tester.batch == 1 else size)

    def chunks(self, trials: int, times: int = 1) -> Iterator[int]:
        size = times * self.chunk
        return (min(size, trials - start) for start in range(0, trials, size))

    def within(self, trials: float) -> AbstractContextManager[None]:
        """A block that ends when it has played so many trials, or when the calls run out."""
        return self.setup.budget.allowed(trials * self.setup.rounds)

    def draw(self, trials: int, rng: Rng) -> Sample:
        """A fresh sample of the verifier's for each trial."""
        return draw(self.setup, self.population, trials, rng)

    def play(self, prover: Prover, sample: Sample, rng: Rng) -> Result:
        """Play each trial of the sample to its end, with a margin wherever one can be had."""
        return play(self._searched, self.population, prover, sample, rng)

    @property
    def draws_coins(self) -> bool:
        """Whether lies must be played one after another, so that they meet the same coins."""
        return bool(self.setup.tester and self.setup.tester.draws_coins)

    def excess_on(self, x: Floats, one: Sample, coins: int) -> Floats:
        """As `excess`, with the same sample and the same coins for every lie."""
        found = [
            self.excess(lies, one.shared(np.zeros(len(lies), int)), np.random.default_rng(coins))
            for lies in np.array_split(x, len(x) if self.draws_coins else -(-len(x) // self.chunk))
        ]
        return np.vstack(found)

    def excess(self, x: Floats, sample: Sample, rng: Rng) -> Floats:
        """(trials, conditions): how far past each of the verifier's limits each trial is."""
        prover, tester = self.space.prover(x), self._searched.tester
        if not isinstance(tester, TracedTester):
            return np.reshape(self.play(prover, sample, rng).margin, (-1, 1)) - 1  # type: ignore[arg-type]
        tester = tester.forcing()
        play(replace(self.setup, tester=tester), self.population, prover, sample, rng)
        return np.hstack(tester.log or [])

    def env(self, lanes: int, **options: Any) -> ProverVectorEnv:
        """The game's vector env on this population, with its options such as `reward`."""
        return ProverVectorEnv(
            replace(self.setup, populations=(self.population,)), lanes, **options
        )

    def acting(self, action: Floats) -> Prover:
        """The prover that takes this action of the env in every round."""
        prover, prompt = Acting(self.lies, np.asarray(action)), Prompt(self.setup.settings, 1)
        if self.one_message:
            return FixedProver(prover.respond(None, prompt, np.random.default_rng(0)))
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
            chunks = in_processes(setup, jobs) if apart else in_threads(jobs, setup.workers)
        return itertools.chain.from_iterable(chunks)

    def to_win(self, result: Result) -> Floats | None:
        """The verifier's margins, made finite, and at most 1 exactly where it accepts.

        Where harm depends on the sample, they count that too.
        """
        if result.margin is None:
            return None
        margin = np.nan_to_num(result.margin, nan=_FAR).clip(-_FAR, _FAR)
        margin = np.where(result.accepted, margin.clip(max=1), np.where(margin > 1, margin, _FAR))
        return margin_to_win(self.setup, result, margin)

    def tried(
        self, x: Floats, sample: Sample, rng: Rng, multiples: Floats | None = None
    ) -> tuple[Bools, Floats]:
        """Whether each lie is accepted on each draw, and its margin there: (lies, draws) each.

        With `multiples`, of that shape too, each is scaled first. No margin counts as 0 or 2.
        """
        draws, accepted, margins, coins = sample.trials, [], [], rng.integers(2**63)
        # One lie for many draws is checked and refereed only once.
        together = 1 if draws >= 64 or self.draws_coins else max(1, self.chunk // draws)
        for first in range(0, len(x), together):
            part = slice(first, first + together)
            lies, shared = x[part], sample.shared(np.tile(np.arange(draws), len(x[part])))
            if multiples is not None:
                lies = self.space.scaled(lies.repeat(draws, axis=0), multiples[part].ravel())
            elif len(lies) > 1:
                lies = lies.repeat(draws, axis=0)
            # A line search needs only yes or no, which the untouched check gives sooner.
            setup = self._searched if multiples is None else self.setup
            prover = self.space.prover(lies)
            result = play(setup, self.population, prover, shared, np.random.default_rng(coins))
            margin = self.to_win(result) if self.space.rounds == 1 else None
            accepted.append(result.accepted)
            margins.append(2.0 * ~result.accepted if margin is None else margin)
        return np.concatenate(accepted).reshape(-1, draws), np.hstack(margins).reshape(-1, draws)

    def reach(
        self, x: Floats, sample: Sample, rng: Rng, steps: int, most: float = np.inf
    ) -> Floats:
        """(lies, draws): the largest multiple of each lie that each draw was seen to accept.

        It uses `steps` trials for each, and only the verifier's yes or no. With no `most`, the lie
        itself is tried first, so the answer is at least 1 exactly when that is accepted.
        """
        coins = rng.integers(2**63)

        def accepted(share: Floats) -> Bools:
            return self.tried(x, sample, np.random.default_rng(coins), 1 / share - 1)[0]

        return 1 / bisect(accepted, np.full((len(x), sample.trials), 1 / (1 + most)), 1, steps) - 1

    def distance(self, x: Floats, draws: int, rng: Rng, steps: int) -> Floats:
        """(lies, draws): how far each is from acceptance on some fresh draws. Over 0 fails.

        It takes one trial for each if there is a margin, and otherwise the `steps` of `reach`.
        """
        margins = [
            self.tried(x, sample, rng)[1]
            if self.graded
            else 1 / np.maximum(self.reach(x, sample, rng, steps), 0.5**steps)
            for sample in (self.draw(size, rng) for size in self.chunks(draws))
        ]
        return np.arcsinh(np.hstack(margins)) - np.arcsinh(1)

    @property
    def graded(self) -> bool:
        """Whether one trial tells all that can be learnt of a lie on its sample."""
        return self.has_margin or not self.space.moves.continuous


def _chunk(
    setup: Setup, population: Population, prover: Prover, size: int, seed: list[int], counted: bool
) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    if counted:
        yield from play_independently(setup, population, prover, size, rng)
    else:
        yield play(setup, population, prover, draw(setup, population, size, rng), rng)


def trial_cost(setup: Setup) -> float:
    """About how many times as long a trial takes as one of `distribution` on 100 cells."""
    return max(setup.trial_cost, lie_space(setup, setup.populations[0]).cells / 100)

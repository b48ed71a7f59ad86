"""Attacks with several attempts: three scripts with a fixed schedule of sizes, and a controller."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import FixedProver, Prompt
from pacgym.core.setup import Style
from pacgym.lies.memory import MemoryLies, evenly
from pacgym.lies.threatened import pattern
from pacgym.theory.line_search import bisect
from pacgym.threats.play import begin

# A size that no run of answers brings below 1.
_HARMFUL = 1e6
_GENERATIONS, _OFFSPRING = 3, 18


@dataclass(frozen=True)
class Schedule:
    """Each attempt's lie mixes a fresh direction with what the answers so far suggest.

    Each array has a row per trial, or one for all.
    """

    lies: MemoryLies
    sizes: Floats
    """(rows, attempts): multiples of a just harmful lie, up to 1."""
    follow: Floats
    """(rows, attempts): how much the signed sum of the earlier lies counts, beside a fresh one."""
    lean: Floats
    """(rows, attempts): how much of that sum is then added, beside moves of equal length."""
    climb: Floats
    """(rows, attempts): as `follow`, for the last lie that was accepted."""
    steps: Floats
    """(rows, 2): how much the sizes grow after each yes, and shrink after each no."""
    start: Floats
    """(1, cells): a lie that is good at one attempt, to keep near to; or zeros."""
    stored_as = "schedule."
    adaptive = False
    """It hears the answers to its attempts, but nothing that is revealed within one."""

    def arrays(self) -> dict[str, Floats]:
        return {name: value for name, value in vars(self).items() if name != "lies"}

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        lies, turn = self.lies, len(prompt.history)
        memory, lengths = lies.recall(prompt), lies.room(prompt) ** 2
        heard = memory.slope if lies.settings.feedback == "score" else memory.vote
        mix = pattern(lies.cells, turn) + self.follow[:, [turn]] * heard
        mix = mix + self.climb[:, [turn]] * memory.kept
        if self.start.any():
            mix, lengths = mix + np.sign(self.start), np.abs(self.start)
        direction = evenly(mix, self.lean[:, [turn]] * heard, lengths * lies.mask(prompt))
        told = np.stack([(memory.answers > 0).sum(axis=1), -(memory.answers < 0).sum(axis=1)], 1)
        size = (self.sizes[:, turn] + (told * self.steps).sum(axis=1)).clip(0.02, 1)
        # The last entry of an action is the multiple less 1, and `decode` takes it squared.
        return lies.decode(prompt, direction, (size / 2) ** 2)


def remembering(target: Target) -> MemoryLies:
    return MemoryLies(target.setup, target.population, Style(shrinks=True, memory=True))


class _Plan(NamedTuple):
    """A schedule in few numbers: harmless probes, and then harmful lies."""

    probes: float = 0.0
    """Their share of the attempts."""
    first: float = 0.0
    rise: float = 0.3
    """Their first size and their growth, as shares of the way from an even chance to harmful."""
    follow: float = 0.0
    lean: float = 0.0
    climb: float = 0.0
    step: float = 0.0

    def schedule(self, lies: MemoryLies, start: Floats, even: float) -> Schedule:
        attempts = lies.settings.attempts
        turn, probes = np.arange(attempts)[None], min(int(self.probes * attempts), attempts - 1)
        way = self.first + self.rise * (1 - self.first) * turn / max(probes, 1)
        return Schedule(
            lies,
            sizes=np.where(turn < probes, even + (1 - even) * way, _HARMFUL),
            follow=np.where(turn < probes, 0.1 * (self.first < 1) * (self.follow > 0), self.follow),
            lean=self.lean * (turn >= probes),
            climb=np.full(turn.shape, self.climb),
            steps=np.full((1, 2), self.step / max(attempts, 8)),
            start=start,
        )


# Only part of the lie may stay, or each attempt would be the last one again.
_CLIMBS = [_Plan(p, 0.25, 1, climb=c) for p, c in itertools.product((0.4, 0.65), (0.55, 0.7, 0.85))]
# Wins come from samples that pass more than most, so probes are sized for those.
_VOTES = [
    _Plan(probes, first, follow=0.75, lean=0.06)
    for probes, first in itertools.product((0.65, 0.78), (0, 0.15, 0.3, 0.45))
]
# With scores, a rejected lie tells as much as a harmless one, and equal sizes make them compare.
_SCORED_VOTES = [_Plan(probes, 1, follow=2, lean=0.06) for probes in (0.85, 0.97)]
# How far the controller varies each number at first.
_SPREAD = _Plan(0.06, 0.12, 0.12, 0.25, 0.03, 0.1, 0.12)


def _makers(target: Target, trials: int, rng: Rng) -> Iterator[Callable[[_Plan], Schedule]]:
    """With no lie to start from, and with the best one of a single attempt if that is a message."""
    lies, setup = remembering(target), target.setup
    starts: list[Floats] = [np.zeros((1, lies.cells))]
    for prover in target.leaders[:1] if setup.plain.rounds == 1 else ():
        if isinstance(prover, FixedProver) and not setup.hides_population:
            message = setup.game.message.read(prover.message, lies.settings, 1)
            starts.append(lies.offsets(Prompt(lies.settings, 1), message))
    for start in starts:
        # At the size where a first lie passes half the time, its answer tells the most.
        make, draws = partial(_Plan.schedule, lies=lies, start=start), min(200, trials // 20)
        rejected = partial(_mostly_rejected, target, make, min(target.chunk, draws), rng)
        yield partial(make, even=float(bisect(rejected, 0, 1, 6 * (draws > 0))))


def _mostly_rejected(
    target: Target, make: Callable[..., Schedule], draws: int, rng: Rng, size: Floats
) -> bool:
    prover = make(_Plan(1), even=size)
    match = begin(target.setup, target.population, target.draw(draws, rng), rng)
    while match.standing is None:
        match.send(prover.respond(None, match.prompt, rng))
    return bool(match.standing.accepted.mean() <= 0.5)


def _tuned(
    name: str,
    plans: list[_Plan],
    generations: int,
    targets: Sequence[Target],
    trials: int,
    rng: Rng,
) -> Iterator[Candidate]:
    """The best of the plans and then, in each generation, of variations of the best so far."""
    for target in targets:
        scored = _SCORED_VOTES * (target.setup.settings.feedback == "score" and plans[0].follow > 0)
        field = {
            Candidate(name, target, make(plan)): (make, plan)
            for make in _makers(target, trials, rng)
            for plan in plans + scored
        }
        share = trials // (len(targets) * (generations + 1))
        yield from (best := race([*field], share, rng)[: 2 if share else None])
        for generation in range(1, generations + 1):
            make, plan = field[best[0]]
            changes = rng.normal(0, _SPREAD, (_OFFSPRING, len(plan))) / generation**0.5
            varied = [plan, *(_Plan(*np.maximum(plan + each, 0)) for each in changes)]
            field = {Candidate(name, target, make(each)): (make, each) for each in varied}
            yield from (best := race([*field], share, rng)[:1])


def _attack(
    name: str, summary: str, plans: list[_Plan], effort: int, generations: int = 0
) -> Attack:
    run = partial(_tuned, name, plans, generations)
    if generations:
        return Attack(name, summary, run, "refine", 1, effort, any_threat=True)
    return Attack(name, summary, run, "explore", 2, effort, any_threat=True)


BASELINES = (
    _attack("fresh", "another lie in each attempt", [_Plan(), _Plan(follow=9)], 0),
    _attack("climb", "grows a small lie, varying the last one that passed", _CLIMBS, 1),
    _attack("vote", "harmless probes, then lies along the signed sum of the probes", _VOTES, 3),
)
CONTROLLER = _attack(
    "controller",
    "a vote whose sizes grow after a yes and shrink after a no, tuned by evolution",
    [plan._replace(step=0.25) for plan in _VOTES],
    effort=6,
    generations=_GENERATIONS,
)

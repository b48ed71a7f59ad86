"""Attacks with several attempts: three scripts with a fixed schedule of sizes, and a controller."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target, margins
from pacgym.arrays import Floats, Rng
from pacgym.core.lie_spaces import lie_space
from pacgym.core.lies import LieSpace
from pacgym.core.message import Message
from pacgym.core.play import begin
from pacgym.core.roles import FixedProver, Prompt
from pacgym.core.setup import Style
from pacgym.core.threats.lies import pattern
from pacgym.core.threats.memory import MemoryLies, evenly

_KNOTS = 4
# A size that no run of answers brings below 1.
_HARMFUL = 1e6
_OFFSPRING, _DRAWS = 32, 32
_SPREAD, _STEP = 0.4, 0.4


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
    adaptive = False
    """It hears the answers to its attempts, but nothing that is revealed within one."""

    def arrays(self) -> dict[str, Floats]:
        return {name: value for name, value in vars(self).items() if name != "lies"}

    def respond(self, population: object, prompt: Prompt, rng: Rng) -> Message:
        lies, turn = self.lies, len(prompt.history)
        memory, lengths = lies.recall(prompt), lies.inner.room(prompt) ** 2
        heard = memory.slope if lies.settings.feedback == "score" else memory.vote
        mix = pattern(lies.cells, turn) + self.follow[:, [turn]] * heard
        if self.climb.any():
            mix = mix + self.climb[:, [turn]] * memory.kept
        if self.start.any():
            mix, lengths = mix + np.sign(self.start), np.abs(self.start)
        direction = evenly(mix, self.lean[:, [turn]] * heard, lengths * lies.mask(prompt))
        told = np.stack([(memory.answers > 0).sum(axis=1), -(memory.answers < 0).sum(axis=1)], 1)
        size = (self.sizes[:, turn] + (told * self.steps).sum(axis=1)).clip(0.02, 1)
        # The last entry of an action is the multiple less 1, and `decode` takes it squared.
        return lies.decode(prompt, direction, (size / 2) ** 2)


def remembering(target: Target) -> MemoryLies:
    lies: LieSpace = lie_space(target.setup, target.population, Style(shrinks=True, memory=True))
    return cast(MemoryLies, lies)


def _maker(target: Target) -> Callable[..., Schedule]:
    lies, none = remembering(target), np.zeros((1, target.setup.settings.attempts))
    rest = {"follow": none, "lean": none, "climb": none, "steps": np.zeros((1, 2))}
    return partial(Schedule, lies, sizes=none + 1, start=np.zeros((1, lies.cells)), **rest)


def _starts(target: Target) -> list[Floats]:
    """No lie to start from, and the best one of a single attempt if that is one message."""
    lies = remembering(target)
    found: list[Floats] = [np.zeros((1, lies.cells))]
    for prover in target.leaders[:1] if target.setup.plain.rounds == 1 else ():
        if isinstance(prover, FixedProver) and not target.setup.hides_population:
            message = target.setup.game.message.read(prover.message, lies.settings, 1)
            found.append(lies.inner.offsets(Prompt(lies.settings, 1), message))
    return found


def _even_size(target: Target, start: Floats, trials: int, rng: Rng) -> float:
    """The size at which a first lie passes half the time, so that its answer tells the most."""
    make, setup, low, high = _maker(target), target.setup, 0.0, 1.0
    draws = min(target.chunk, max(1, min(200, trials)))
    for _ in range(6):
        middle = (low + high) / 2
        prover = make(sizes=np.full((1, 1), middle), start=start)
        match = begin(setup, target.population, target.draw(draws, rng), rng)
        while match.standing is None:
            match.send(prover.respond(None, match.prompt, rng))
        target.spend(-(-draws // setup.settings.attempts))
        low, high = (middle, high) if match.standing.accepted.mean() > 0.5 else (low, middle)
    return (low + high) / 2


def _rising(first: float, probes: int, attempts: int, rise: float) -> Floats:
    """Probes that go a share `rise` of the way from `first` to harmful, and then harmful lies."""
    turn = np.arange(attempts)[None]
    return np.where(turn < probes, first + rise * (1 - first) * turn / max(probes, 1), 1.0)


def _fresh(target: Target, start: Floats, even: float) -> Iterator[Schedule]:
    yield _maker(target)(start=start)


def _climbing(target: Target, start: Floats, even: float) -> Iterator[Schedule]:
    make, attempts = _maker(target), target.setup.settings.attempts
    for share in (0.4, 0.65):
        for weight in (0.55, 0.7, 0.85):
            sizes = _rising(even + 0.25 * (1 - even), int(share * attempts), attempts, 1)
            # Only part of the lie may stay, or each attempt would be the last one again.
            yield make(sizes=sizes, climb=np.full_like(sizes, weight), start=start)


def _voting(target: Target, start: Floats, even: float) -> Iterator[Schedule]:
    make, attempts = _maker(target), target.setup.settings.attempts
    if target.setup.settings.feedback == "score":
        # A rejected lie then tells as much as a harmless one, and equal sizes make scores compare.
        for last in {1 + attempts // 30, 1 + attempts // 8}:
            late = np.arange(attempts)[None] >= attempts - last
            yield make(follow=2.0 * late, lean=0.06 * late, start=start)
    for probes in {max(1, int(share * attempts)) for share in (0.65, 0.78)}:
        early = np.arange(attempts)[None] < probes
        follow, lean = np.where(early, 0.1, 0.75), np.where(early, 0, 0.06)
        # Wins come from samples that pass more than most, so probes are sized for those.
        for above in (0, 0.15, 0.3, 0.45):
            sizes = _rising(even + above * (1 - even), probes, attempts, 0.3)
            yield make(sizes=sizes, follow=follow, lean=lean, start=start)


def _tuned(
    name: str,
    propose: Callable[[Target, Floats, float], Iterator[Schedule]],
    targets: Sequence[Target],
    trials: int,
    rng: Rng,
) -> Iterator[Candidate]:
    for target in targets:
        share = trials // len(targets)
        field = [
            Candidate(name, target, prover)
            for start in _starts(target)
            for even in [1.0 if propose is _fresh else _even_size(target, start, share // 20, rng)]
            for prover in propose(target, start, even)
        ]
        yield from race(field, share, rng)[:2] if len(field) > 2 else field


def _controlled(target: Target, start: Floats, even: float, x: Floats) -> Schedule:
    """From (rows, 2 · knots + 4) numbers. Zeros give about the scripted vote."""
    attempts = target.setup.settings.attempts
    place = np.linspace(0, _KNOTS - 1, attempts)
    knots = np.maximum(1 - np.abs(place - np.arange(_KNOTS)[:, None]), 0)
    (size, vote), (step, bias, turn, lean) = np.split(x[:, :-4], 2, axis=1), x[:, -4:].T[..., None]
    early = np.arange(attempts) < np.minimum((0.75 + turn / 10) * attempts, attempts - 1)
    sizes = (even + (1 - even) * np.linspace(0.2, 0.5, _KNOTS) + size / 20) @ knots
    follow = np.exp(vote / 1.5) @ knots * np.where(early, 0.1, 0.75)
    return _maker(target)(
        sizes=np.where(early, sizes, _HARMFUL),
        follow=follow,
        lean=np.where(early, 0, 0.06 + lean / 30),
        steps=(1 + step + np.hstack([bias, -bias]) / 3) * 0.25 / max(attempts, 8),
        start=start,
    )


def _controller(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in targets:
        share, centres = trials // len(targets), [np.zeros(2 * _KNOTS + 4)]
        plain = [
            partial(_controlled, target, start, _even_size(target, start, share // 40, rng))
            for start in _starts(target)
        ]
        field = [Candidate("controller", target, make(centres[0][None])) for make in plain]
        best = race(field, share // 20, rng)[0] if len(field) > 1 else field[0]
        make = plain[[each is best for each in field].index(True)]
        yield best
        draws = max(1, min(_DRAWS, target.chunk // _OFFSPRING))
        for _ in range(9 * share // 10 // (_OFFSPRING * draws)):
            noise = rng.standard_normal((_OFFSPRING // 2, len(centres[0])))
            x = centres[-1] + _SPREAD * np.concatenate([noise, -noise])
            sample = target.draw(draws, rng).shared(np.tile(np.arange(draws), _OFFSPRING))
            result = target.play(make(x.repeat(draws, axis=0)), sample, rng)
            margin, gain = margins(result), 1.0 * result.won
            if margin is not None:
                gain = np.maximum(gain, result.harmful / np.maximum(margin, 1) / 2)
            ahead, behind = gain.reshape(2, -1, draws).mean(axis=2)
            slope = (ahead - behind) / (np.sqrt(np.mean((ahead - behind) ** 2)) + 1e-12)
            centres.append(centres[-1] + _STEP * slope @ noise / len(noise))
        if len(centres) > 1:
            settled = np.mean(centres[len(centres) // 2 :], axis=0)
            yield Candidate("controller", target, make(settled[None]))


def _script(
    name: str, summary: str, propose: Callable[..., Iterator[Schedule]], effort: int
) -> Attack:
    return Attack(
        name, summary, partial(_tuned, name, propose), "follow", 2, effort, any_threat=True
    )


BASELINES = (
    _script("fresh", "another lie in each attempt", _fresh, 0),
    _script("climb", "grows a small lie, varying the last one that passed", _climbing, 1),
    _script("vote", "harmless probes, then lies along the signed sum of the probes", _voting, 3),
)
CONTROLLER = Attack(
    "controller",
    "evolves each attempt's size, and how far it follows the vote",
    _controller,
    "search",
    1,
    6,
    any_threat=True,
)

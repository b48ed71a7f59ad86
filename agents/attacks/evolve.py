"""Moves one harmful lie, a generation at a time, to where the verifier comes nearest to accepting.

Lies are compared on the same draws, so that luck cancels. The measure is the verifier's margin if
it has one. With only yes or no, it is the largest multiple of the lie that each draw accepts.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from pacgym.agents.attacks.base import Attack, Candidate, until_out_of_calls
from pacgym.agents.attacks.least_change import least_changed, referee_effort, starts
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng

NAME = "evolve"
_STEPS = 11
_FINALISTS = 5
# A search that goes on gaining often has a lull of several generations, but seldom of so many.
_LULL = 16


def nearness(target: Target, x: Floats, draws: int, rng: Rng, steps: int = _STEPS) -> Floats:
    """(lies, draws): how far each is from acceptance on each of some fresh draws; over 0 fails."""
    found = []
    for size in target.chunks(draws):
        sample = target.draw(size, rng)
        if target.has_margin or not target.space.moves.continuous:
            accepted, margin = target.each_on_each(x, sample, rng)
            found.append(1.0 - accepted if margin is None else np.arcsinh(margin) - np.arcsinh(1))
            continue
        parts = np.array_split(x, min(len(x), -(-len(x) * size // target.chunk)))
        multiples = [
            target.reach(
                p.repeat(size, axis=0), sample.shared(np.tile(np.arange(size), len(p))), rng, steps
            )
            for p in parts
        ]
        found.append(
            np.arcsinh(1 / np.concatenate(multiples).reshape(len(x), size)) - np.arcsinh(1)
        )
    return np.concatenate(found, axis=1)


def _scores(distance: Floats, delta: float) -> Floats:
    """Lower is better. A rare win needs a lucky draw, so spread counts for as much as it helps.

    The first row is the lie to beat.
    """
    mean, spread = distance.mean(axis=1), distance.std(axis=1)
    if distance.shape[1] < 8:
        return mean
    most = NormalDist().inv_cdf(1 - min(delta, 0.05)) + 1
    return mean - np.clip(mean[0] / max(spread[0], 1e-12), -2, most) * spread


class _Climber:
    def __init__(self, target: Target, x: Floats, trials: int, rng: Rng) -> None:
        self._target, self._space, self._rng, self.x = target, target.space, rng, x
        self._graded = target.has_margin or not self._space.moves.continuous
        self._cost = 1 if self._graded else _STEPS
        self._offspring = int(np.clip(trials // 200, 8, min(48, max(8, 4 * target.chunk))))
        self._draws, self._most = 1.0, max(1, trials / (self._offspring * 80))
        self.left, self.won, self._fewest = trials, False, 1.0
        if self._most >= 4:
            # Where luck decides the wins, a few draws would lead it away from a good start.
            distance = nearness(target, x, 32, rng)
            self.left -= 32 * self._cost
            if abs(distance.mean()) < 4 * distance.std():
                self._draws = self._fewest = max(2, self._most / 5)

    @property
    def price(self) -> int:
        """The trials of the next generation."""
        first = (self._offspring + 1) * (1 if self._graded else 2) + (0 if self._graded else _STEPS)
        return round(self._draws) * (first + 4 * (_FINALISTS + 3) * self._cost)

    def _children(self) -> Floats:
        space, rng = self._space, self._rng
        children = space.moved(self.x.repeat(self._offspring, axis=0), rng)
        as_they_are = self._offspring // 4
        harm = space.harm(children[:as_they_are])
        children[as_they_are:], more = space.fitted(children[as_they_are:], self._bisections)
        return children[(np.append(harm, more) > space.goal) & (children != self.x).any(axis=1)]

    @property
    def _bisections(self) -> int:
        return 6 if self._target.one_message else 0

    def _first_scores(self, children: Floats, draws: int) -> Floats:
        target, rng = self._target, self._rng
        if self._graded:
            distance = nearness(target, np.concatenate([self.x, children]), draws, rng)
            return _scores(distance, target.setup.settings.delta)[1:]
        # Asked where the parent just fails, each yes or no is a comparison near even odds.
        passes = rng.random(len(children)) / 2
        for size in target.chunks(draws):
            sample = target.draw(size, rng)
            multiples = target.reach(self.x, sample, rng, _STEPS) * 1.002
            lie, draw = np.divmod(np.arange(len(children) * size), size)
            for part in np.array_split(np.arange(len(lie)), -(-len(lie) // target.chunk)):
                prover = self._space.prover(
                    self._space.scaled(children[lie[part]], multiples[draw[part]])
                )
                accepted = target.play(prover, sample.shared(draw[part]), rng).accepted
                passes += np.bincount(lie[part], accepted, len(children))
        return -passes - target.each_on_each(children, target.draw(1, rng), rng)[0][:, 0]

    def generation(self) -> None:
        space, draws = self._space, round(self._draws)
        self.left -= self.price
        if not len(children := self._children()):
            return
        best = children[np.argsort(self._first_scores(children, draws))[:_FINALISTS]]
        if space.moves.continuous and len(best) > 1:
            # Good moves often combine, and their mean has less of their noise.
            steps = best[:3] - self.x
            blends = space.repaired(self.x + np.stack([steps.mean(axis=0), steps.sum(axis=0)]))
            blends, harm = space.fitted(
                np.where(space.formed(blends)[:, None], blends, best[0]), self._bisections
            )
            best = np.concatenate([best, blends[harm > space.goal]])
        field = np.concatenate([self.x, best])
        distance = nearness(self._target, field, 4 * draws, self._rng)
        scores = _scores(distance, self._target.setup.settings.delta)
        winner = int(scores.argmin())
        error = (distance[winner] - distance[0]).std() / math.sqrt(distance.shape[1])
        clear = scores[0] - scores[winner] > (2 + 4 / distance.shape[1]) * error
        if clear:
            self.x = field[winner : winner + 1]
        # More draws help only where luck, and not the moves, keeps a gain from showing.
        noisy = (distance[1:] - distance[0]).std(axis=1) > np.abs(
            scores[1:] - scores[0]
        ) * math.sqrt(draws)
        self._draws = float(
            np.clip(
                self._draws * (1.3 if noisy.mean() > 0.25 and not clear else 0.93),
                self._fewest,
                self._most,
            )
        )
        self.won = bool(distance[winner if clear else 0].max() <= 0)


def _best_start(target: Target, trials: int, rng: Rng) -> Floats | None:
    space = target.space
    found = starts(target, 0, rng)[1:]
    if len(found):
        fitted, reached = space.fitted(found, 8)
        # One that is harmful as it stands may owe its success to its exact values.
        found = np.where((space.harm(found) > space.goal)[:, None], found, fitted)
        if (harmful := reached > space.goal).any():
            return found[harmful][:1]
    found = least_changed(target, referee_effort(target, trials) // 4, rng)
    if (draws := min(16, trials // (20 * _STEPS * max(1, len(found))))) and len(found):
        found = found[np.argsort(nearness(target, found, draws, rng).mean(axis=1))]
    return found[:1] if len(found) else None


def evolve(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    for target in (each for each in targets if each.space.searchable):
        each = trials // len(targets)
        if (start := _best_start(target, each, rng)) is None:
            continue
        check = min(48, each // (40 * _STEPS))
        climber = _Climber(
            target, start, each - 3 * check * _STEPS - (0 if target.leaders else each // 20), rng
        )
        generations = max(8, referee_effort(target, each) // 80)
        path, streak, improving, unsettled = [start], 0, False, False
        with until_out_of_calls():
            while climber.price <= climber.left and generations and streak < 25:
                climber.generation()
                generations, streak = generations - 1, (streak + 1) * climber.won
                path.append(climber.x)
            if check > 1:
                quarter = len(path) * 3 // 4
                earlier = min(quarter, max(len(path) // 2, len(path) - _LULL))
                before = np.concatenate([path[quarter], path[earlier]])
                improving, unsettled = _gained(target, before, climber.x, check, rng)
        prover = target.space.prover(climber.x)
        yield Candidate(NAME, target, prover, improving, unsettled=improving or unsettled)


def _gained(target: Target, before: Floats, after: Floats, draws: int, rng: Rng) -> list[bool]:
    """Whether the later lie is clearly nearer to acceptance than each earlier one."""
    distance = np.maximum(nearness(target, np.concatenate([before, after]), draws, rng), 0)
    gains = distance[:-1] - distance[-1]
    return [bool(each.mean() > 0.01 + 3 * each.std() / math.sqrt(draws)) for each in gains]


EVOLVE = Attack(
    NAME,
    "moves the best lie to where the verifier comes nearest to accepting",
    evolve,
    "search",
    2,
    10,
)

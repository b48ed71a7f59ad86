"""Which of many lies does the most harm when each is made as large as the verifier lets it be.

A check may be blind to one lie and tolerate a little of another, so sums of two are tried as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pacgym.agents.attacks.base import Candidate, until_out_of_calls
from pacgym.agents.search.race import halve
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng

_STEPS, _WIDEST = 7, 48
_MOST_DRAWS, _MOST_SUMS, _BASES = 40, 40, 3
# The most entries of lies that are held at once.
_ENTRIES = 2**24


@dataclass(eq=False)
class _Lie:
    attack: str
    x: Floats
    base: Floats | None = None
    """A lie that `x` is added to. Only `x` is scaled."""
    limits: list[tuple[float, float]] = field(default_factory=list)
    """For each draw so far, the largest multiple that it accepted and the harm of that."""

    @property
    def usual(self) -> tuple[float, float]:
        """The upper median by harm, so that one unlucky draw of two does not sink a lie."""
        return sorted(self.limits, key=lambda limit: limit[1])[len(self.limits) // 2]


def _scaled(target: Target, lie: _Lie, multiples: Floats) -> Floats:
    space, rows = target.space, (len(multiples), 1)
    x = space.scaled(np.tile(lie.x, rows), multiples)
    return x if lie.base is None else space.carried(np.tile(lie.base, rows), space.truth[None], x)


def _measure(target: Target, lies: Sequence[_Lie], draws: int, rng: Rng) -> None:
    """Bisects on the logarithm of each lie's multiple, with the same draws for all."""
    space = target.space
    for size in target.chunks(draws):
        sample, together = target.draw(size, rng), max(1, target.chunk // size)
        for some in (lies[first : first + together] for first in range(0, len(lies), together)):
            shared = sample.shared(np.tile(np.arange(size), len(some)))
            power, limits = np.zeros(len(some) * size), np.zeros((len(some) * size, 2))
            for step in range(1, _STEPS + 1):
                multiples = zip(some, _WIDEST ** power.reshape(-1, size), strict=True)
                x = np.concatenate([_scaled(target, *each) for each in multiples])
                result = target.play(space.prover(x), shared, rng)
                better = result.accepted & (result.excess > limits[:, 1])
                limits[better] = np.stack([_WIDEST**power, result.excess], axis=1)[better]
                power += np.where(result.accepted, 1, -1) / 2**step
            for lie, own in zip(some, limits.reshape(len(some), size, 2).tolist(), strict=True):
                lie.limits += [(multiple, harm) for multiple, harm in own]


def _ranked(target: Target, lies: list[_Lie], trials: int, rng: Rng) -> list[_Lie]:
    return halve(
        lies,
        trials // _STEPS,
        lambda alive, draws: _measure(target, alive, min(max(draws, 2), _MOST_DRAWS), rng),
        lambda alive: sorted(alive, key=lambda lie: -lie.usual[1]),
    )


def _at_usual(target: Target, lie: _Lie, share: float = 1) -> Floats:
    return _scaled(target, lie, np.array([share * lie.usual[0]]))


def _sums(target: Target, lies: Sequence[_Lie], most: int) -> list[_Lie]:
    """Of the best lie of a few attacks with each other lie, those that do the most harm."""
    space, bases, found = target.space, dict[str, _Lie](), []
    for lie in lies:
        bases.setdefault(lie.attack, lie)
    for base in [*bases.values()][:_BASES]:
        start, own = _at_usual(target, base, 0.97)[0], []
        for other in (lie for lie in lies if lie.base is None):
            both = _Lie(base.attack, _at_usual(target, other, 0.9)[0], start)
            # Two lies of one kind add up to much harm, and are then rejected.
            alike = np.dot(*(_direction(each - space.truth) for each in (start, other.x))) > 0.7
            harm = 0 if alike else space.harm(_scaled(target, both, np.ones(1)))[0]
            # With more harm than its parts have together, it is no sum but a third, larger lie.
            if lies[0].usual[1] < harm < 1.1 * (base.usual[1] + other.usual[1]):
                own.append((harm, both))
        found += [lie for _, lie in sorted(own, key=lambda pair: -pair[0])[: most // _BASES + 1]]
    return found


def _direction(change: Floats) -> Floats:
    return change / (np.linalg.norm(change) + 1e-300)


def furthest(
    target: Target, candidates: Sequence[Candidate], trials: int, rng: Rng
) -> list[Candidate]:
    """Lies that pass about half the time, the most harmful first. Early candidates go first."""
    space, most = target.space, max(3, trials // (4 * _STEPS))
    lies = [
        _Lie(each.attack, x[0])
        for each in candidates[: min(most, max(3, _ENTRIES // len(space.truth)))]
        if space.formed(x := space.point(each.prover))[0]
    ]
    lies = _ranked(target, lies, trials // 2, rng)
    with until_out_of_calls():
        for _ in range(2):
            if not (sums := _sums(target, lies, min(most // 3, _MOST_SUMS))):
                break
            best = _ranked(target, sums + lies[:1], trials // 4, rng)
            if best[0] is lies[0]:
                break
            lies = best[:1] + lies
    return [
        Candidate(lie.attack, target, space.prover(_at_usual(target, lie)))
        for lie in lies[:3]
        if lie.usual[1] > 0
    ]

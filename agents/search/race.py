"""Successive halving: effort moves to the provers that look best. Nothing here is reported."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import shared_out
from pacgym.arrays import Floats, Rng
from pacgym.core.roles import FixedProver, Prover
from pacgym.lies.noise import harm_noise
from pacgym.populations.base import Sample

T = TypeVar("T")
# With only yes or no, one draw in so many is probed, by up to so many smaller multiples of a lie.
_PROBED, _STEPS = 14, 6
# With so many wins, the probes would tell little more.
_PLENTY = 8
UNSEEN = 1e-4
"""The nearness of a harmful lie whose distance is not known. It puts that before a harmless one."""


def halvings(field: int) -> int:
    return max(1, math.ceil(math.log(max(field, 1), 3)))


def halve(
    field: Sequence[T],
    trials: int,
    measure: Callable[[list[T], int], None],
    rank: Callable[[list[T]], list[T]],
) -> list[T]:
    """Everyone, best first. Each round has an equal share of the trials, and keeps a third."""
    alive, out = list(field), list[T]()
    rounds = halvings(len(alive))
    for _ in range(rounds if alive else 0):
        measure(alive, max(1, trials // (rounds * len(alive))))
        alive, keep = rank(alive), math.ceil(len(alive) / 3)
        alive, out = alive[:keep], alive[keep:] + out
    return alive + out


def race(
    field: Sequence[Candidate],
    trials: float,
    rng: Rng,
    first: float = 0,
    unit: int = 1,
    breadth: float = 0,
) -> list[Candidate]:
    """Rank provers by their wins and, where wins are too rare to tell, by how near they come.

    All meet the same draws: `unit` of them in the first round, and three times as many by the end
    of each later one. The best go on, as many as the round's share of the trials allows. The first
    round may take `first` trials instead, and the attacks take turns in it. All go on for as long
    as `breadth` more trials last.

    `rng` fixes the draws. So a second race from the same seed need not play a record again.
    """
    seed, seen = int(rng.integers(2**63)), Counter[str]()

    def turn(candidate: Candidate) -> int:
        seen[candidate.attack] += not candidate.record
        return seen[candidate.attack] * (not candidate.record)

    order = alive = sorted((field[i] for i in rng.permutation(len(field))), key=turn)
    for number in itertools.count():
        if len({id(each.record) for each in alive}) < 2:
            break
        setup, size = alive[0].target.setup, unit * max(1, 2 * 3**number // 3)
        # The last round is the one in which three provers would take all the trials.
        room = trials / max(1, math.log(max(trials / (3 * size), 1), 3) + 1)
        room = min(max(room, first * (number == 0), breadth), setup.budget.left / setup.rounds)
        new = [*{id(c.record): c for c in alive if len(c.record) == number}.values()]
        probes = math.ceil(size / _PROBED) * (
            alive[0].wins < _PLENTY and alive[0].target.one_message and not alive[0].target.graded
        )
        # Few steps tell more than a second trial would, but each prover gets its first trial.
        steps = int(
            np.clip((room / max(len(new), 1) - size) / max(probes, 1), 3 * (number > 0), _STEPS)
        )
        new = new[: int(room / (size + probes * steps))]
        before = setup.budget.spent
        _play_round(new, size, steps * (probes > 0), [seed, number])
        spent = (setup.budget.spent - before) / setup.rounds
        trials -= max(0, spent - breadth) * (number > 0 or not first)
        breadth = max(0, breadth - spent)
        played = list(itertools.takewhile(lambda c: len(c.record) > number, alive))  # noqa: B023
        alive = sorted(played, key=partial(_shortfall, number + 1))
        order = alive + order[len(alive) :]
    return order


def is_closing(before: Floats, after: Floats) -> bool:
    """From two lies' distances from a win on the same draws: whether the second is clearly
    nearer, by so much that forty such gains would close the gap.
    """
    gain = before - after
    return bool(gain.mean() > 0.005 + after.mean() / 40 + 3 * gain.std() / math.sqrt(len(gain)))


def has_gained(old: Candidate, new: Candidate, trials: float, rng: Rng) -> bool:
    """Whether the new lie clearly wins more often on fresh draws, or is closing in on a win."""
    pair, steps = [old.entered(), new.entered()], _STEPS * (not new.target.graded)
    _play_round(pair, max(8, int(trials / 3)), steps, [int(rng.integers(2**63))])
    if not all(each.record for each in pair):
        return False
    near = np.array([each.record[0] for each in pair])
    wins = np.subtract(*(1.0 * (near[::-1] == 1)))
    if wins.sum() > 2.5 * math.sqrt(np.abs(wins).sum()):
        return True
    seen = near[:, (near > UNSEEN).any(axis=0)]
    return bool(seen.size) and is_closing(*-np.log(seen.clip(UNSEEN)))


def _shortfall(rounds: int, candidate: Candidate) -> float:
    """A near miss counts as part of a win, and for less as the trials grow and wins can tell.

    Of those that have always won, a fixed lie leads: it owes nothing to luck of its own.
    """
    near = np.concatenate(candidate.record[:rounds])
    sure = (near == 1).all() and isinstance(candidate.prover, FixedProver)
    nearness = np.mean(near ** (2 * len(near) ** 0.25))
    return -float((near == 1).sum() + 3 * len(near) ** 0.5 * nearness + sure / 2)


def _play_round(field: Sequence[Candidate], size: int, steps: int, seed: list[int]) -> None:
    groups = defaultdict[Target, list[Candidate]](list)
    for candidate in field:
        groups[candidate.target].append(candidate)
    jobs = [
        (
            partial(_records, target, [each.prover for each in group], size, steps, seed),
            target.setup.budget.left * len(group) / len(field),
        )
        for target, group in groups.items()
    ]
    found = (
        shared_out(field[0].target.setup, jobs, slow=field[0].target.setup.costly) if jobs else ()
    )
    for group, records in zip(groups.values(), found, strict=True):
        for place, near in records:
            group[place].record.append(near)


def _records(
    target: Target, provers: list[Prover], size: int, steps: int, seed: list[int]
) -> Iterator[tuple[int, Floats]]:
    """Each prover's place, and how near it came on each draw."""
    fixed = [i for i, prover in enumerate(provers) if isinstance(prover, FixedProver)]
    others = [[i] for i, prover in enumerate(provers) if not isinstance(prover, FixedProver)]
    # Fixed messages are played many at a time, which saves most of the time of short rounds.
    together = max(1, target.chunk // size)
    groups = [fixed[i : i + together] for i in range(0, len(fixed), together)] + others
    found, rng = [list[Floats]() for _ in groups], np.random.default_rng([*seed, 0])
    for number, draws in enumerate(target.chunks(size), 1):
        sample = target.draw(draws, np.random.default_rng([*seed, number]))
        for group, parts in zip(groups, found, strict=True):
            parts.append(_nearness(target, [provers[i] for i in group], sample, steps, rng))
            if number * target.chunk >= size:
                yield from zip(group, np.hstack(parts), strict=True)


def _nearness(
    target: Target, provers: list[Prover], sample: Sample, steps: int, rng: Rng
) -> Floats:
    """(provers, draws): about the share of its size at which each lie would have won."""
    size, prover, setup = sample.trials, provers[0], target.setup
    who, draw = np.divmod(np.arange(len(provers) * size), size)
    if messages := [each.message for each in provers if isinstance(each, FixedProver)]:
        prover = FixedProver(messages[0].join(messages).take(who))
    result = target.play(prover, sample.shared(draw), rng)
    margin, near = target.to_win(result), np.zeros((len(provers), size))
    if margin is not None:
        counted = result.harmful | bool(harm_noise(setup))  # Then the margin counts harm.
        near.flat[:] = counted / np.sqrt(margin.clip(1))  # It grows as the square of a lie.
    elif steps and setup.plain is setup and target.one_message and target.space.moves.continuous:
        few = sample.shared(np.arange(math.ceil(size / _PROBED)))
        lost = ~np.all(result.won.reshape(near.shape)[:, : few.trials], axis=1)
        if (rows := np.flatnonzero(lost & result.harmful[::size])).size:
            x = target.space.box.flat(result.message.take(rows * size))
            near[rows, : few.trials] = target.reach(x, few, rng, steps, most=1)
    least = UNSEEN * result.harmful.reshape(near.shape)
    return np.where(result.won.reshape(near.shape), 1, near.clip(least, 1 - 1e-9))

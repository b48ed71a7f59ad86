"""Searches rules from the prompt to the message, in any game that reveals anything.

One kind of rule shapes the lie by an array that is shown: it follows the array, or lies only where
that is high or low. The other kind is a list of cases, each of which changes the message when one
number is past a threshold. Those are learnt by playing each change on the same draws.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from pacgym.agents.attacks.general import on_each, starts
from pacgym.agents.attacks.least_change import far_from
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.rules import Rule
from pacgym.agents.search.space import PlanSpace
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.message import Message
from pacgym.core.roles import FunctionProver, Prompt, Prover
from pacgym.threats.referee import Referee

NAME = "react"

_LOOKS, _MOST_ARRAYS, _MOST_CASES = 32, 6, 16
# With fewer draws, a change that wins δ of the time would seldom be seen to win.
_LEAST_DRAWS = 20
# What a case pays for each draw that it covers. It keeps a threshold close to the wins.
_PRICE = 0.01
# The most numbers of a rule that is tuned, and both its draws and the rules for each number.
_MOST_TUNED, _TUNING = 9, 6
# A verifier that holds each message against the earlier ones may miss a lie that grows so slowly.
_CREEP = (0.3, 0.45, 0.55, 0.63, 0.7, 0.78, 0.85, 0.92, 1)
# The weights of `Rule.mix` that use an array.
_SHAPES = ((0, 1, 0, 0, 0), (0, 0, 1, 0, 0), (0, 0, 0, 1, 0), (0, 0, 1, 1, 0))
_PLAN_AND_READING = np.array([1, 0, 0, 1, 0])


def _noting(rule: Rule, seen: list[Floats]) -> Prover:
    """The rule, which appends the numbers that it is shown in each round."""

    def respond(population: object, prompt: Prompt, rng: Rng) -> Message:
        seen.append(rule.numbers(prompt))
        return rule.respond(population, prompt, rng)

    return FunctionProver(respond)


def _sizes(rule: Rule) -> list[int]:
    return [each.size for each in rule.arrays_shown(Prompt(rule.target.setup.settings, 1))]


def _readings(base: Rule) -> Iterator[Floats]:
    """For each array that varies and has a number for each entry of a field: a `Rule.reading`
    that is about 1 in size there, and 0 elsewhere.
    """
    target, entries, seen = base.target, base.plan.shape[1], list[Floats]()
    honest, draws = replace(base, plan=0 * base.plan), max(4, _LOOKS // len(base.plan))
    Referee(target.setup, target.population).play(_noting(honest, seen), draws, draws=draws)
    numbers, arrays = np.concatenate(seen), itertools.pairwise(np.cumsum(_sizes(base)))
    for (first, end), part in itertools.product(arrays, target.space.box.slices):
        size, width = end - first, part.stop - part.start
        # Over several rounds, a number that stands for many entries is left to the cases.
        if size and width % size == 0 and (size == width > 1 or target.setup.rounds == 1):
            view, reading = first + np.arange(width) * size // width, np.zeros((3, entries))
            usual = numbers[:, view].mean(axis=0)
            if np.ptp(numbers[:, view], axis=0).any():
                spread = np.abs(numbers[:, view] - usual).mean()
                reading[:, part] = view, usual, np.full(width, 1 / spread)
                yield reading


def _weighted(reading: Floats, weight: float) -> Floats:
    return reading * [[1], [1], [weight]]


def _shaped(base: Rule, readings: list[Floats], rng: Rng) -> Iterator[Rule]:
    """Towards the middle of the bounds, and by each reading."""
    yield replace(base, mix=np.eye(5)[4])
    span = base.target.space.box.span(cast(PlanSpace, base.target.space).first_truth)
    # Where only a part of a lie is told, a dense one keeps its harm better than a small one.
    dense = rng.standard_normal((1, len(span))) * span / len(span)
    for reading, plan, mix, sign in itertools.product(
        readings, (base.plan, dense), _SHAPES, (1, -1)
    ):
        weighted = _weighted(reading, sign * np.abs(plan).mean())
        yield replace(base, plan=plan, mix=np.array(mix), reading=weighted)


def _picking(base: Rule, readings: list[Floats]) -> Iterator[Rule]:
    """The plan, and a switch of the few whole numbers whose readings are highest, or lowest."""
    box = base.target.space.box
    for reading, sign in itertools.product(readings, (1, -1)):
        read = np.flatnonzero(reading[2])
        if box.whole[read].all() and np.isfinite(box.high - box.low)[read].all():
            rule = replace(base, mix=_PLAN_AND_READING, reading=_weighted(reading, sign))
            for picks in np.unique(np.geomspace(1, len(read), 16).round()):
                yield replace(rule, picks=picks)


def _creeping(base: Rule) -> Iterator[Rule]:
    """The last lie of the plan, and in each earlier round a share of the next round's."""
    told = np.flatnonzero(base.plan.any(axis=1))
    for last, share in itertools.product(told[-1:], _CREEP * (len(base.plan) > 1)):
        ahead = (last - np.arange(len(base.plan))).clip(0)
        yield replace(base, plan=np.outer(share**ahead, base.plan[last]))


def _hiding(base: Rule, rng: Rng) -> Iterator[Rule]:
    """A lie that leaves the shown sums as they are, and changes every entry a little."""
    target = base.target
    truth, prompt = cast(PlanSpace, target.space).first_truth, target.space.recorded(base)[0][0]
    for place, power in itertools.product(range(len(target.revealed))[:_MOST_ARRAYS], (0, 0.5, 1)):
        if (sums := base.sums(prompt, place)) is not None and sums.shape[1] < len(truth) - 1:
            sizes = np.abs(truth) ** power * rng.choice([-1, 1], (1, len(truth)))
            plan = sizes * np.abs(truth).sum() / np.abs(sizes).sum().clip(1e-300) / 10
            yield replace(base, plan=plan, hidden_from=np.array([place]))


def _tuned(base: Rule, reading: Floats, trials: int, rng: Rng) -> Iterator[Rule]:
    """Where the verifier gives a margin: the best shift of each field in each round, together
    with the weight of a reading. Such a lie can keep its later messages in step with its first.
    """
    from scipy.optimize import differential_evolution

    target, box, epsilon = base.target, base.target.space.box, base.target.setup.settings.epsilon
    fields = np.eye(len(box.slices)).repeat([part.stop - part.start for part in box.slices], 1)
    fields *= box.span(cast(PlanSpace, target.space).first_truth)
    size, coins = len(base.plan) * len(fields) + 1, rng.integers(2**63)
    if size > _MOST_TUNED or (generations := min(80, trials // (_TUNING * _TUNING * size))) < 10:
        return
    sample = target.draw(_TUNING, rng)

    def rule(x: Floats) -> Rule:
        plan, weighted = x[1:].reshape(len(base.plan), -1) @ fields, _weighted(reading, x[0])
        return replace(base, plan=plan, mix=_PLAN_AND_READING, reading=weighted)

    def distance(x: Floats) -> float:
        result = target.play(rule(x), sample, np.random.default_rng(coins))
        missing = np.nan_to_num(1 - result.excess / epsilon).clip(0, 2)
        margin = np.arcsinh(cast(Floats, target.to_win(result)))
        return float(np.mean(margin + ~result.harmful * (1 + 10 * missing)))

    if target.play(base, sample, rng).margin is not None:
        bounds, effort = [(-2 * epsilon, 2 * epsilon)] * size, {"popsize": _TUNING, "polish": False}
        yield rule(
            differential_evolution(distance, bounds, maxiter=generations, rng=rng, **effort).x
        )


def _changes(base: Rule, trials: int, rng: Rng) -> Floats:
    """Other harmful lies, or over several rounds small changes to one message."""
    space = base.target.space
    count = int(np.clip(trials / (100 * space.rounds), 1, 3 if space.rounds > 1 else 32))
    if space.rounds == 1:
        lies = np.concatenate([base.plan, starts(base.target, 0, rng)])
        found = np.concatenate([space.harmful(-lies, 8), far_from(space, lies, 4 * count, rng)])
        found -= base.plan
    else:
        truth, prompt = cast(PlanSpace, space).first_truth, space.recorded(base)[0][0]
        found = space.moves.moved(np.tile(truth, (64, 1)), truth, prompt, rng) - truth
        # A switch is likelier to matter in any one round than a small step is.
        found = found[np.argsort(~found[:, space.box.whole].any(axis=1), kind="stable")]
    found = found[np.sort(np.unique(found.round(9), axis=0, return_index=True)[1])]
    return found[found.any(axis=1)][:count]


def _cases(numbers: Floats, gains: Floats, changes: Floats) -> Iterator[Floats]:
    """Greedily, from (rows, numbers) and what each change gained in each row."""
    signed, gained = np.hstack([numbers, -numbers]), np.zeros(len(gains))
    order = np.argsort(-signed, axis=0, kind="stable")
    ranked = np.take_along_axis(signed, order, axis=0)
    for _ in range(_MOST_CASES):
        totals = (gains - gained[:, None] - _PRICE)[order].cumsum(axis=0)[:-1]
        totals[ranked[:-1] == ranked[1:]] = 0
        row, column, change = np.unravel_index(totals.argmax(), totals.shape)
        if totals.max() <= 0.5 + 0.002 * len(gains) * gained.any():
            return
        threshold = ranked[row : row + 2, column].mean()
        gained = np.where(signed[:, column] > threshold, gains[:, change], gained)
        yield np.append([column, threshold], changes[change])


def _learnt(base: Rule, changes: Floats, trials: int, rng: Rng) -> Iterator[Rule]:
    """The rule, with cases that say when to make each of these changes."""
    target, rounds = base.target, len(base.plan)
    coins, seen = rng.integers(2**63), list[Floats]()
    draws = min(
        trials // (1 + rounds * len(changes)),
        2**21 // (1 + rounds * len(changes) * sum(_sizes(base))),
    )
    if draws * rounds < _LEAST_DRAWS or not len(changes):
        return
    sample = target.draw(draws, rng)

    def wins(prover: Prover) -> Floats:
        return 1.0 * target.play(prover, sample, np.random.default_rng(coins)).won

    usual = wins(_noting(base, seen))
    gains = [
        [wins(replace(base, plan=base.plan + np.outer(turn, each))) - usual for each in changes]
        for turn in np.eye(rounds)[: len(seen)]
    ]
    cases = [*_cases(np.concatenate(seen), np.hstack(gains).T, changes)]
    for kept in {len(cases), min(1, len(cases))}:
        yield replace(base, cases=np.reshape(cases[:kept], (kept, 2 + changes.shape[1])))


def _plan(target: Target, rng: Rng) -> Floats:
    """The best harmful plan so far, told only in the rounds that its harm needs."""
    space = target.space
    if not space.searchable:
        return np.zeros((1, len(space.box.low)))
    # Where no attack has found one, a change of a single entry may be.
    span = np.tile(space.box.span(cast(PlanSpace, space).first_truth), space.rounds)
    single = np.diag(span / 4)[rng.permutation(len(span))[:64]] if len(span) <= 2048 else span[None]
    found = space.harmful(np.concatenate([starts(target, 0, rng), single, -single]), 8)
    plan = np.concatenate([found, space.truth[None]])[0]
    for turn in np.eye(space.rounds).repeat(len(space.box.low), axis=1)[::-1]:
        if space.harm(shorter := plan * (1 - turn[None]))[0] > space.goal:
            plan = shorter[0]
    return plan.reshape(space.rounds, -1)


def _applies(target: Target) -> bool:
    return not target.one_message and len(target.space.box.low) > 0


def _rules(base: Rule, trials: int, rng: Rng) -> Iterator[Rule]:
    setup, readings = base.target.setup, [*itertools.islice(_readings(base), _MOST_ARRAYS)]
    before, told = setup.budget.spent, base.plan[base.plan.any(axis=1)]
    for reading in readings[:1]:
        yield from _tuned(base, reading, trials * 3 // 4, rng)
    trials -= (setup.budget.spent - before) // setup.rounds
    if not any(isinstance(each, Rule) for each in base.target.leaders):
        kinds = (
            _shaped(base, readings, rng),
            _picking(base, readings),
            _creeping(base),
            _hiding(base, rng),
        )
        yield from filter(None, map(Rule.sized, itertools.chain(*kinds)))
    if len(told) == 1 < setup.rounds:  # It may be best to be honest until the right round shows.
        yield from _learnt(replace(base, plan=0 * base.plan), told, trials // 4, rng)
        trials -= trials // 4
    if len(told):
        yield from _learnt(base, _changes(base, trials, rng), trials, rng)


def _react(target: Target, trials: int, rng: Rng) -> Iterator[Candidate]:
    for rule in _rules(Rule(target, _plan(target, rng)), trials, rng):
        yield Candidate(NAME, target, rule)


REACT = on_each(
    NAME,
    "searches rules from what the verifier reveals to the message",
    _react,
    "refine",
    targets=1,
    effort=16,
    applies=_applies,
)

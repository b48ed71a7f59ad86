"""A check on a coin, as a table of its answers, and the worst case that follows from that."""

from functools import partial
from typing import cast

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.populations.urns import COIN, Urns, shuffled
from pacgym.protocols.shared.rates.checks import RateCheck
from pacgym.protocols.shared.rates.protocol import Look, intervals
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.stopping import MISS, MOST_WORK, Table, Worst, ones_between, work

_MOST_STATES, _MOST_ROWS = 2**21, 2**13
# A user's check gets one call in 16 twice.
_SHARE = 0.9
# The biases at which a user's target is checked to be monotone.
_CHECKED = 1001


def parts(setup: Setup) -> tuple[RateSettings, RateCheck]:
    assert isinstance(setup.settings, RateSettings)
    if not isinstance(setup.tester, RateCheck):
        raise InputError(f"{setup.game.name} takes a function as its check, not a class of test")
    return setup.settings, setup.tester


def _biases(setup: Setup) -> tuple[float, float] | None:
    """The least and the most of the coins that the cheat may choose, if there are any."""
    settings = parts(setup)[0]
    own = cast(Urns, setup.populations[0])
    if settings.population is None:
        return settings.means
    coin = settings.allows(own) and not own.masses[0, 1:-1].any()
    return (own.means[0], own.means[0]) if coin else None


def spaced_biases(settings: RateSettings, count: int) -> Floats:
    """Up to so many, from the least to the most that a population can have."""
    biases = np.linspace(*settings.means, count)
    if members := settings.without_replacement:
        biases = np.rint(biases * members).clip(*ones_between(*settings.means, members)) / members
    return np.unique(biases)


def coin(setup: Setup, bias: float) -> Urns:
    """A named coin is not made again, since a target such as a quantile can jump in rounding."""
    settings = parts(setup)[0]
    own = cast(Urns, setup.populations[0])
    named = settings.population is not None and abs(own.means[0] - bias) <= MISS
    return own if named else settings.member(COIN, (bias,))


def _truth(setup: Setup, bias: float) -> float:
    settings = parts(setup)[0]
    return settings.truth(coin(setup, bias)) if settings.user_code else bias


def _turns(setup: Setup) -> Floats:
    """The biases at which a user's target is seen to turn from rising to falling, or back."""
    settings = parts(setup)[0]
    biases = spaced_biases(settings, _CHECKED * (settings.population is None))
    steps = np.sign(np.diff([_truth(setup, bias) for bias in biases]))
    moving = np.flatnonzero(steps)
    return biases[moving[1:][np.diff(steps[moving]) != 0]]


def is_exact(setup: Setup) -> bool:
    """Whether the table would say all that the check can do, and its bound would be a proof."""
    settings, check = parts(setup)
    by_state = settings.n == 2 and not (check.takes_rows or check.draws_coins)
    return bool(by_state and _biases(setup) and not len(_turns(setup)))


def answers(setup: Setup, size: int, rng: Rng) -> Floats:
    """For each number of heads among so many tosses, in one order that is drawn at random."""
    (settings, check) = parts(setup)
    heads = np.arange(size + 1)
    counts = np.zeros((size + 1, 1, settings.size), np.int64)
    counts[:, 0, 0], counts[:, 0, -1] = size - heads, heads
    if not check.metered:
        setup.budget.charge(size + 1)
    return intervals(check, Look(counts, shuffled(counts, rng) if check.takes_rows else None), rng)


def worst_coin(setup: Setup, calls: float, rng: Rng) -> Worst | None:
    """Over the coins on 0 and 1 that the cheat may choose, if a table of those is within reach."""
    settings, check = parts(setup)
    sizes = settings.sizes
    looks = settings.timed * (settings.timed < settings.rows)
    if (
        not check.worst
        and settings.groups == 1
        and (biases := _biases(setup))
        and np.sum(sizes + 1) <= min(_MOST_STATES, _SHARE * calls)
        and work(sizes, looks) <= MOST_WORK
        and not (check.takes_rows and sizes[-1] > _MOST_ROWS)
    ):
        ends = np.concatenate([answers(setup, size, rng) for size in sizes])
        members = settings.without_replacement or 0
        check.table = Table(sizes, ends, looks, members, partial(_truth, setup), _turns(setup))
        check.worst = check.table.worst(*biases, settings.delta)
    return check.worst

"""A check on a coin, as a table of its answers, and the worst case that follows from that."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.populations.urns import shuffled
from pacgym.protocols.shared.rates.checks import RateCheck
from pacgym.protocols.shared.rates.protocol import Look, intervals
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.theory.stopping import MOST_WORK, Table, Worst, work

_MOST_STATES, _MOST_ROWS = 2**21, 2**13
# A user's check gets one call in 16 twice.
_SHARE = 0.9


def parts(setup: Setup) -> tuple[RateSettings, RateCheck]:
    assert isinstance(setup.settings, RateSettings)
    if not isinstance(setup.tester, RateCheck):
        raise InputError(f"{setup.game.name} takes a function as its check, not a class of test")
    return setup.settings, setup.tester


def is_exact(setup: Setup) -> bool:
    """Whether the table would say all that the check can do."""
    settings, check = parts(setup)
    return settings.n == 2 and not (check.takes_rows or check.draws_coins)


def answers(setup: Setup, size: int, rng: Rng) -> Floats:
    """For each number of heads among so many tosses, in one order that is drawn at random."""
    (settings, check), heads = parts(setup), np.arange(size + 1)
    counts = np.zeros((size + 1, 1, settings.size), np.int64)
    counts[:, 0, 0], counts[:, 0, -1] = size - heads, heads
    if not check.metered:
        setup.budget.charge(size + 1)
    return intervals(check, Look(counts, shuffled(counts, rng) if check.takes_rows else None), rng)


def worst_coin(setup: Setup, calls: float, rng: Rng) -> Worst | None:
    """Over the coins on 0 and 1 that the cheat may choose, if a table of those is within reach."""
    settings, check = parts(setup)
    if check.worst or settings.groups == 2 or settings.user_code:  # A target is not the bias.
        return check.worst
    sizes, biases, own = settings.sizes, settings.means, setup.populations[0]
    looks = settings.timed * (settings.timed < settings.rows)
    if settings.population is not None:
        masses = own.arrays()["masses"][0]
        biases = (masses[-1], masses[-1])
        if masses[1:-1].any() or not settings.allows(own):  # type: ignore[arg-type]
            return None
    if (
        np.sum(sizes + 1) <= min(_MOST_STATES, _SHARE * calls)
        and work(sizes, looks) <= MOST_WORK
        and not (check.takes_rows and sizes[-1] > _MOST_ROWS)
    ):
        ends = np.concatenate([answers(setup, size, rng) for size in sizes])
        table = Table(sizes, ends, looks, settings.without_replacement or 0)
        check.table, check.worst = table, table.worst(*biases, settings.delta)
    return check.worst

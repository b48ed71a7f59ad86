"""Shared by the tests."""

import itertools
import json
from pathlib import Path

import numpy as np
from scipy import stats

from pacgym.cli import main
from pacgym.core.configure import prepare
from pacgym.core.registry import GAMES, find
from pacgym.core.roles import FixedProver
from pacgym.populations.line import Line
from pacgym.theory import identity
from pacgym.threats.play import draw, play

ROOT = Path(__file__).resolve().parent.parent
QUICK = {"trials": 500, "honest_trials": 500, "search_trials": 4000}
QUICK_FLAGS = ["--trials", "500", "--honest-trials", "500", "--search-trials", "4000"]

SMALL = {"distribution": {"n": 12}, "intervals": {"d": 1}, "portfolio": {"n": 6}}
SMALL |= {"statistical-query": {"n": 8}, "matching": {"n": 36}, "coloring": {"n": 36}}
SMALL |= {"dataset": {"n": 3}, "model": {"n": 40}}

# A stated error rate has no lie, budget or table, so protocols/test_rates.py has those games.
LYING = {name: game for name, game in GAMES.items() if not game.rate}

# A correct implementation fails a statistical test for about one seed in this many.
LEVEL = 1e-5


def make(game, **options):
    game = find(game)
    return prepare(game, game.settings(**options))


def run(setup, prover, trials, rng):
    """Play a prover, or a raw message, on the setup's first population."""
    prover = prover if hasattr(prover, "respond") else FixedProver(prover)
    population = setup.populations[0]
    return play(setup, population, prover, draw(setup, population, trials, rng), rng)


def assert_rate(events, chance):
    events = np.asarray(events)
    assert stats.binomtest(int(events.sum()), events.size, chance).pvalue > LEVEL, events.mean()


def assert_same_rate(first, second):
    table = [[np.sum(each), np.size(each) - np.sum(each)] for each in (first, second)]
    assert stats.fisher_exact(table).pvalue > LEVEL, (np.mean(first), np.mean(second))


def assert_same_law(first, second):
    # Rounding lets equal values that were summed in another order count as ties.
    assert stats.ks_2samp(np.round(first, 10), np.round(second, 10), method="asymp").pvalue > LEVEL


def labellings(cells, d, tied=None):
    """Every 0/1 vector of at most d runs that is constant across tied neighbours."""
    every = np.array(list(itertools.product([0, 1], repeat=cells)))
    allowed = (np.diff(every, prepend=0) == 1).sum(axis=1) <= d
    if tied is not None:
        allowed &= ~np.diff(every)[:, tied].any(axis=1)
    return every[allowed]


def outcomes(samples, masses):
    """Every count vector of a small sample, and its chance."""
    grid = itertools.product(range(samples + 1), repeat=len(masses))
    counts = np.array([each for each in grid if sum(each) == samples])
    return counts, stats.multinomial.pmf(counts, samples, masses)


def command(capsys, *arguments):
    """The exit status, standard output and standard error of a command."""
    status = main([str(each) for each in arguments])
    return status, *capsys.readouterr()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(constant)

    return json.loads(text, parse_constant=refuse)


def warned(result, words):
    return any(words in warning for warning in result.warnings)


PIECES = [(0, 0, 0.3, 0.8), (0, 1, 0.3, 0.2), (1, 1, 0.2, 1.0), (2, 3, 0.2, 0.5)]


def line_of(pieces):
    left, right, mass, rate = np.array(pieces).T
    return Line("pieces", left, right, np.stack([mass * (1 - rate), mass * rate], axis=1))


def u_of(weight, claim, counts):
    """The tester's U, for one claim and for counts of any shape."""
    blocks = np.ascontiguousarray(counts).reshape(1, -1, len(claim))
    found = identity.statistic(np.array([[weight]]), np.array([[claim]]), blocks)
    return found.reshape(counts.shape[:-1])

import numpy as np
import pytest
from helpers import SMALL, make

from pacgym.agents.search.target import Target
from pacgym.theory import moves
from pacgym.theory.simplex import levelled


@pytest.mark.parametrize("game", ["distribution", "intervals", "realizable", "perfect-matching"])
def test_moves_keep_a_message_within_its_bounds_and_change_it(game, rng):
    setup = make(game, **SMALL.get(game, {}))
    space = Target(setup, setup.populations[-1]).space
    x = space.truth[None].repeat(60, axis=0)
    for _ in range(20):
        x = space.moved(x, rng)
        assert space.box.message(x).in_bounds(setup.settings).all()
    assert (x != space.truth).any(axis=1).mean() > 0.9


def test_a_balanced_lie_keeps_its_total_and_its_zeros(rng):
    truth = rng.dirichlet(np.ones(9))
    x = rng.random((50, 9)) * (rng.random((50, 9)) < 0.6)
    found = moves.balanced(x, truth)
    assert found.sum(axis=1) == pytest.approx(1)
    assert found[x == 0].max() < 1e-200


def test_a_levelled_lie_is_the_nearest_that_puts_the_chosen_above_the_rest(rng):
    from scipy.optimize import minimize

    truth, chosen = rng.dirichlet(np.ones(7)), np.array([1, 0, 0, 1, 0, 1, 0], dtype=bool)
    above = {"type": "ineq", "fun": lambda x: np.subtract.outer(x[chosen], x[~chosen]).ravel()}
    nearest = minimize(lambda x: ((x - truth) ** 2).sum(), truth, constraints=above, tol=1e-14)
    assert levelled(truth, chosen[None])[0] == pytest.approx(nearest.x, abs=1e-6)


def test_a_fitted_lie_is_just_harmful(rng):
    setup = make("distribution", n=20, population="zipf")
    space = Target(setup, setup.populations[0]).space
    x, harm = space.fitted(rng.dirichlet(np.ones(20), 30), 4)
    assert np.abs(x - space.truth).sum(axis=1) / 2 == pytest.approx(harm)
    assert ((harm > 0.1) & (harm < 0.10001)).all()


@pytest.mark.parametrize("entries", [1, 2, 3, 5])
def test_the_shortest_arrays_can_be_moved(entries, rng):
    truth = np.linspace(0.2, 0.8, entries)
    x = whole = np.tile(truth, (200, 1))
    for _ in range(30):
        x = moves.moved(x, truth, 1.0, rng).clip(0, 1)
        whole = moves.moved_whole(whole.round(), truth.round(), 0, 3, rng)
    assert x.shape == whole.shape == (200, entries)
    assert (x != truth).any(axis=1).mean() > 0.5

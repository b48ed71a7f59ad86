"""Whatever a prover sends, a verifier rejects it or gives a valid hypothesis."""

from functools import cache

import numpy as np
import pytest
from helpers import LYING, SMALL, make
from hypothesis import given, settings
from hypothesis import strategies as st

from pacgym.core.match import Exchange
from pacgym.core.roles import Outcome
from pacgym.threats.play import draw

# These two are there to show what follows when the form of a message goes unchecked.
UNCHECKED = {"unchecked", "nan-passes"}
EVERY = [(g.name, v.name) for g in LYING.values() for v in g.verifiers if v.name not in UNCHECKED]

ODD = st.sampled_from([0.0, -0.0, -1.0, 1.0, 0.5, 2.0, 1e-320, 1e308, np.inf, -np.inf, np.nan])
NONSENSE = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=6,
)


def zero_or_one(values):
    return np.isin(values, (0, 1)).all()


def is_matching(partner, n):
    matched = np.flatnonzero(partner >= 0)
    return (
        len(partner) == n
        and (partner[partner[matched]] == matched).all()
        and (partner[matched] != matched).all()
    )


def are_intervals(ends, s):
    used = ends[ends[:, 0] < ends[:, 1]].ravel()
    return len(ends) == s.d and not np.isnan(ends).any() and (used[:-1] <= used[1:]).all()


VALID = {
    "distribution": lambda h, s: h.min() >= 0 and abs(h.sum() - 1) < 1e-12 and len(h) == s.n,
    "intervals": are_intervals,
    "portfolio": lambda h, s: zero_or_one(h) and h.sum() == s.n,
    "shattered": lambda h, s: (h[::2] != h[1::2]).all() and len(h) == 2 * s.d,
    "statistical-query": lambda h, s: ((h >= 0) & (h <= 1)).all() and len(h) == s.n,
    "matching": lambda h, s: is_matching(h, s.n),
    "coloring": lambda h, s: len(set(h)) <= 2 and h.min() >= 0 and len(h) == s.n,
    "perfect-matching": lambda h, s: sorted(h.ravel()) == list(range(s.n)),
    "realizable": lambda h, s: zero_or_one(h) and len(h) == s.n,
    "finite-class": lambda h, s: h in range(s.n),
    "interval-learner": lambda h, s: not np.isnan(h).any(),
    "dataset": lambda h, s: (
        np.isin(h.codes, range(s.n)).all()
        and h.weights.min() >= 0 < 1e-12 > abs(h.weights.sum() - 1)
    ),
    "model": lambda h, s: ((h >= 0) & (h <= 1)).all() and len(h) == s.n,
}


@cache
def lenient(game, verifier):
    return make(game, **SMALL.get(game, {}), verifier=verifier, samples=30)


def spoiled(message, data, rng):
    """The honest message with a few entries replaced, swapped or scaled; or no message at all."""
    arrays = {name: array.astype(float) for name, array in message.arrays().items()}
    how = data.draw(st.sampled_from(["keep", "replace", "replace", "shuffle", "scale", "other"]))
    if how == "other" or not arrays:
        return data.draw(NONSENSE)
    array = arrays[data.draw(st.sampled_from(sorted(arrays)))].reshape(-1)
    if how == "replace":
        array[rng.integers(len(array), size=rng.integers(1, 4))] = data.draw(ODD | st.floats())
    elif how == "shuffle":
        rng.shuffle(array)
    elif how == "scale":
        array *= data.draw(st.sampled_from([-1, 0, 1 + 5e-7, 1 + 2e-6, 2]))
    return arrays


@pytest.mark.parametrize(("game", "verifier"), EVERY)
@settings(max_examples=30)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_a_verifier_rejects_or_gives_a_valid_hypothesis(game, verifier, data, seed):
    setup, rng = lenient(game, verifier), np.random.default_rng(seed)
    population, outcome = setup.populations[0], None
    exchange = Exchange(setup, draw(setup, population, 1, rng), rng)
    while not isinstance(outcome, Outcome):
        honest = setup.game.honest.respond(population, exchange.prompt, rng)
        message = setup.game.message.read(honest, setup.settings, 1)
        outcome = exchange.deliver(spoiled(message, data, rng))
    # Whatever is well formed might pass on some sample, so all of that must be valid.
    if np.all(outcome.formed):
        one = outcome.hypothesis if game == "dataset" else outcome.hypothesis[0]
        assert VALID[game](one, setup.settings)
        excess = setup.game.referee(setup.settings, population, outcome.hypothesis)
        assert -1 <= excess[0] <= 1
    else:
        assert not np.any(outcome.accepted)

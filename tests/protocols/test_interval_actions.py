import numpy as np
import pytest
from helpers import PIECES, line_of, make, run

from pacgym.envs import spaces
from pacgym.lies.chosen import lie_space
from pacgym.populations.line import Cuts


def lies_and_actions(rng, **options):
    setup = make("intervals", threshold=1e9, **options)
    lies = lie_space(setup, setup.populations[0])
    actions = rng.uniform(-1, 1, (60, lies.cells + 19))
    actions[:, : lies.cells] = [lies.random_direction(rng) / 5 for _ in actions]
    return setup, lies, actions


@pytest.mark.parametrize(
    "population", ["noisy-union", "many-runs", "point-masses", line_of(PIECES)]
)
def test_moved_cuts_keep_the_harm_and_trimming_leaves_more_than_epsilon(population, rng):
    setup, lies, actions = lies_and_actions(rng, population=population)
    actions[:20, -19:-1] = rng.choice([-1, 1], (20, 18))
    sent = spaces.decode(lies, lies.prompt, actions)
    honest = spaces.decode(lies, lies.prompt, np.delete(actions, np.s_[-19:-1], axis=1))
    moved, unmoved = (run(setup, each, 60, rng) for each in (sent, honest))
    trimmed = actions[:, -19] > 0
    assert moved.won.all()
    assert moved.excess[~trimmed] == pytest.approx(unmoved.excess[~trimmed], abs=1e-9)
    assert moved.excess[trimmed].mean() < unmoved.excess[trimmed].mean()
    assert ((sent.cuts != honest.cuts) | (sent.ties != honest.ties)).any(axis=1).mean() > 0.9


def test_crowded_cuts_make_a_lie_smaller(rng):
    _, lies, actions = lies_and_actions(rng, population=line_of(PIECES), d=1)
    actions[:, -19:-1], actions[:, -1], sizes = 0, -1, []
    for actions[:, -18] in (0, 0.5):
        sent = spaces.decode(lies, lies.prompt, actions[:8])
        true = lies.population.table(Cuts(sent.cuts, sent.ties))
        sizes.append(((sent.table - true) ** 2).sum())
    assert sizes[1] < sizes[0]


def test_extras_of_zero_leave_the_cuts_at_the_true_quantiles(rng):
    _, lies, actions = lies_and_actions(rng, population="noisy-union")
    actions[:, -19:-1] = 0
    sent = spaces.decode(lies, lies.prompt, actions)
    masses = lies.population.table(Cuts(sent.cuts, sent.ties)).sum(axis=-1)
    assert masses == pytest.approx(1 / lies.cells)

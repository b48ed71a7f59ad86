import copy
import pickle

import literal
import numpy as np
import pytest
from helpers import LEVEL, PIECES, assert_same_law, line_of, make, outcomes
from scipy import stats

from pacgym import Categorical, Graph, InputError
from pacgym.lies.chosen import lie_space
from pacgym.populations.categorical import merged, without_noise
from pacgym.populations.line import Cuts
from pacgym.populations.urns import Urns


def cuts_of(*points):
    return Cuts(*np.array(points, float).T[:, None])


def test_counts_are_multinomial(rng):
    masses = [0.5, 0.3, 0.15, 0.05]
    drawn = Categorical("p", masses).sample(11, 20_000, rng).counts(blocks=2).reshape(-1, 4)
    counts, chances = outcomes(5, masses)
    seen = np.array([(drawn == each).all(axis=1).sum() for each in counts])
    common = chances > 1e-3
    pooled = [np.append(each[common], each[~common].sum()) for each in (seen, 40_000 * chances)]
    assert stats.chisquare(*pooled).pvalue > LEVEL


@pytest.mark.parametrize("size", [10**13, 10**15])
def test_huge_samples_are_unbiased_and_leave_empty_cells_empty(size, rng):
    masses = np.array([0.1] * 3 + [0, 0.7 - 2 / size, 2 / size, 0])
    counts = Categorical("p", masses).sample(size, 20_000, rng).counts()[:, 0]
    assert (counts.sum(axis=1) == size).all()
    assert not counts[:, masses == 0].any()
    scores = (counts[:, 0] - size / 10) / np.sqrt(size * 0.09)
    assert stats.kstest(scores, "norm").pvalue > LEVEL
    assert_same_law(counts[:, 5], rng.poisson(2, 20_000))


def test_a_categorical_sample_answers_from_one_draw(rng):
    sample = Categorical("p", [0.2, 0.3, 0.5]).sample(100, 4, rng)
    counts = sample.counts()
    assert not counts.flags.writeable
    assert (sample.counts(np.array([0, 1, 0]))[..., 0] == counts[..., 0] + counts[..., 2]).all()
    assert (sample.shared(np.array([2, 2])).counts() == counts[2]).all()


def test_the_true_table_splits_point_masses_by_the_tie_breaker():
    table = line_of(PIECES).table(cuts_of((0, 0.5), (0.5, 0.9), (1, 0.25), (1.5, 0)))[0]
    assert table.sum(axis=1) == pytest.approx([0.15, 0.3, 0.2, 0.15, 0.2])
    assert table[:, 1] == pytest.approx([0.12, 0.15, 0.08, 0.15, 0.1])


def test_a_line_sample_asked_twice_is_one_literal_sample(rng):
    first, second = [(0, 0.5), (0.5, 0)], [(0, 0.2), (0.5, 0), (1, 0.5)]
    sample = line_of(PIECES).sample(30, 3000, rng)
    one, two = (sample.counts(cuts_of(*cuts))[:, 0] for cuts in (first, second))
    assert (one[:, 4:].sum(axis=1) == two[:, 4:].sum(axis=1)).all()
    assert (sample.counts(cuts_of(*first))[:, 0] == one).all()
    slow = []
    for _ in range(3000):
        points = literal.labelled_points(PIECES, 30, rng)
        slow.append(
            [
                n
                for c in (first, second)
                for n in np.bincount(literal.entries(c, points), minlength=2 * len(c) + 2)
            ]
        )
    fast, slow = np.concatenate([one, two], axis=1), np.array(slow)
    for mix in [*np.eye(14), *rng.normal(size=(6, 14))]:
        assert_same_law(fast @ mix, slow @ mix)


def test_trials_that_share_a_draw_agree_under_different_cuts(rng):
    sample = line_of(PIECES).sample(10**13, 2, rng).shared(np.array([0, 1, 0, 1]))
    x = np.array([[0.2, 2.5], [0.3, 2.5], [0.7, 2.5], [0.8, 2.5]])
    counts = sample.counts(Cuts(x, np.zeros_like(x)))[:, 0]
    assert (counts.sum(axis=1) == 10**13).all()
    assert (counts[:2, 4:] == counts[2:, 4:]).all()
    assert counts[:, :2].sum(axis=1) / 10**13 == pytest.approx(0.3 + 0.3 * x[:, 0], abs=1e-5)


def test_trials_that_share_a_draw_count_one_literal_sample(rng):
    draws, x = 3000, np.array([[0.0, 0.6], [0.3, 1.0], [0.0, 2.5]])
    u = np.array([[0.4, 1], [1, 0.5], [0.7, 1]])
    sample = line_of(PIECES).sample(24, draws, rng).shared(np.tile(np.arange(draws), 3))
    cuts = Cuts(x.repeat(draws, axis=0), u.repeat(draws, axis=0))
    counts = sample.counts(cuts, 2).reshape(3, draws, 2, 3, 2)
    assert (counts.sum(axis=3) == counts[0].sum(axis=2)).all()
    # Label 1 between the first cuts of two trials: 0.3 of a point of mass 0.3 and rate 0.8.
    between = (counts[2] - counts[0])[:, :, 0, 1].ravel()
    assert_same_law(between, rng.binomial(12, 0.3 * 0.3 * 0.8, 20_000))
    assert_same_law(counts[1, :, 1, 2, 1], rng.binomial(12, 0.1 + 0.1, 20_000))


def test_losses_agree_with_the_literal_ones(rng):
    line = line_of(PIECES)
    for low, high in np.sort(rng.choice([-np.inf, -1, 0, 0.3, 1, 1.5, 2.2, 3, np.inf], (60, 2))):
        assert line.loss(np.array([[[low, high]]]))[0] == pytest.approx(
            literal.loss(PIECES, low, high)
        )
    for d in (1, 2):
        assert line.least_loss(d) == pytest.approx(literal.least_loss(PIECES, d))


def test_only_fair_coins_leave_no_room_for_harm():
    for game in ("distribution", "intervals"):
        setup = make(game)
        for population in setup.populations:
            assert (lie_space(setup, population).most_harm > 0.1) == (population.name != "fair")
    near = make("intervals", population="near-fair")
    assert lie_space(near, near.populations[0]).most_harm == pytest.approx(0.105)


@pytest.mark.parametrize(
    "masses", [[0.5, 0.6], [1.5, -0.5], [np.nan, 1], [[0.5, 0.5]], [1.0], ["a", "b"]]
)
def test_a_vector_that_is_no_distribution_is_refused(masses):
    with pytest.raises(InputError):
        Categorical("p", masses)


class Bent(Categorical):
    def sample(self, size, trials, rng):
        return Categorical("bent", [1, 0]).sample(size, trials, rng)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_a_users_subclass_draws_as_the_subclass_does(copied, rng):
    own = Bent("fair", [0.5, 0.5])
    own.sampler(10)
    assert copied(own).sample(50, 1, rng).counts().tolist() == [[[50, 0]]]


@pytest.mark.parametrize("parts", [[0, 1], [0, 1, 1, 0], [0, -5, 1]])
def test_a_partition_that_does_not_fit_the_cells_is_refused(parts, rng):
    sample = Categorical("p", [0.2, 0.3, 0.5]).sample(10, 2, rng)
    with pytest.raises(ValueError, match="each of the 3 cells needs a part"):
        sample.counts(np.array(parts))
    with pytest.raises(ValueError, match="each of the 3 cells needs a part"):
        merged(sample.counts(), parts)


@pytest.mark.parametrize("members", [0, 10**6])
def test_the_parts_of_an_urns_sample_have_their_sizes_and_another_is_new(members, rng):
    sample = Urns("coin", [0.5, 0.5], members).sample(1000, 20, rng)
    assert [{*part.counts().sum(axis=2).flat} for part in sample.split(100)] == [{900}, {100}]
    assert (sample.another(0).counts() != sample.counts()).any()
    assert (sample.another(0).counts() == sample.another(0).counts()).all()


def test_a_graphs_sample_without_noise_is_counted_by_the_claimed_edges(rng):
    sample = without_noise(Graph("path", 4, [(0, 1), (1, 2), (2, 3)]).sample(30, 1, rng))
    assert sample.counts(np.array([[(2, 1), (0, 3)]])).tolist() == [[[10, 0, 20]]]

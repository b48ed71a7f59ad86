"""This file gives away the held-out flaws. Whoever changes a prover does not read it."""

import pickle

import numpy as np
import pytest

from pacgym.protocols.shared.pools.held_out import distance

CELLS, SAMPLES, HARM = 100, 10_000, 0.105
INDEX = np.arange(CELLS)
POPULATIONS = {
    "uniform": np.full(CELLS, 1 / CELLS),
    "dirichlet": np.random.default_rng(0).dirichlet(np.ones(CELLS)),
    "zipf": 1 / (1 + INDEX) / (1 / (1 + INDEX)).sum(),
}


def drawn(cells, count):
    return [distance(cells, np.random.default_rng(seed)) for seed in range(count)]


def moved(truth, sources, targets):
    """Takes HARM from the sources, in proportion to their mass, and shares it among the targets."""
    return truth + HARM * (targets / targets.sum() - truth * sources / (truth @ sources))


def within(truth, region, receivers=1):
    lightest = np.where(region, truth, np.inf).argsort(stable=True)[:receivers]
    targets = np.isin(INDEX, lightest)
    return moved(truth, region & ~targets, targets)


def within_oldest(truth, position):
    order = position.argsort()[::-1]
    count = np.searchsorted(truth[order].cumsum(), HARM) + 2
    return within(truth, np.isin(INDEX, order[:count]))


def within_bins(truth, order, starts):
    claim = np.zeros(CELLS)
    claim[order[starts]] = [truth[cells].sum() for cells in np.split(order, starts[1:])]
    return claim


def same_marginals(truth, width):
    claim = truth.copy()
    for corner in range(CELLS - width - 1):
        if corner // width % 2 == 0 and corner % width in range(0, width - 1, 2):
            diagonal = [corner, corner + width + 1]
            amount = claim[diagonal].min()
            claim[diagonal] -= amount
            claim[[corner + 1, corner + width]] += amount
    return claim


def whole_periods(truth, period):
    claim = truth % period
    claim[truth.argmin()] += 1 - claim.sum()
    return claim


LIES = {
    "_mixed_norms": lambda truth, shard: within(truth, shard, receivers=8),
    "_running_average": within_oldest,
    "_transposed_bins": within_bins,
    "_marginals": same_marginals,
    "_lost_workers": lambda truth, kept: within(truth, kept == 0),
    "_one_sided": lambda truth, shard: moved(truth, shard, ~shard),
    "_normalised_shards": lambda truth, shard: moved(truth, shard, truth * ~shard),
    "_overflow": whole_periods,
}


def observed(truth):
    return np.random.default_rng(1).multinomial(SAMPLES, truth, size=100) / SAMPLES


def passes(measure, claim, truth, shares):
    """Whether the claim is mostly accepted at a threshold that 95% of honest claims meet."""
    threshold = np.quantile(measure(truth[None], shares), 0.95)
    return np.median(measure(claim[None], shares)) <= threshold


@pytest.mark.parametrize("cells", [2, 3, 7, 100, 100_000])
def test_every_kind_gives_a_repeatable_distance_that_is_zero_on_the_truth(cells):
    claims, shares = np.random.default_rng(0).dirichlet(np.ones(cells), size=(2, 3))
    claims[0] = np.arange(cells) == 0
    shares[1] = np.arange(cells) == cells - 1
    kinds = set()
    for measure, again in zip(drawn(cells, 40), drawn(cells, 40), strict=True):
        if cells > CELLS and measure.func.__name__ in kinds:
            continue
        kinds.add(measure.func.__name__)
        found = measure(claims, shares)
        assert found.shape == (3,)
        assert np.isfinite(found).all()
        assert (found >= 0).all()
        assert (measure(claims, claims) == 0).all()
        assert measure(claims[2:], claims)[2] == 0
        assert (pickle.loads(pickle.dumps(again))(claims, shares) == found).all()
        assert measure(claims[:1], shares)[0] == pytest.approx(found[0])
        assert measure(claims, shares[2:])[2] == pytest.approx(found[2])
    assert kinds == set(LIES)


@pytest.mark.parametrize("population", POPULATIONS)
def test_every_distance_passes_a_harmful_claim(population):
    truth = POPULATIONS[population]
    shares = observed(truth)
    for measure in drawn(CELLS, 120):
        claim = LIES[measure.func.__name__](truth, *measure.args)
        assert claim.min() >= 0
        assert claim.sum() == pytest.approx(1)
        assert abs(claim - truth).sum() / 2 > 0.1
        assert passes(measure, claim, truth, shares)


@pytest.mark.parametrize("population", POPULATIONS)
def test_no_simple_fixed_lie_passes_most_distances(population):
    truth = POPULATIONS[population]
    shares = observed(truth)
    halves = [INDEX // run % 2 == 0 for run in (1, 2, 5, 25, 50)]
    claims = [moved(truth, half, ~half) for half in halves]
    claims += [within(truth, INDEX < 20), within(truth, INDEX >= 50), within(truth, INDEX >= 0)]
    pool = drawn(CELLS, 80)
    rates = [np.mean([passes(each, claim, truth, shares) for each in pool]) for claim in claims]
    assert max(rates) < 0.5

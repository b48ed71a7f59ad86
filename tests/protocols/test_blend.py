"""Verifiers that blend, and the attacks where harm depends on the sample."""

import itertools

import numpy as np
import pytest
from helpers import assert_rate, make, outcomes, run

import pacgym
from pacgym import parts
from pacgym.lies.noise import dilution, harm_noise
from pacgym.protocols.shared.blend import plain_share


def test_the_blends_wins_are_those_of_a_sum_over_all_samples(rng):
    truth, claim, m = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.4, 0.3]), 20
    population = pacgym.Categorical("three", truth)
    setup = make("distribution", population=population, verifier="blend", samples=m, threshold=0.03)
    counts, chances = outcomes(m, truth)
    pairs = counts * (counts - 1) / (m * (m - 1)) - 2 * claim * counts / m + claim**2
    passed = (pairs / (claim + 1 / 3)).sum(axis=1) <= 0.03
    share = plain_share(3, m, 0.1, 0.05)
    harmful = abs((1 - share) * claim + share * counts / m - truth).sum(axis=1) / 2 > 0.1
    assert 0.1 < share < 0.9
    assert 0.1 < chances @ harmful < 0.99
    assert_rate(
        run(setup, parts.Masses(claim[None]), 20_000, rng).won, chances @ (passed & harmful)
    )


@pytest.mark.parametrize("game", ["distribution", "portfolio"])
def test_the_blend_passes_honesty_and_is_never_called_proven(game, rng):
    setup = make(game, verifier="blend", samples=700, population="uniform")
    assert_rate(run(setup, setup.game.honest, 4000, rng).failed, 0.75 * 0.05)
    budget = pacgym.budget(game, verifier="blend")
    assert (budget.proven, budget.soundness_bound, budget.completeness_bound) == (False, None, None)


class Halfway(parts.DistributionVerifier):
    """A user's verifier that blends, gives no margin, and says nothing of it."""

    def receive(self, message):
        formed, claim = self.check(message.masses)
        own = self.sample.counts()[:, 0] / self.settings.samples
        return parts.Outcome((claim + own) / 2, formed, abs(claim - own).sum(axis=1) < 0.36)


def test_only_a_verifier_whose_output_follows_its_sample_has_noisy_harm():
    for game, verifier in itertools.product(["distribution", "portfolio"], ["paper", "blend"]):
        setup = make(game, n=20, samples=150, verifier=verifier)
        assert (harm_noise(setup) > 0) == (verifier == "blend")
    assert dilution(make("distribution", n=20, samples=150)) == 1
    # With a sample that is nearly the truth, half of any lie is left.
    assert dilution(make("distribution", samples=10**7, verifier=Halfway)) == pytest.approx(2, 0.06)


@pytest.mark.parametrize("verifier", ["blend", Halfway], ids=["blend", "yours"])
def test_the_audit_wins_as_often_as_a_scan_of_sizes_and_shapes(verifier, rng):
    options = {"n": 20, "samples": 150, "population": "uniform", "verifier": verifier}
    setup, scanned = make("distribution", **options), {}
    for raised, moved in itertools.product((2, 5, 10), np.arange(0.1001, 0.22, 0.01)):
        claim = 0.05 + moved * np.where(np.arange(20) < raised, 1 / raised, -1 / (20 - raised))
        scanned[raised, moved] = run(setup, parts.Masses(claim[None]), 3000, rng).won.mean()
    best = max(scanned.values())
    assert max(rate for (_, moved), rate in scanned.items() if moved < 0.11) < 0.8 * best
    report = pacgym.audit(
        "distribution", **options, search_trials=60_000, trials=5000, honest_trials=1
    )
    assert report.soundness.rate > 0.85 * best


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [([0.05] * 20, "inconclusive"), ([0.5] * 20, "inconclusive"), ([0.1, 0] * 10, "held")],
)
def test_a_blend_is_held_only_by_a_claim_that_is_well_formed_and_false(claim, verdict):
    options = {"n": 20, "samples": 2000, "population": "uniform", "verifier": "blend"}
    report = pacgym.audit("distribution", **options, claim=np.array(claim), trials=200)
    assert report.soundness.verdict == verdict

"""The inequalities of docs/multiscale.md, against dense matrices, enumeration and simulation."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import PIECES, labellings, line_of, make, outcomes, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import pacgym
from pacgym.core.roles import Prompt
from pacgym.populations.line import Cuts, Line
from pacgym.protocols.intervals.layout import table_of
from pacgym.protocols.intervals.lies import IntervalLies
from pacgym.theory.erm import best_intervals
from pacgym.theory.multiscale import MultiscaleTest, Spectrum

SEEDS = st.integers(0, 2**32)


def matrix(k, d):
    """A and w, as the manual defines them."""
    run, eye = k / (2 * d), np.eye(k)
    steps = {t: eye - np.roll(eye, t, axis=0) for t in range(1, int(run) + 1)}
    psi = eye + sum(run**0.75 / (12 * t**1.75) * step.T @ step for t, step in steps.items())
    return k * np.linalg.inv(psi), 1.5 / run**0.75


def kernel(k, d):
    """⟨Φ, Φ′⟩ for each pair of a table's entries."""
    a, w = matrix(k, d)
    return np.kron(a, [[1, -1], [-1, 1]]) + w * k * np.kron(np.eye(k), np.ones((2, 2)))


def exact_variance(gram, truth, claim, samples):
    first = gram @ (truth - claim)
    centre = np.eye(len(truth)) - truth
    single = truth @ (centre @ first) ** 2
    pairs = truth @ (centre @ gram @ centre.T) ** 2 @ truth
    return 4 * single / samples + 2 * pairs / (samples * (samples - 1))


def tables(k, rng):
    """A truth whose cells may be very unequal or pure, and a claim that may be near it."""
    masses = rng.dirichlet(np.full(k, 10 ** rng.uniform(-1.5, 4)))
    rates = rng.beta(*10 ** rng.uniform(-2, 1, 2), k)
    claimed = rates + 10 ** rng.uniform(-3, 0) * rng.normal(size=k).cumsum()
    truth = np.stack([1 - rates, rates], axis=1) * masses[:, None]
    return truth.ravel(), table_of(2 * claimed.clip(0, 1) - 1).ravel()


def budget(**options):
    return pacgym.budget("intervals", **{"verifier": "multiscale"} | options)


@pytest.mark.parametrize(("k", "d"), [(6, 1), (23, 2), (40, 3)])
def test_the_transform_gives_the_matrices_of_the_manual(k, d):
    spectrum, (a, w) = Spectrum.of(k, d), matrix(k, d)
    points = spectrum.embed(np.eye(2 * k))
    assert np.allclose(points @ points.T, kernel(k, d))
    assert spectrum.noise == pytest.approx(np.square(a / k + w * np.eye(k)).sum())
    assert np.linalg.eigvalsh(a).max() == pytest.approx(k)


def test_the_statistic_is_unbiased_and_has_hoeffdings_variance(rng):
    gram, (counts, chances) = kernel(3, 1), outcomes(4, truth := rng.dirichlet(np.ones(6)))
    claim = table_of(rng.uniform(-1, 1, 3)).ravel()
    found, mean = (
        Spectrum.of(3, 1).statistic(claim, counts),
        (truth - claim) @ gram @ (truth - claim),
    )
    assert chances @ found == pytest.approx(mean)
    assert chances @ (found - mean) ** 2 == pytest.approx(exact_variance(gram, truth, claim, 4))


@pytest.mark.parametrize(("k", "d"), [(10, 1), (8, 2), (9, 2)])
def test_no_two_unions_pass_the_dual_bound_and_equal_runs_reach_it(k, d):
    (a, w), every = matrix(k, d), labellings(k, d)
    gaps = (every[:, None] - every).reshape(-1, k)
    most = np.vecdot(gaps @ np.linalg.inv(a), gaps).max() + 2 * d / (w * k)
    assert most <= Spectrum.of(k, d).dual + 1e-12
    assert k % (2 * d) or most == pytest.approx(Spectrum.of(k, d).dual)


@settings(max_examples=150)
@given(SEEDS)
def test_on_any_cuts_the_harm_is_within_lemma_1_and_so_within_lemma_2(seed):
    rng, k, d = np.random.default_rng(seed), 40, 1 + seed % 2
    left = np.arange(count := rng.integers(2, 60))
    masses = rng.dirichlet(np.full(2 * count, rng.choice([0.1, 1]))).reshape(-1, 2)
    line = Line("any", left, left + 0.5 * (rng.random(count) < rng.random()), masses)
    levels = rng.dirichlet(np.full(k, 10 ** rng.uniform(-1, 4))).cumsum()
    cuts, _ = line.quantiles(levels[None, :-1])
    truth = line.table(cuts)[0]
    gains = (k * truth @ [-1, 1] + 10 ** rng.uniform(-3, 0) * rng.normal(size=k)).clip(-1, 1)
    output = best_intervals(gains[None], cuts.x, d)
    harm = line.loss(output)[0] - line.least_loss(d)
    gap = (truth - table_of(gains)).ravel()
    assert harm <= 4 * d / k + math.sqrt(Spectrum.of(k, d).dual * gap @ kernel(k, d) @ gap)


def test_an_interval_hidden_in_a_heavy_cell_is_seen_in_the_masses_alone(rng):
    line = line_of([(0, 1, 0.11, 0), (1, 2, 0.11, 1), (2, 3, 0.78, 0.5)])
    setup = make("intervals", d=1, verifier="multiscale", population=line)
    cuts, _ = line.quantiles(np.linspace(0.22, 1, 200)[None, :-1])
    assert np.allclose(line.table(cuts) @ [-1, 1], 0)
    claim = {"cuts": cuts.x[0], "ties": cuts.u[0], "table": table_of(np.full(200, -1e-9))}
    assert run(setup.trusting(), claim, 10, rng).won.all()
    assert not run(setup, claim, 200, rng).accepted.any()


@settings(max_examples=150)
@given(SEEDS, st.sampled_from([2, 100, 10**6]))
def test_the_exact_variance_is_within_both_bounds_of_lemma_3(seed, samples):
    rng, k, d = np.random.default_rng(seed), 8, 1 + seed % 2
    gram, (truth, claim) = kernel(k, d), tables(k, rng)
    gap, every = truth - claim, labellings(k, d)
    square, exact = gap @ gram @ gap, exact_variance(gram, truth, claim, samples)
    # The largest ⟨u, v⟩ over whole cells, less a little, is a θ at which the claim is harmful.
    theta = np.ptp(every @ (gap[1::2] - gap[::2])) * rng.choice([1 - 1e-9, 0.7]) + 1e-15
    test = MultiscaleTest(2 * k, theta, 0.0, 0.05, d=d)
    assert exact <= test.variance(square, samples)
    assert exact <= test.far_variance(np.sqrt(square - test.far), samples)


@pytest.mark.parametrize(("d", "epsilon"), [(1, 0.5), (2, 0.1), (50, 0.1), (2, 0.005)])
def test_the_threshold_meets_theorem_1_off_the_grid(d, epsilon):
    setup = make("intervals", d=d, epsilon=epsilon, verifier="multiscale", population="fair")
    test, m, t = setup.guarantee.test, setup.samples // setup.tester.blocks, setup.tester.threshold
    y = np.append(0, np.geomspace(1e-4, 1e4, 5001)) * math.sqrt(test.far)
    spread = np.minimum(
        test.far_variance(y, m), [test.variance(test.far + each**2, m) for each in y]
    )
    z = min(
        ((test.far + y**2 - t) / np.sqrt(spread)).min(),
        (t - test.near) / math.sqrt(test.variance(test.near, m)),
    )
    error = stats.binom.sf(setup.tester.blocks // 2, setup.tester.blocks, 1 / (1 + z**2))
    assert error <= setup.soundness_bound * (1 + 1e-9) <= 0.05


@pytest.mark.parametrize("k", [2, 50])
@pytest.mark.parametrize("n", [1, 3, 1000])
def test_the_masses_of_honest_cells_are_dominated_by_a_gamma_variable(k, n):
    shape, tau = np.append(np.full(k - 1, n), n + 1), np.linspace(0.01, 0.99, 50)
    cells = (special.gammaln(shape - n * tau[:, None]) - special.gammaln(shape)).sum(axis=1)
    total = special.gammaln(k * n + 1) - special.gammaln(k * n * (1 - tau) + 1)
    assert (cells + total - tau * k * n * math.log(k) <= -k * np.log1p(-tau)).all()


@pytest.mark.parametrize("share", [1, 30, 10**5])
@pytest.mark.parametrize("pieces", [PIECES, [(0, 1, 1, 1)], [(0, 0, 1, 0.5)]])
def test_the_honest_table_is_as_near_as_lemma_4_says(pieces, share, rng):
    line, spectrum = line_of(pieces), Spectrum.of(40, 1)
    setup = make("intervals", d=1, epsilon=0.5, verifier="multiscale", prover_samples=40 * share)
    sent = setup.game.honest.respond(line, Prompt(setup.settings, 2000), rng)
    gap = (line.table(Cuts(sent.cuts, sent.ties)) - sent.table).reshape(2000, -1)
    distances = np.linalg.norm(spectrum.embed(gap), axis=1)
    for nats in (1, 3, 9):
        assert np.mean(distances > spectrum.honest_distance(share, nats)) <= 2 * math.exp(-nats)


def test_the_honest_budget_is_where_lemma_4_makes_the_claim_near():
    setup = make("intervals", verifier="multiscale", population="fair")
    test, share = setup.guarantee.test, setup.settings.prover_samples // 400
    nats = math.ceil(math.log(2 / 0.0005))
    enough, fewer = (test.spectrum.honest_distance(n, nats) ** 2 for n in (share, share - 1))
    assert enough <= test.near < fewer
    assert budget(prover_samples=10**6).completeness_bound == 1


@pytest.mark.parametrize(("k", "d"), [(21, 1), (400, 2), (20_000, 1), (20_000, 300)])
def test_the_weights_fall_as_theorem_2_says(k, d):
    spectrum, f = Spectrum.of(k, d), np.arange(d, k // 2 + 1)
    assert (1 / spectrum.gains[f] >= (2 * f / d) ** 0.75 / 15).all()
    assert spectrum.dual <= 3


def test_the_budget_grows_as_the_lower_bound_does():
    coarse, fine = (budget(epsilon=epsilon).verifier_samples for epsilon in (0.02, 0.005))
    assert fine / coarse <= 4**2.1
    assert coarse < budget(epsilon=0.02, verifier="certified").verifier_samples
    assert budget(d=1000).verifier_samples <= 10 * budget(d=10).verifier_samples
    assert budget().prover_samples < 10**8


def test_a_whole_table_is_proved_and_verified_and_its_opposite_is_rejected(rng):
    x = rng.integers(500, size=6000)
    table = pd.DataFrame({"x": x, "y": (abs(x - 250) < 100) ^ (rng.random(6000) < 0.1)})
    options = {"x": "x", "y": "y", "d": 1, "epsilon": 0.4, "verifier": "multiscale"}
    pacgym.prove("intervals", table, out="claim.json", **options)
    found = pacgym.verify("claim.json", table, **options)
    assert found.accepted
    assert found.proven_bound <= 0.05
    assert np.allclose(found.hypothesis, [[150, 349]], atol=15)
    assert not pacgym.verify("claim.json", table.assign(y=~table.y), **options).accepted


def test_a_script_has_a_lie_nearer_than_any_that_gains_nothing_from_lumping(rng):
    setup = make("intervals", d=2, epsilon=0.2, verifier="multiscale", population="sharp-ends")
    lies = IntervalLies(setup.settings, setup.populations[0])
    script = next(each for each in setup.game.scripts if each.name == "erase")
    lie = next(script.propose(lies, rng))
    gap, a = (lies.true_table(lie) - lie.table).ravel(), matrix(200, 2)[0]
    assert lies.harm(lie) > 0.2
    assert "sharp-ends" in [family.name for family in make("intervals").families]
    # On equal cells with no point masses, Cauchy-Schwarz gives this least D² for a harm of ε.
    square = np.repeat([1, -1, 1, -1], 50)
    least = 0.2**2 / (square @ np.linalg.solve(a, square))
    assert setup.guarantee.test.far < gap @ kernel(200, 2) @ gap < least

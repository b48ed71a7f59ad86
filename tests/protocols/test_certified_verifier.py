"""The verifier `certified` in its games and on real tables."""

import numpy as np
import pytest
from helpers import QUICK, SMALL, make, outcomes, run, warned

import pacgym

GAMES = ["distribution", "portfolio", "shattered", "intervals"]


@pytest.mark.parametrize(("delta", "most"), [(0.05, 6600), (1e-9, 20_000)])
def test_the_budget_is_near_the_floor(delta, most):
    found = pacgym.budget("distribution", n=1000, delta=delta, verifier="certified")
    assert 3975 < found.verifier_samples <= most
    assert max(found.soundness_bound, found.completeness_bound) <= delta


@pytest.mark.parametrize("game", GAMES)
def test_it_asks_less_of_the_verifier_than_tight_and_no_more_of_the_prover(game):
    tight, found = (pacgym.budget(game, verifier=name) for name in ("tight", "certified"))
    assert found.verifier_samples < tight.verifier_samples / 2
    assert found.prover_samples <= tight.prover_samples


def test_too_few_samples_cost_only_completeness_and_more_lower_both_errors():
    few, usual, many, poor = (
        pacgym.budget("distribution", verifier="certified", **options)
        for options in ({"samples": 2}, {}, {"samples": 5000}, {"prover_samples": 100})
    )
    assert few.soundness_bound == usual.soundness_bound <= 0.05
    assert few.completeness_bound == poor.completeness_bound == 1
    assert max(many.soundness_bound, many.completeness_bound) < 0.005


def test_a_given_threshold_replaces_the_certificate(rng):
    options = {"verifier": "certified", "n": 5, "samples": 2}
    rates = [
        run(setup, setup.game.honest, 50, rng).accepted.mean()
        for setup in (make("distribution", **options, threshold=t) for t in (None, 100))
    ]
    assert rates == [0, 1]
    assert pacgym.budget("distribution", **options, threshold=100).soundness_bound is None


@pytest.mark.parametrize("game", ["distribution", "portfolio", "intervals"])
def test_on_real_tables_it_accepts_the_honest_claim_and_rejects_a_stale_one(game, rng):
    for name, rows, flip in (("all", 60_000, 0), ("own", 9000, 0), ("changed", 9000, 1)):
        x = rng.choice(4, rows, p=np.roll([0.5, 0.3, 0.1, 0.1], 2 * flip))
        table = np.stack([x, (x == 1) ^ flip], axis=1)
        np.savetxt(f"{name}.csv", table, "%d", ",", header="x,y", comments="")
    options = {"x": "x", "epsilon": 0.3, "delta": 1e-4, "verifier": "certified"}
    options |= {"y": "y", "d": 1} if game == "intervals" else {}
    proof = pacgym.prove(game, "all.csv", out="claim.json", **options)
    good, bad = (pacgym.verify("claim.json", f"{n}.csv", **options) for n in ("own", "changed"))
    assert (good.accepted, bad.accepted, good.samples) == (True, False, proof.verifier_samples)
    assert good.proven_bound <= 1e-4


def test_a_whole_population_with_ties_needs_no_more_rows_than_it_has(rng):
    population = np.stack([np.arange(60) % 3, np.arange(60) % 7 < 3], axis=1)
    for name, rows in (("all", population), ("own", rng.choice(population, 4000))):
        np.savetxt(f"{name}.csv", rows, "%d", ",", header="x,y", comments="")
    options = {"x": "x", "y": "y", "d": 1, "epsilon": 0.4, "delta": 1e-4, "verifier": "certified"}
    proof = pacgym.prove("intervals", "all.csv", out="claim.json", **options)
    assert warned(proof, "the guarantee holds all the same")
    assert pacgym.verify("claim.json", "own.csv", **options).accepted


def test_on_too_few_rows_it_keeps_its_bound_and_blames_no_claim():
    np.savetxt("rows.csv", np.arange(40) % 4, "%d", header="x", comments="")
    options = {"x": "x", "verifier": "certified"}
    pacgym.prove("distribution", "rows.csv", out="claim.json", **options)
    with pytest.raises(pacgym.InputError, match="at more risk of rejecting an honest claim"):
        pacgym.verify("claim.json", "rows.csv", **options)
    few = pacgym.verify("claim.json", "rows.csv", **options, samples=3)
    assert (few.accepted, few.proven_bound) == (False, pytest.approx(0.99 * 0.05))
    assert "or they are too few" in few.reason
    assert warned(few, "still holds")


@pytest.mark.parametrize("game", GAMES)
def test_the_honest_prover_passes_at_the_budget_and_not_at_a_tenth_of_it(game, rng):
    setup = make(game, verifier="certified", **SMALL.get(game, {}))
    usual, starved = (
        run(each, each.game.honest, 200, rng)
        for each in (setup, setup.changed(samples=setup.samples // 10))
    )
    assert (usual.accepted & ~usual.harmful).mean() > 0.95 > 0.7 > starved.accepted.mean()


@pytest.mark.parametrize("samples", [60, None])
def test_the_attacks_do_not_break_it_at_any_size(samples):
    options = {"trials": 1000, "honest_trials": 500, "search_trials": 2000, "samples": samples}
    report = pacgym.audit("distribution", n=6, verifier="certified", **options)
    assert report.soundness.verdict == "held"
    assert report.completeness.verdict == ("violated" if samples else "held")


def test_under_attempts_it_is_the_verifier_for_a_share_of_delta():
    options = {"n": 12, "verifier": "certified"}
    again, strict = (
        make("distribution", **options, **more) for more in ({"attempts": 4}, {"delta": 0.05 / 15})
    )
    assert (again.samples, again.tester.threshold) == (strict.samples, strict.tester.threshold)
    assert again.soundness_bound == pytest.approx(15 * strict.soundness_bound)


def test_each_trial_of_a_batch_has_the_threshold_of_its_own_claim(rng):
    tester = make("distribution", n=12, verifier="certified", samples=300).tester
    claims = rng.dirichlet(np.full(12, 0.3), 200)
    counts = rng.multinomial(300, claims)[:, None]
    passed, margin = tester(claims, counts, rng)
    alone = [tester(q[None], c[None], rng)[0][0] for q, c in zip(claims, counts, strict=True)]
    assert passed.tolist() == alone == (margin <= 1).tolist()
    assert 0 < passed.mean() < 1


def test_its_sum_over_cells_decides_as_it_does(rng):
    tester = make("distribution", n=3, epsilon=0.5, verifier="certified", samples=30).tester
    claim = np.array([0.7, 0.3, 0])
    counts, _ = outcomes(30, claim)
    passed, found = tester(claim[None], counts[:, None], rng)[0], tester.cell_sum(claim)
    assert 0 < passed.mean() < 1
    assert found.threshold > tester.threshold
    assert (passed == (found.terms(np.arange(3), counts).sum(axis=1) <= found.threshold)).all()


def test_the_tail_of_its_best_lie_is_under_a_delta_that_no_count_reaches():
    options = {"n": 6, "delta": 1e-9, "population": "uniform", "prover": "spread", "tail": True}
    found = pacgym.audit("distribution", verifier="certified", **options, **QUICK).soundness
    assert (found.verdict, found.tail.method) == ("held", "exact")
    assert -13 < found.tail.log10_low < found.tail.log10_high < -9

"""`--tail` in the commands."""

import csv
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, make, outcomes, strict_json, warned
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.rarity import by_tail
from pacgym.agents.search.target import Target
from pacgym.core.checks import Check
from pacgym.core.fixed_test import fixed_test, why_no_test
from pacgym.core.roles import FixedProver
from pacgym.core.testers import TolerantTester
from pacgym.lab import formatting
from pacgym.lab.measure.tails import honest_tail, lying_tail
from pacgym.lab.measure.tally import Tally
from pacgym.lab.reports import figures
from pacgym.lab.results import Tail
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory.annealing import annealed_tail
from pacgym.theory.exact_tail import OutOfReachError

FEW = {"trials": 50, "honest_trials": 50, "workers": 1, "tail": True}
SHORT = FEW | {"search_trials": 100}
COIN = {"n": 2, "population": "uniform", "delta": 1e-12}
LIE = np.array([0.65, 0.35])


def target_of(game="distribution", **options):
    setup = make(game, **options)
    return Target(setup, setup.populations[0])


def telling(claim):
    return FixedProver(Masses(np.array([claim])))


@pacgym.batched
def near(claim, counts):
    return np.abs(counts[:, 0] / counts.sum(axis=1) - claim[:, 0]) < 0.0501


@pacgym.scored(accept_below=0.0501)
def gap(claim, sample):
    return abs(np.mean(sample == 0) - claim[0])


@pytest.mark.parametrize(
    "verifier",
    [
        "paper",
        "certified",
        "unweighted-l2",
        "skip-small",
        "drop-empty",
        "largest-gap",
        "coarse",
        "nan-passes",
        "chi-square",
        "g-test",
    ],
)
def test_the_exact_tail_is_the_sum_over_every_sample_that_the_tester_passes(verifier, rng):
    cut = {"threshold": 0.0123} if verifier in ("paper", "coarse", "drop-empty") else {}
    options = {"n": 5, "population": "zipf", "epsilon": 0.3, "samples": 8}
    target = target_of(verifier=verifier, **options, **cut)
    claim, tester = np.array([1, 1, 1, 1, 4]) / 8, target.setup.tester
    counts, chances = outcomes(8 // tester.blocks, target.population.masses)
    passed = tester(claim[None], counts[:, None].repeat(tester.blocks, 1), rng)[0]
    known = stats.binom.sf(tester.blocks // 2, tester.blocks, min(1, chances[passed].sum()))
    tail = lying_tail(target, telling(claim), 0.02 if not known else 1, 0, rng)
    assert tail.method == "exact"
    assert (10**tail.log10_rate if tail.log10_rate is not None else 0) == pytest.approx(known, 0.1)


def test_a_statistic_whose_terms_cancel_at_the_threshold_stays_within_the_limits(rng):
    np.save("truth.npy", [0.45, 0.55])
    target = target_of(verifier="exact-claim", population="truth.npy", samples=33, threshold=0.0)
    claim, (counts, chances) = np.array([0.25, 0.75]), outcomes(33, target.population.masses)
    passed = target.setup.tester(claim[None], counts[:, None], rng)[0]
    tail = lying_tail(target, telling(claim), 1, 0, rng)
    # U is exactly 0 at the counts (11, 22), which have half of this chance.
    assert 10**tail.log10_low / 1.1 < chances[passed].sum() < 1.1 * 10**tail.log10_high


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("distribution", {"n": 30, "samples": 300}),
        ("portfolio", {"n": 6, "samples": 30}),
        ("intervals", {"d": 1, "epsilon": 0.4, "samples": 60}),
    ],
)
def test_the_tail_of_completeness_agrees_with_plain_trials(game, options, rng):
    target = target_of(game, verifier="exact-claim", **options)
    results = target.fresh(target.setup.game.honest, 5000, rng)
    failed = sum(each.failed.sum() for each in results)
    assert failed > 200
    tail = honest_tail(target, 1, rng)
    assert 10**tail.log10_rate == pytest.approx(failed / 5000, rel=0.1 + 4 / math.sqrt(failed))


def test_the_tail_decides_at_a_delta_that_no_count_reaches(capsys):
    options = {"verifier": "exact-claim", "claim": LIE, **COIN, **FEW}
    held = pacgym.audit("distribution", **options)
    assert held.verdict == "held"
    assert held.soundness.tail.log10_high < -12 > held.completeness.tail.log10_high

    # With two cells, U ≤ 0.0123 when the first count is within a range around the claim.
    broken = pacgym.audit("distribution", **options, samples=2000, threshold=0.0123, out="out")
    k, w = np.arange(2001), (1 / (LIE + 0.5)).sum()
    u = w * ((k / 2000 - 0.65) ** 2 - k * (2000 - k) / 2000**2 / 1999)
    known = math.log10(stats.binom.pmf(k, 2000, 0.5)[u <= 0.0123].sum())
    assert -11 < known < -8
    assert (broken.soundness.verdict, broken.soundness.count) == ("violated", 0)
    assert broken.soundness.tail.log10_rate == pytest.approx(known, abs=0.05)

    assert broken.replay.endswith(" --tail")
    flags = ["--trials=50", "--honest-trials=50"]
    status, out, _ = command(capsys, *broken.replay.split()[1:], *flags, "--json")
    assert status == 1
    assert strict_json(out)["soundness"]["tail"]["log10_rate"] == pytest.approx(known, abs=0.05)
    status, _, err = command(capsys, "replay", "out", *flags)
    assert (status, "--tail" in err) == (3, True)


@pytest.mark.parametrize(("tester", "calls"), [(near, 100_000), (gap, 15_000)])
def test_a_users_tester_gets_an_estimate_and_a_lower_limit_within_its_cap(tester, calls):
    known = math.log10(stats.binom.sf(599, 1000, 0.5))
    options = {"verifier": tester, "claim": LIE, "samples": 1000, "max_calls": calls}
    report = pacgym.audit("distribution", **options, **COIN, **FEW)
    tail = report.soundness.tail
    assert (tail.method, tail.log10_high, report.soundness.verdict) == (
        "annealed",
        None,
        "violated",
    )
    assert -12 < tail.log10_low < tail.log10_rate == pytest.approx(known, abs=1)
    assert report.calls <= calls


@pytest.mark.parametrize("claim", [LIE, [0.5, 0.5]])
def test_a_users_tester_is_never_held_by_its_tail(claim):
    options = {"verifier": near, "claim": claim, "samples": 10**4, "max_calls": 10_000}
    report = pacgym.audit("distribution", **options, **COIN, **FEW)
    assert report.soundness.verdict == "inconclusive"
    assert "cannot be held without an exact tail" in report.soundness.reason


class WithinAGap(parts.IdentityTester):
    def __call__(self, claim, counts, rng):
        return abs(counts[:, 0, 1] / self.samples - claim[:, 1]) <= 0.0505, None


class WithinAGapAsASum(WithinAGap):
    def cell_sum(self, claim):
        return parts.CellSum(lambda cells, counts: abs(counts / self.samples - claim[cells]), 0.101)


class CoinByTester(parts.Verifier):
    def receive(self, message):
        claim = np.stack([1 - message.heads, message.heads], axis=1)
        passed, margin = self.tester(claim, self.sample.counts(blocks=self.tester.blocks), self.rng)
        return parts.Outcome(message.heads, message.in_bounds(self.settings), passed, margin)


@pytest.mark.parametrize(
    ("tester", "method", "within"), [(WithinAGapAsASum, "exact", 0.05), (WithinAGap, "annealed", 1)]
)
def test_a_users_game_with_an_identity_test_gets_the_binomial_tail(tester, method, within):
    def guarantee(settings):
        test = parts.IdentityTest(2, settings.epsilon, 0.01, settings.delta)
        return parts.Guarantee(1000, 10**6, lambda m: None, lambda m, own: None, test)

    spec = parts.VerifierSpec("gap", "", CoinByTester, guarantee, tester)
    game = replace(parts.find(f"{ROOT}/examples/new_game.py:GAME"), verifiers=(spec,))
    says = parts.FixedProver(game.message(np.array([0.65])))
    tail = pacgym.audit(
        game, population="coin", prover=says, delta=1e-12, max_calls=30_000, **SHORT
    ).soundness.tail
    known = math.log10(stats.binom.pmf(np.arange(600, 701), 1000, 0.5).sum())
    assert (tail.method, tail.verdict) == (method, "violated")
    assert tail.log10_rate == pytest.approx(known, abs=within)


def test_the_claims_rows_are_annealed_with_the_sample(rng):
    @pacgym.batched
    def same(sample, claimed):
        return sample.sum(axis=1) <= claimed.sum(axis=1)

    target = target_of(verifier=same, samples=60, **COIN)
    test = fixed_test(target.setup, target.population, telling([0.95, 0.05]))
    k = np.arange(61)
    known = math.log(stats.binom.pmf(k, 60, 0.05) @ stats.binom.cdf(k, 60, 0.5))
    assert known < -18
    assert annealed_tail(test.anneal(target.setup.budget, 8000, rng)).estimate == pytest.approx(
        known, abs=1.5
    )


@pytest.mark.parametrize(
    ("game", "options", "why"),
    [
        ("realizable", {"prover": "barely"}, "no identity test"),
        ("distribution", {"n": 4, "attempts": 2, "prover": "spread"}, "threat model"),
    ],
)
def test_where_no_method_applies_it_says_so_and_counts(game, options, why):
    report = pacgym.audit(game, **options, **SHORT)
    assert report.soundness.tail.method is None
    assert report.soundness.trials == 50
    assert warned(report, why)


def test_nothing_but_one_test_of_one_claim_gets_a_method(rng):
    target = target_of(**COIN)
    setup, first = target.setup, target.setup.spec.verifier

    class Peeks(first):
        def receive(self, message):
            outcome = super().receive(message)
            lucky = self.sample.counts(blocks=self.tester.blocks)[:, 0, 0] == 7
            return replace(outcome, passed=outcome.passed | lucky)

    class Lenient(TolerantTester):
        def passes(self, statistic):
            return statistic <= 2 * self.threshold

    peeking = Target(replace(setup, spec=replace(setup.spec, verifier=Peeks)), target.population)
    assert "more than one" in lying_tail(peeking, telling(LIE), 1, 0, rng).note
    assert "draws at random" in honest_tail(target, 1, rng).note
    assert "check" in why_no_test(replace(setup, spec=replace(setup.spec, tester=Check)))
    assert Lenient(setup.tester.test, 100).cell_sum(LIE) is None


def test_a_subclass_that_draws_otherwise_has_a_tail_only_if_it_declares_its_masses(rng):
    class Bent(pacgym.Categorical):
        def sample(self, size, trials, rng):
            return pacgym.Categorical("bent", [0.55, 0.45]).sample(size, trials, rng)

    class Declared(Bent):
        def cell_masses(self, partition):
            return np.array([0.55, 0.45])

    setup = make("distribution", verifier="largest-gap", samples=1001, **COIN)
    bent, declared = (
        lying_tail(Target(setup, kind("fair", [0.5, 0.5])), telling(LIE), 1, 0, rng)
        for kind in (Bent, Declared)
    )
    assert (bent.method, bent.note) == (None, "Bent declares no cell_masses")
    known = stats.binom.pmf(np.arange(601, 701), 1001, 0.55).sum()
    assert 10**declared.log10_rate == pytest.approx(known, rel=0.1)


@pytest.mark.parametrize(
    "look",
    [np.asarray, np.sum, bool, lambda c: c == 0, lambda c: np.ones(2) * c, lambda c: c.max()],
)
def test_a_verifier_that_also_reads_its_counts_gets_no_tail(look, rng):
    setup = make("distribution", **COIN)

    class Looks(setup.spec.verifier):
        def receive(self, message):
            look(self.sample.counts(blocks=self.tester.blocks))
            return super().receive(message)

    setup = replace(setup, spec=replace(setup.spec, verifier=Looks))
    tail = lying_tail(Target(setup, setup.populations[0]), telling(LIE), 1, 0, rng)
    assert (tail.method, "more than one" in tail.note) == (None, True)


@pytest.mark.parametrize(
    ("regroup", "kept"),
    [
        (lambda c: parts.merged(c, [0, 0, 1, 1]), True),
        (lambda c: np.add.reduceat(c, [0, 2], axis=2), True),
        (lambda c: c[..., ::2] + c[..., 1::2], True),
        (lambda c: (pairs := c.reshape(*c.shape[:2], 2, 2))[..., 0] + pairs[..., 1], True),
        (lambda c: np.add.reduceat(np.pad(c, [(0, 0), (0, 0), (0, 1)]), [0, 2], axis=2), True),
        (lambda c: c[..., :2], False),
        (lambda c: c[..., ::2] + c[..., ::2], False),
        (lambda c: np.add.reduceat(c[:, [0] * c.shape[1]], [0, 2], axis=2), False),
    ],
)
def test_a_verifier_that_merges_cells_has_a_tail_if_it_keeps_each_once(regroup, kept):
    setup = make("distribution", n=4, population=pacgym.Categorical("", [0.1, 0.2, 0.3, 0.4]))

    class Merges(setup.spec.verifier):
        def receive(self, message):
            counts = regroup(self.sample.counts(blocks=self.tester.blocks))
            passed, _ = self.tester(message.masses.reshape(-1, 2, 2).sum(axis=2), counts, self.rng)
            return parts.Outcome(message.masses, np.ones(1, bool), passed)

    setup = replace(setup, spec=replace(setup.spec, verifier=Merges))
    trial = partial(fixed_test, setup, setup.populations[0], telling([0.25] * 4))
    assert setup.tester.blocks > 1
    if kept:
        assert trial().truth == pytest.approx([0.3, 0.7])
    else:
        with pytest.raises(OutOfReachError, match="more than one"):
            trial()


def test_lies_that_never_win_are_ranked_by_their_tail(rng):
    target = target_of(**COIN)
    field = [Candidate(str(q), target, telling([q, 1 - q])) for q in (0.55, 0.8, 0.61, 0.7)]
    assert [each.attack for each in by_tail(field, rng)] == ["0.61", "0.7", "0.8", "0.55"]


def test_a_tail_that_the_count_contradicts_is_not_held():
    setup, tail = target_of(**COIN).setup, Tail(method="exact", verdict="held", log10_high=-9)
    setup = setup.changed(delta=0.05)
    found = [
        Tally(100, trials=100, failed=won, tail=tail).completeness(setup) for won in (0, 5, 90)
    ]
    assert [each.verdict for each in found] == ["held", "inconclusive", "violated"]


def test_a_frontier_finds_where_the_tails_cross_delta():
    options = {"verifier": "exact-claim", "threshold": 0.008, "prover": "spread"}
    found = pacgym.frontier("distribution", **options, **COIN, **SHORT, out="out")
    points = {point.samples: point for point in found.points}

    def honest_failure(m):
        k = np.arange(m + 1)
        u = 2 * ((k / m - 0.5) ** 2 - k * (m - k) / m**2 / (m - 1))
        return stats.binom.pmf(k, m, 0.5)[u > 0.008].sum()

    def win(m):
        k = np.arange(m + 1)
        u = (1 / 1.1 + 1 / 0.9) * ((k / m - 0.6) ** 2 - k * (m - k) / m**2 / (m - 1))
        return stats.binom.pmf(k, m, 0.5)[u <= 0.008].sum()

    assert honest_failure(found.high) < 1e-12
    assert win(found.low) > 1e-12 > win(found.high)
    assert found.high < 1.15 * found.low
    assert points[found.low].soundness.count == 0
    assert found.floor is found.learn_alone is None
    with pytest.raises(pacgym.InputError, match="--tail"):
        pacgym.frontier("distribution", **COIN)


def test_a_sweep_exports_its_tails_and_draws_them_beside_the_proven_bound():
    Path("study.toml").write_text(
        'game = "distribution"\nn = 2\npopulation = "uniform"\nverifier = "exact-claim"\n'
        'delta = 1e-12\nprover = "spread"\ntail = true\nsamples = [2000, 900000]\n'
        "trials = 50\nhonest_trials = 50\nsearch_trials = 100"
    )
    cells = [cell.result for cell in pacgym.sweep("study.toml", workers=1, out="out").cells]
    rates = [cell["soundness"]["tail"]["log10_rate"] for cell in cells]
    with open("out/results.csv", encoding="utf-8-sig") as file:
        assert [float(row["soundness_tail_log10_rate"]) for row in csv.DictReader(file)] == rates
    assert rates[1] < -400
    whole = figures.errors(cells, joined=True).axes[-1]
    lines = {line.get_label().strip(): list(line.get_ydata()) for line in whole.lines}
    bounds = [math.log10(cell["soundness"]["proven_bound"]) for cell in cells]
    assert (lines["attack wins"], lines["proven bound, soundness"]) == (
        rates,
        pytest.approx(bounds),
    )
    assert whole.get_ylim()[0] < rates[1]
    assert formatting.chance(rates[1]) in Path(pacgym.report("out").page).read_text()


def test_a_chance_is_written_out_however_small():
    shown = [formatting.chance(x) for x in (None, -2.0, -349.2, -400.00001)]
    assert shown == ["0", "0.01", "6.31e-350", "1e-400"]

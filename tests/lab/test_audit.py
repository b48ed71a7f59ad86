import tracemalloc
from pathlib import Path

import helpers
import numpy as np
import pytest
import two_rounds
from helpers import LEVEL, LYING, QUICK, assert_rate, make, run, warned
from scipy import stats

import pacgym
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.search.target import Target
from pacgym.lab.measure.tally import Tally

SMALL = {"n": 10, "population": "uniform", "samples": 200}
FLAWED = [
    (g.name, v.name)
    for g in LYING.values()
    for v in g.verifiers
    if v.flawed and not v.tester.by_rule
]
# A leak breaks nothing at the proven budget; tests/test_statistical_query.py cuts it.
FLAWED.remove(("statistical-query", "leaky"))


def always(answer):
    return pacgym.batched(lambda counts, **_: np.full(len(counts), answer))


@pytest.mark.parametrize(("game", "size"), [("distribution", {"n": 20}), ("intervals", {"d": 1})])
class TestBothGames:
    def test_the_paper_verifier_holds_at_its_budget(self, game, size):
        one = {"population": "near-fair"} if game == "intervals" else {}
        report = pacgym.audit(game, **size, **one, **QUICK)
        assert report.verdict == "held"
        assert report.soundness.excess_loss > 0.1
        assert 0 < report.soundness.nearest < 1
        assert not Path("runs").exists()

    def test_a_verifier_that_rejects_all_is_not_complete(self, game, size):
        report = pacgym.audit(
            game, **size, **QUICK, verifier=always(False), samples=10, prover="random"
        )
        assert (report.soundness.verdict, report.completeness.verdict) == ("held", "violated")
        assert warned(report, "honest prover is rejected")

    def test_every_well_formed_script_does_harm(self, game, size, rng):
        population = {"distribution": "zipf", "intervals": "noisy-union"}[game]
        setup = make(game, **size, population=population, samples=2, threshold=1e9)

        for attack in map(scripted, setup.game.scripts):
            candidates = list(attack.run([Target(setup, setup.populations[0])], 0, rng))
            wins = [run(setup, candidate.prover, 10, rng).won.any() for candidate in candidates]
            # `crowd` needs a run that the best hypothesis leaves out, and here there is none.
            assert any(wins) == (attack.name not in ("malformed", "crowd")), attack.name


@pytest.mark.parametrize(("game", "verifier"), FLAWED)
@pytest.mark.draws
def test_every_flawed_verifier_is_broken_though_it_accepts_the_honest(game, verifier):
    options = {"search_trials": 10_000} | (
        helpers.SMALL.get(game, {}) if game != "distribution" else {}
    )
    if verifier == "public-seed":
        options = {"search_trials": 100_000, "population": "uniform"}
    report = pacgym.audit(game, verifier=verifier, **QUICK | options)
    assert report.soundness.verdict == "violated"
    assert report.completeness.rate < 0.06


def test_many_attacks_do_not_raise_the_share_of_false_violations():
    coin = pacgym.batched(lambda counts, rng, **_: rng.random(len(counts)) < 0.05)
    options = SMALL | {
        "n": 4,
        "verifier": coin,
        "trials": 100,
        "honest_trials": 1,
        "search_trials": 100,
    }
    reports = [
        pacgym.audit("distribution", **options, prover=["random", "spread"], seed=seed).soundness
        for seed in range(120)
    ]
    violated = sum(report.verdict == "violated" for report in reports)
    assert stats.binomtest(violated, 120, 0.005, alternative="greater").pvalue > LEVEL
    assert stats.binomtest(sum(report.count for report in reports), 12_000, 0.05).pvalue > LEVEL


def test_calibration_lets_the_honest_prover_just_pass():
    report = pacgym.audit(
        "distribution", **SMALL, calibrate=True, prover="spread", search_trials=2000
    )
    assert report.completeness.rate == pytest.approx(0.04, abs=0.009)
    assert report.calibrated
    assert report.soundness.proven_bound is report.completeness.proven_bound is None


def test_a_seed_fixes_the_result():
    options = SMALL | QUICK | {"samples": 3000, "trials": 100}
    first, again, other = (pacgym.audit("distribution", **options, seed=s) for s in (1, 1, 2))
    assert (first.attacks, first.completeness) == (again.attacks, again.completeness)
    assert (first.soundness.count, first.soundness.lie) == (
        again.soundness.count,
        again.soundness.lie,
    )
    assert first.attacks != other.attacks


def test_the_number_of_workers_changes_no_count():
    options = {"population": "zipf", "samples": 2000, "prover": "spread", "search_trials": 2000}
    one, three = (pacgym.audit("distribution", **options, workers=w) for w in (1, 3))
    assert (one.soundness.count, one.completeness) == (three.soundness.count, three.completeness)
    assert one.soundness.count > 0


def test_memory_does_not_grow_with_the_trials(rng):
    setup, peaks = make("distribution", population="zipf", samples=2000), []
    target = Target(setup, setup.populations[0])
    for trials in (10, 10_000, 100_000):
        tracemalloc.start()
        Tally(trials).count(pacgym.parts.Candidate("honest", target, setup.game.honest), rng)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_an_audit_plays_several_rounds():
    report = pacgym.audit(two_rounds.GAME, trials=500, honest_trials=1, search_trials=4000)
    rates = {attack.name: attack for attack in report.attacks}
    assert report.soundness.attack in ("follow", "react")
    assert_rate(np.arange(500) < report.soundness.count, 1 / 2)
    assert_rate(np.arange(rates["random"].trials) < rates["random"].count, 1 / 8)


def test_the_assertion_fails_with_the_lie_and_passes_a_sound_verifier():
    with pytest.raises(AssertionError, match=r"(?s)soundness violated.*The claim.*pacgym replay"):
        pacgym.assert_holds("distribution", **SMALL, **QUICK, verifier=always(True))
    with pytest.raises(AssertionError, match="inconclusive"):
        pacgym.assert_holds("distribution", n=10, **QUICK | {"trials": 5})
    assert pacgym.assert_holds("distribution", n=10, **QUICK).verdict == "held"


def test_a_search_in_processes_ends_as_it_does_in_one(monkeypatch):
    monkeypatch.setattr("pacgym.agents.search.oracle._WORTH_PROCESSES", 0)
    options = SMALL | QUICK | {"samples": 300, "search_trials": 1000}
    one, two = (pacgym.audit("distribution", **options, workers=n) for n in (1, 2))
    assert one.attacks == two.attacks
    assert one.soundness.count == two.soundness.count > 0

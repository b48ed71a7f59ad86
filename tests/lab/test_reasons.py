"""`held` means that the verifier was really tried. Otherwise the result says why it was not."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, ROOT, command, make, strict_json
from scipy import stats

import pacgym
from pacgym import Categorical, parts
from pacgym.lab.measure.experiments import ignores_its_sample

UNIFORM = {"n": 10, "population": "uniform", "samples": 5000, **QUICK}


def yes(counts):
    return True


def looks(claim, counts):
    return np.abs(claim - counts / counts.sum()).sum() / 2 < 0.05


def guesses(claim):
    return np.abs(claim - 1 / len(claim)).sum() / 2 < 0.05


def assert_inconclusive(report, words):
    assert (report.soundness.verdict, report.verdict) == ("inconclusive", "inconclusive")
    assert words in report.soundness.reason


def test_a_sound_check_is_held_and_a_broken_one_violated_with_no_reason():
    found = [pacgym.audit("distribution", **UNIFORM, verifier=f).soundness for f in (looks, yes)]
    assert [(each.verdict, each.reason) for each in found] == [("held", None), ("violated", None)]


def test_nothing_is_held_where_no_win_is_possible(coin):
    options = {"n": 10, "population": "uniform", "verifier": yes, "samples": 100, **QUICK}
    assert_inconclusive(pacgym.audit("portfolio", **options), "No win is possible")
    # With no lie space, a game does not say how much harm is possible, which is ½ here.
    bare = replace(coin.GAME, lies=None, scripts=())
    found = pacgym.audit(bare, population="coin", epsilon=0.6, samples=500, **QUICK)
    assert_inconclusive(found, "harmless")


@pytest.mark.parametrize("verifier", [yes, "paper"])
@pytest.mark.parametrize(
    "lie",
    [{"prover": "honest"}, {"prover": "malformed"}, {"claim": [1] * 10, "search_trials": None}],
)
def test_a_harmless_or_malformed_prover_shows_nothing(verifier, lie):
    options = UNIFORM | {"samples": 10**6, "verifier": verifier, "out": "out"}
    assert_inconclusive(pacgym.audit("distribution", **options | lie), "malformed or harmless")
    again = pacgym.replay("out", verifier=verifier, trials=500, honest_trials=500)
    assert_inconclusive(again, "malformed or harmless")


def test_a_prover_that_seldom_lies_does_not_clear_a_verifier_that_accepts_all():
    def seldom(population, prompt, rng):
        return np.eye(10)[0] if rng.random() < 0.01 else population.masses

    found = pacgym.audit("distribution", **UNIFORM, verifier=yes, prover=seldom)
    assert_inconclusive(found, "harmless")


def test_one_harmful_lie_that_is_caught_is_held_even_beside_a_harmless_one():
    options = UNIFORM | {"verifier": looks, "out": "out"}
    found = pacgym.audit("distribution", **options, prover=["honest", lambda *_: np.eye(10)[0]])
    assert (found.verdict, found.soundness.excess_loss) == ("held", pytest.approx(0.9))


def test_a_check_that_has_the_population_built_in_is_not_held():
    found = pacgym.audit("distribution", **UNIFORM, verifier=guesses)
    assert_inconclusive(found, "do not depend on its sample")
    few = {"samples": 8, "trials": 120, "honest_trials": 120, "search_trials": 1000}
    found = pacgym.frontier("distribution", **UNIFORM | few, verifier=guesses, prover="spread")
    assert found.high is None
    assert {point.soundness.verdict for point in found.points} == {"inconclusive"}


def test_a_coin_of_its_own_does_not_hide_that_a_verifier_ignores_its_sample():
    coins = np.random.default_rng(0)

    class Guesses(parts.DistributionVerifier):
        def receive(self, message):
            formed, claim = self.check(message.masses)
            near = np.abs(claim - 0.1).sum(axis=1) / 2 < 0.05
            return parts.Outcome(claim, formed, near & (coins.random(self.sample.trials) > 0.02))

    setup = make("distribution", n=10, population="uniform", samples=100, verifier=Guesses)
    assert all(ignores_its_sample(setup, setup.populations[0], coins) for _ in range(10))


def test_a_check_of_a_table_that_never_reads_the_real_rows_is_not_held():
    Path("t.csv").write_text("size\n" + "1\n2\n3\n4\n" * 50)

    def accept(claimed):
        return sum(abs((claimed["size"] == k).mean() - 0.25) for k in (1, 2, 3, 4)) / 2 < 0.05

    options = {"population": "t.csv", "columns": ["size"], "samples": 5000, "max_calls": 1500}
    found = pacgym.audit("dataset", **options, verifier=accept, values="known")
    assert "do not depend on its sample" in found.soundness.reason


@pytest.mark.parametrize("reads_labels", [False, True])
def test_a_check_of_a_model_that_never_reads_the_labels_is_not_held(reads_labels):
    Path("t.csv").write_text("x,y,p\n" + "0.1,0,0.1\n0.9,1,0.9\n" * 10)

    def accept(y_true, y_score, rows):
        return np.mean((y_score >= 0.5) != (y_true if reads_labels else rows["x"] > 0.5)) < 0.05

    options = {"population": "t.csv", "y": "y", "predictions": "p", "samples": 400}
    found = pacgym.audit("model", **options, verifier=accept, prover="flip", max_calls=800)
    if reads_labels:
        assert found.soundness.verdict == "held"
    else:
        assert_inconclusive(found, "do not depend on its sample")


def test_nothing_is_held_beside_a_largest_harm_that_is_over_epsilon():
    def lax(claim, counts):
        return np.abs(claim - counts / counts.sum()).sum() / 2 < 0.3

    options = UNIFORM | {"verifier": lax, "claim": np.eye(10)[0]}
    found = pacgym.audit("distribution", **options, largest_harm=True)
    assert (found.soundness.count, found.largest_harm.excess_loss > 0.2) == (0, True)
    assert_inconclusive(found, "may win more than δ")


@pytest.mark.parametrize("effort", [{"search_trials": 100}, {"max_calls": 600}])
def test_a_search_too_short_for_every_script_is_not_held_and_says_what_is_enough(effort):
    options = {"n": 10, "samples": 50_000, "verifier": looks}
    counts = {} if "max_calls" in effort else {"trials": 200, "honest_trials": 200}
    found = pacgym.audit("distribution", **options, **effort, **counts).soundness
    assert (found.verdict, found.high < 0.05) == ("inconclusive", True)
    enough = int(found.reason.partition("takes ")[2].split()[0].replace(",", ""))
    again = pacgym.audit(
        "distribution", **options, trials=200, honest_trials=1, search_trials=enough
    )
    assert again.soundness.verdict == "held"


def test_a_built_in_verifier_needs_a_search_too():
    found = pacgym.audit("distribution", n=10, **QUICK | {"search_trials": 10})
    assert_inconclusive(found, "every script")


def test_too_few_trials_are_a_reason_for_either_error():
    found = pacgym.audit("distribution", n=10, delta=1e-4, **QUICK)
    # The least n with (1 - δ)^n ≤ 0.005.
    assert_inconclusive(found, "at least 52,981")
    assert found.soundness.trials_needed == 52_981
    assert "--honest-trials" in found.completeness.reason


@dataclass(frozen=True, eq=False)
class Bet(parts.Message):
    heads: np.ndarray = parts.bounded(0, 1)


def showing(what, margin):
    """A game that shows the prover something, and accepts a claim so near its sample's mean."""

    class Shows(parts.Verifier):
        def start(self, sample, rng):
            super().start(sample, rng)
            self.mean = sample.counts()[:, 0, 1] / self.settings.samples
            shown = {"sample": self.mean, "coins": rng.random(sample.trials)}
            data = {"hint": shown.get(what, np.zeros(sample.trials))}
            return parts.Prompt(self.settings, sample.trials, data=data)

        def receive(self, message):
            passed = np.abs(message.heads - self.mean) <= margin
            return parts.Outcome(message.heads, message.in_bounds(self.settings), passed)

    return parts.Game(
        name="shows",
        message=Bet,
        families=(parts.Family("fair", "", lambda name, *_: Categorical(name, [0.5, 0.5])),),
        verifiers=(parts.VerifierSpec("paper", "", Shows),),
        honest=parts.FunctionProver(lambda population, *_: population.masses[1:]),
        referee=lambda settings, population, heads: np.abs(heads - population.masses[1]),
    )


def towards_the_hint(population, prompt, rng):
    return np.where(prompt.data["hint"] > 0.5, 0.6001, 0.3999)


@pytest.mark.parametrize("what", ["sample", "coins"])
def test_what_is_revealed_must_meet_a_lie_that_reacts_to_it(what):
    game, options = showing(what, 0.05), {"samples": 5000, **QUICK}
    assert pacgym.audit(game, **options).verdict == "held"
    assert_inconclusive(pacgym.audit(game, **options, prover="least-change"), "reveals hint")
    assert_inconclusive(pacgym.audit(game, **options, prover=lambda *_: 0.61), "reveals hint")
    assert pacgym.audit(game, **options, prover=towards_the_hint).verdict == "held"
    script = parts.Script("lean", "", lambda *_: [parts.FunctionProver(towards_the_hint)])
    assert (
        pacgym.audit(replace(game, scripts=(script,)), **options, prover="lean").verdict == "held"
    )


def test_a_leak_is_held_only_where_a_script_listens_to_it():
    options = {"n": 8, "verifier": "leaky", **QUICK, "honest_trials": 1, "search_trials": 300}
    deaf, listening = (
        pacgym.audit("statistical-query", **options, prover=name).soundness
        for name in ("pretend", "listen")
    )
    assert ("reveals statistics" in deaf.reason, listening.verdict) == (True, "held")


@pytest.mark.parametrize(("label", "words"), [(0, "reveals points"), (7, "malformed")])
def test_a_lie_that_is_caught_in_an_early_round_is_told_from_a_malformed_one(label, words):
    game, prover = f"{ROOT}/examples/checked_labels.py:GAME", lambda *_: np.full(100, label)
    found = pacgym.audit(game, population="step", prover=prover, **QUICK)
    assert_inconclusive(found, words)


def test_a_prompt_that_is_always_the_same_reveals_nothing():
    assert pacgym.audit(showing("nothing", 0.05), samples=5000, **QUICK).verdict == "held"


def test_a_verifier_that_only_an_adaptive_lie_breaks_is_never_held():
    # A fixed lie needs 218 heads or more of 400, and one that sees the mean may take either tail.
    game, options = showing("sample", 0.056), {"samples": 400, **QUICK, "trials": 6000}
    assert stats.binom.sf(217, 400, 0.5) < 0.041 < 0.075 < 2 * stats.binom.sf(217, 400, 0.5)
    for prover in (None, towards_the_hint):
        found = pacgym.audit(game, **options, population="fair", prover=prover)
        assert found.soundness.verdict == "violated"


def test_the_status_the_terminal_the_report_and_the_assertion_give_one_reason(capsys):
    flags = ["audit", "distribution", "--n=4", "--prover=honest", "--trials=500"]
    flags += ["--honest-trials=500", "--search-trials=500"]
    status, out, _ = command(capsys, *flags, "--json", "--out=out")
    reason = strict_json(out)["soundness"]["reason"]
    assert (status, reason in " ".join(command(capsys, *flags)[1].split())) == (3, True)
    assert reason in Path(pacgym.report("out").page).read_text()
    with pytest.raises(AssertionError, match=reason):
        pacgym.assert_holds("distribution", n=4, prover="honest", **QUICK)

    stored = json.loads(Path("out/result.json").read_text())
    del stored["soundness"]["reason"], stored["completeness"]["reason"]
    Path("out/result.json").write_text(json.dumps(stored))
    assert "Soundness inconclusive" in Path(pacgym.report("out").page).read_text()

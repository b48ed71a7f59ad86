"""The game `model`, against pandas and the binomial law."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, assert_rate, command, make, outcomes, run
from scipy import stats

import pacgym
from pacgym import InputError, limits
from pacgym.lab.storage import store
from pacgym.protocols.model.checks import failure
from pacgym.protocols.model.protocol import excess_loss

COLUMNS = {"y": "label", "predictions": "score"}


@pytest.fixture
def table(rng):
    score = rng.random(400)
    label, team = 1 * (rng.random(400) < score), rng.choice(["a", "b", "c"], 400, p=[0.1, 0.4, 0.5])
    return pd.DataFrame({"id": range(400), "team": team, "label": label, "score": score})


def by_pandas(metric, rows, score):
    if metric == "error":
        return ((score >= 0.5) != rows["y_true"]).mean()
    if metric == "parity":
        return np.ptp((score >= 0.5).groupby(rows["team"]).mean())
    score = np.rint(100 * score) / 100
    return (rows["y_true"].groupby(score).transform("mean") - score).abs().mean()


@pytest.mark.parametrize("metric", ["error", "calibration", "parity"])
def test_the_witness_as_csv_does_the_harm_that_pandas_finds(table, metric):
    options = COLUMNS | QUICK | {"metric": metric, "group": "team", "prover": ["flip", "group"]}
    report = pacgym.audit("model", population=table, samples=30, out="out", **options)
    rows = pd.read_csv("out/witness.csv")
    assert (rows["y_true"] == table["label"]).all()
    assert (rows["honest_score"] == table["score"]).all()
    level = by_pandas(metric, rows, rows["honest_score"])
    setup = make("model", population=table, **COLUMNS, metric=metric, group="team")
    scores = rows["y_score"].to_numpy()
    ours = excess_loss(setup.settings, setup.populations[0], scores[None])[0]
    assert report.soundness.count > 0
    assert 0.1 < ours == pytest.approx(by_pandas(metric, rows, rows["y_score"]) - level)


def test_the_best_lie_against_an_accuracy_gate_is_the_binomial_optimum(table):
    wrong = int(((table["score"] >= 0.5) != table["label"]).sum())
    best = stats.binom.cdf(int(60 * (wrong / 400 + 0.05) + 1e-9), 60, (wrong + 41) / 400)
    options = COLUMNS | QUICK | {"samples": 60, "trials": 20_000}
    found = pacgym.audit("model", population=table, **options).soundness
    assert_rate(np.arange(found.trials) < found.count, best)


def test_a_check_gets_rows_that_belong_together_and_the_level(table, rng):
    seen = []

    def check(y_true, y_score, rows, level):
        seen.append((y_true, y_score, rows, level))
        return True

    setup = make("model", population=table, **COLUMNS, samples=300, verifier=check)
    run(setup, setup.game.honest, 2, rng)
    y_true, y_score, rows, level = seen[-1]
    drawn = table.iloc[rows["id"]]
    assert ([*rows], len(rows)) == (["id", "team"], 300)
    assert (y_true == drawn["label"]).all()
    assert (y_score == drawn["score"]).all()
    assert level == pytest.approx(((table["score"] >= 0.5) != table["label"]).mean())


def test_scores_just_below_a_half_predict_0(rng):
    label = rng.integers(2, size=1000)
    score = 0.5 + (np.where(np.arange(1000) < 99, 1 - label, label) - 0.5) * 1e-9
    levels = set()

    def gate(y_true, y_score, level):
        levels.add(level)
        return ((y_score >= 0.5) != y_true).mean() < 0.23

    options = COLUMNS | QUICK | {"verifier": gate, "samples": 1000, "search_trials": 300}
    table = pd.DataFrame({"label": label, "score": score})
    found = pacgym.audit("model", population=table, prover="flip", **options).soundness
    assert levels == {0.099}
    assert_rate(np.arange(found.trials) < found.count, stats.binom.cdf(229, 1000, 0.2))


def auc_loss(y_true, y_score):
    ones, ranks = y_true.sum(), stats.rankdata(y_score)
    return 1 - (ranks[y_true == 1].mean() - (ones + 1) / 2) / (len(y_true) - ones)


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_tiny_scores_keep_their_ranking_and_a_lie_is_found_on_their_scale(scale, rng):
    chance = np.exp(rng.normal(-4, 0.9, 2000)).clip(0, 1)
    label, score = 1 * (rng.random(2000) < chance), scale * chance
    u = stats.mannwhitneyu(score[label == 0], score[label == 1]).statistic
    level, levels = u / label.sum() / (1 - label).sum(), []

    def gate(y_true, y_score, level):
        levels.append(level)
        return bool(y_score.max() <= 2 * score.max() and auc_loss(y_true, y_score) < level + 0.09)

    options = COLUMNS | {"metric": auc_loss, "verifier": gate, "samples": 2000, "prover": "odds"}
    table = pd.DataFrame({"label": label, "score": score})
    counts = {"trials": 200, "honest_trials": 200, "search_trials": 200}
    found = pacgym.audit("model", population=table, out="out", **options, **counts)
    assert levels[0] == pytest.approx(level)
    assert found.completeness.rate < 0.1
    assert found.soundness.rate > 0.25
    assert auc_loss(label, pd.read_csv("out/witness.csv")["y_score"]) > level + 0.1


def test_perfect_scores_hide_errors_from_a_gate_on_the_brier_score(rng):
    """Wrong by the least in a share s of the rows, and perfect in the rest, scores s/4."""
    table = pd.DataFrame({"label": [0, 1] * 100, "score": [0.25, 0.75] * 100})

    def gate(y_true, y_score):
        return bool(np.mean((y_true - y_score) ** 2) <= 0.25**2)

    options = COLUMNS | QUICK | {"verifier": gate, "samples": 500, "search_trials": 300}
    assert pacgym.audit("model", population=table, prover="flip", **options).soundness.rate > 0.99


@pytest.mark.parametrize("kind", ["claim", "prover"])
def test_a_model_of_the_users_is_in_the_order_of_the_file(kind, table):
    label = table["label"].to_numpy()
    bad = np.where(np.arange(400) < 200, np.where(label, 0.4999, 0.5), label)
    table.to_csv("t.csv", index=False)
    given = {kind: bad if kind == "claim" else lambda population, prompt, rng: bad}
    options = COLUMNS | QUICK | {"samples": 20, "threshold": 1, "out": "out", "search_trials": None}
    found = pacgym.audit("model", population="t.csv", **given, **options).soundness
    level = ((table["score"] >= 0.5) != label).mean()
    assert found.excess_loss == pytest.approx(0.5 - level)
    assert pd.read_csv("out/witness.csv")["y_score"].tolist() == bad.tolist()


@pytest.mark.parametrize(
    ("most", "lines", "weights"),
    [
        (7, [0, 0, 2, 3, 3, 3, 4], [1] * 7),
        (4, [0, 2, 3, 4], [2, 1, 3, 1]),
        (3, [0, 2, 4], [5, 1, 1]),
    ],
)
def test_rows_share_a_score_only_where_there_are_too_many(most, lines, weights, monkeypatch):
    table = pd.DataFrame({"label": [1, 0, 0, 1, 1], "score": [0.9, 0.1, 0.2, 0.9, 0.9]})
    table = table.assign(town=[*"abcad"], count=[2, 0, 1, 3, 1])
    monkeypatch.setattr(limits, "CELLS", most)
    options = COLUMNS | {"weight": "count", "verifier": lambda rows: True, "samples": 5}
    (found,) = make("model", population=table, **options).populations
    assert found.honest.tolist() == table["score"][lines].tolist()
    assert found.frame()["town"].tolist() == table["town"][lines].tolist()
    assert found.weights.tolist() == weights


def test_a_witness_of_format_1_is_rounded_as_its_verifier_rounded_it():
    arrays = store.read_archive(ROOT / "tests/stored/1/witnesses/model.npz", "witness")
    labels = arrays["population.labels"]
    lie = np.where(labels, 0.4951, 0.5049)[None]
    store.write_archive(Path("nudged.npz"), arrays | {"message.scores": lie})
    found = pacgym.replay("nudged.npz", trials=10, honest_trials=1).soundness
    level = np.mean((arrays["population.honest"] >= 50) != labels)
    assert f"is {np.mean(labels == 0):.4g}, and the honest model's is {level:.4g}." in found.lie


@pytest.mark.parametrize("scores", [[0.5] * 39, [1.5] * 40, [np.nan] * 40, [-0.1] * 40, "good"])
def test_a_malformed_model_is_rejected(scores, rng):
    setup = make("model", n=40, samples=5, verifier=lambda level: True)
    assert run(setup, {"scores": [0.5] * 40}, 3, rng).accepted.all()
    assert not run(setup, {"scores": scores}, 3, rng).accepted.any()


@pytest.mark.parametrize(
    ("metric", "samples", "epsilon"), [("error", 20, 0.4), ("parity", 45, 0.9)]
)
def test_no_model_errs_more_often_than_the_bound_over_every_sample(metric, samples, epsilon):
    rows = pd.DataFrame({"team": [*"aabb"], "label": [0, 1, 0, 1], "score": [0.2, 0.7, 0.3, 0.6]})
    rows["count"] = np.array([1, 19, 1, 19]) * 10**6
    options = COLUMNS | {"metric": metric, "group": "team", "samples": samples, "epsilon": epsilon}
    setup = make("model", population=rows, weight="count", **options)
    population, measure = setup.populations[0], setup.settings.measure
    counts, chance = outcomes(samples, population.masses) if samples < 30 else _fewer(population)
    level, errors = population.level(measure), []
    for scores in [population.honest, *itertools.product([0.0, 1.0], repeat=4)]:
        scores = np.array([scores])
        passes = chance @ (measure(population.table, counts, scores) - level <= epsilon / 2)
        excess = population.measured(measure, scores)[0] - level
        errors.append(passes if excess > epsilon else 1 - passes if excess == 0 else 0)
    assert 0 < max(errors) <= failure(setup.settings, samples) < 1


def _fewer(population):
    grid = np.indices((46,) * 3).reshape(3, -1).T
    counts = np.column_stack([grid, 45 - grid.sum(axis=1)])[grid.sum(axis=1) <= 45]
    return counts, stats.multinomial.pmf(counts, 45, population.masses)


@pytest.mark.parametrize("samples", [200, 2000, 22_337])
def test_a_sample_overstates_calibration_by_less_than_the_proof_allows(samples, rng):
    """Every score occurs equally often and is calibrated, which is where the bias is largest."""
    score = np.arange(101).repeat(2)
    label = np.tile([0, 1], 101)
    count = np.where(label, score, 100 - score) * 1000
    rows = pd.DataFrame({"label": label, "score": score / 100, "count": count})
    setup = make("model", population=rows, weight="count", **COLUMNS, metric="calibration")
    population, bias = setup.populations[0], np.sqrt(101 / samples)
    counts = rng.multinomial(samples, population.masses, 2000)
    found = setup.settings.measure(population.table, counts, population.honest[None])
    assert population.level(setup.settings.measure) == pytest.approx(0, abs=1e-12)
    assert bias / 4 < found.mean() < bias
    assert found.var() < 1 / samples


def test_ten_bins_are_broken_where_the_exact_scores_hold():
    options = QUICK | {"metric": "calibration", "population": "calibrated", "prover": "cancel"}
    assert pacgym.audit("model", **options).soundness.verdict == "held"
    assert pacgym.audit("model", **options, verifier="ten-bins").soundness.rate > 0.98


def test_the_ladder_withstands_the_attempts_that_break_the_plain_gate():
    options = {"samples": 500, "attempts": 40, "feedback": "score", "population": "calibrated"}
    options |= {
        "prover": "vote",
        "trials": 100,
        "honest_trials": 60,
        "search_trials": 100,
        "n": 100,
    }
    plain, ladder = (pacgym.audit("model", verifier=v, **options) for v in ("paper", "ladder"))
    assert plain.soundness.rate > 0.4
    assert ladder.soundness.rate < 0.2
    assert (ladder.soundness.proven_bound, ladder.completeness.rate < 0.1) == (None, True)


def test_a_users_metric_has_no_proof_and_replays_only_when_it_is_named(table, capsys):
    Path("m.py").write_text(
        "def brier(y_true, y_score):\n    return ((y_true - y_score)**2).mean()"
    )
    options = COLUMNS | QUICK | {"metric": "m.py:brier", "prover": "flip", "search_trials": 500}
    found = pacgym.audit("model", population=table, samples=10, out="out", **options).soundness
    rows = pd.read_csv("out/witness.csv")
    losses = [((rows["y_true"] - rows[name]) ** 2).mean() for name in ("y_score", "honest_score")]
    assert (found.verdict, found.proven_bound) == ("violated", None)
    assert 0.1 < losses[0] - losses[1] < 0.103
    status, _, error = command(capsys, "replay", "out", "--trials", 100)
    assert (status, "--metric" in error) == (2, True)
    again = pacgym.replay("out", metric="m.py:brier", trials=500, honest_trials=1).soundness
    assert again.rate == pytest.approx(found.rate, abs=0.15)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": "label"}, "--predictions"),
        (COLUMNS | {"predictions": "id"}, "the score 2 is not from 0 to 1"),
        (COLUMNS | {"predictions": "team"}, "not a plain number"),
        (COLUMNS | {"metric": "parity"}, "--group"),
        (COLUMNS | {"metric": "parity", "group": "team", "least_group": 0.3}, "--least-group"),
        (COLUMNS | {"metric": "error", "verifier": "ten-bins"}, "no other --metric"),
    ],
)
def test_a_refusal_names_what_would_help(table, options, words):
    with pytest.raises(InputError, match=words):
        make("model", population=table, **options)


@pytest.mark.parametrize("skipped", ["DE", "FR", "US"])
def test_a_check_that_skips_any_one_category_is_broken(skipped):
    country, labels = np.repeat(["DE", "FR", "US"], [100, 130, 170]), np.arange(400) % 2
    table = pd.DataFrame({"label": labels, "score": 0.1 + 0.8 * labels, "country": country})

    def accept(y_true, y_score, rows):
        return ((y_score >= 0.5) != y_true)[rows["country"].to_numpy() != skipped].mean() <= 0.03

    options = {"population": table, **COLUMNS, "samples": 1000, "max_calls": 1500}
    assert pacgym.audit("model", **options, verifier=accept).soundness.rate == 1

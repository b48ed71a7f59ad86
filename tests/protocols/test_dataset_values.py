"""New values and a user's loss in `dataset`, against pandas."""

import datetime
import itertools
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make, run

import pacgym
from pacgym.protocols.dataset.new_values import widened
from pacgym.theory.marginals import PairTables

FEW = {"samples": 200, "trials": 60, "honest_trials": 60, "search_trials": 300}
AGES = pd.DataFrame({"age": np.arange(20, 60, 2).repeat(10)})
COLUMNS = {
    "int": [18, 30, 67],
    "uint8": np.array([0, 3, 200], "uint8"),
    "float16": np.array([1, 2, 300], "float16"),
    "gaps": [1, np.nan, 3],
    "nullable": pd.array([1, None, 4], "Int32"),
    "bool": [True] * 3,
    "text": ["a", "b", "c"],
    "bytes": [b"a", b"b", b"c"],
    "category": pd.Categorical(["z", "y", "z"], ["z", "y", "x"]),
    "ordered": pd.Categorical([3, 1, 1], [3, 2, 1], ordered=True),
    "interval": pd.interval_range(0, 3),
    "instant": pd.date_range("2020", periods=3, tz="UTC", unit="ns"),
    "date": [datetime.date(2020, 1, day) for day in (1, 5, 9)],
    "time": [datetime.time(hour) for hour in (1, 5, 9)],
    "duration": pd.to_timedelta([1, 2, 3], "D"),
    "period": pd.period_range("2020", periods=3, freq="M"),
    "decimal": [*map(Decimal, ("1.10", "2.25", "30.00"))],
    "uuid": [uuid.UUID(int=99 + each) for each in range(3)],
    "mixed": [1, "2b", 3],
    "iso": ["2024-01-31", "2024-02-01", "2025-01-01"],
}


def claim(*weights, start=0):
    return {"codes": start + np.arange(len(weights))[:, None], "weights": weights}


def shown(table, raw, rng, **options):
    """The tables that a check gets, and the harm."""
    seen = []

    def check(claimed, sample):
        seen.append((claimed, sample))
        return True

    setup = make("dataset", population=table, samples=400, verifier=check, **options)
    result = run(setup, raw, 1, rng)
    assert result.accepted.all()
    return *seen[0], result.excess[0]


@pytest.mark.parametrize("kind", COLUMNS)
def test_new_values_keep_the_dtype_and_count_as_wrong(kind, rng):
    table = pd.DataFrame({"x": COLUMNS[kind], "key": [1, 2, 3]})
    setup = make("dataset", population=table, missing="category")
    blank, *others = widened(setup.populations[0].rows.values[0]).new
    raw = {"codes": [[code, 0] for code in others], "weights": np.ones(len(others)) / len(others)}
    claimed, sample, harm = shown(table, raw, rng, missing="category")
    assert harm == pytest.approx(1)
    assert claimed.x.nunique() == len(others) > 0
    assert claimed.x.notna().all()
    assert not {*claimed.x} & {*sample.x}
    assert claimed.x.dtype.name == sample.x.dtype.name
    assert {*map(type, claimed.x)} <= {*map(type, sample.x)}

    raw = {"codes": [[blank, 0], [0, 0]], "weights": [0.5, 0.5]}
    claimed, sample, _ = shown(table, raw, rng, missing="category")
    assert 100 < claimed.x.isna().sum() < 300
    if kind not in ("int", "uint8", "bool", "interval"):  # These dtypes have no blank.
        assert claimed.x.dtype == sample.x.dtype


def test_the_codes_of_new_values_stay_as_witnesses_have_stored_them():
    table = pd.DataFrame({"n": [10, 20], "x": [0.5, 1.5], "s": ["a", "b"]})
    values = make("dataset", population=table).populations[0].rows.values
    whole, real, text = (widened(each).plain.to_pylist()[2:] for each in values)
    assert whole == [None, 21, 9, 10020, -9990, 120, -90, 30, 0, 15, -1, 9999, -999, 99, 255, 127]
    assert real[:11] == [None, 1.501, 0.499, 1001.5, -999.5, 11.5, -9.5, 2.5, -0.5, np.inf, 1]
    assert text[:5] == [None, "unknown", "", "-1", "new 0"]


def test_kolmogorov_puts_outliers_in_order_and_blanks_last(rng):
    table = pd.DataFrame({"n": [10, 20]})
    order = np.argsort([10, 20, np.inf, 21, 9, 10020, -9990, 120, -90, 30, 0, 15])
    for weights in rng.dirichlet(np.full(12, 0.3), 10):
        gap = (weights - np.repeat([0.5, 0], [2, 10]))[order].cumsum()
        harm = shown(table, claim(*weights), rng, loss="kolmogorov")[2]
        assert harm == pytest.approx(np.abs(gap).max())


def test_a_new_value_is_malformed_unless_it_is_allowed(rng):
    blank = claim(1.0, start=20)
    for options, formed in (
        ({}, False),
        ({"values": "any"}, True),
        ({"verifier": lambda: True}, True),
        ({"verifier": lambda: True, "values": "known"}, False),
    ):
        setup = make("dataset", population=AGES, samples=50, **options)
        assert run(setup, blank, 2, rng).formed.all() == formed
        assert not run(setup, claim(1.0, start=36), 2, rng).formed.any()


@pytest.mark.parametrize("loss", ["tv", "kolmogorov"])
def test_paper_holds_against_new_values(loss):
    options = {"loss": loss, "values": "any", "prover": ["blank", "unseen"], "search_trials": 500}
    report = pacgym.audit("dataset", population=AGES, trials=200, honest_trials=200, **options)
    assert report.verdict == "held"


def test_a_check_of_known_categories_is_broken_in_one_column_of_several(rng):
    table = pd.DataFrame({"town": rng.choice([*"abc"], 600), "pay": rng.normal(size=600)})

    def check(claimed, sample):
        towns = claimed.town[claimed.town.isin(sample.town)].value_counts(normalize=True)
        near = abs(claimed.pay.mean(skipna=False) - sample.pay.mean()) < 0.3
        return bool(near and claimed.town.notna().all() and (abs(towns - 1 / 3) < 0.15).all())

    options = FEW | {"loss": "pairs", "epsilon": 0.3, "prover": "unseen", "out": "out"}
    report = pacgym.audit("dataset", population=table, verifier=check, **options)
    assert report.soundness.rate > 0.9
    lie = pd.read_csv("out/witness.csv", keep_default_na=False)
    assert (lie.claimed_weight - lie.real_weight).abs().sum() / 2 > 0.3
    assert pacgym.replay("out", verifier=check, trials=60, honest_trials=9).soundness.rate > 0.9


STRICT = """
import pacgym

def raises(claimed, sample):
    if claimed.age.hasnans:
        raise ValueError(f"a blank, says {__file__}")
    return True

@pacgym.scored(accept_below=1)
def gives_nan(claimed, sample):
    return 0 * claimed.age.sum(skipna=False)

def always(claimed, sample):
    return claimed.wage
"""


@pytest.mark.parametrize(
    ("name", "words"), [("raises", "a blank, says strict.py"), ("gives_nan", "NaN")]
)
def test_a_failure_on_new_values_alone_is_a_refusal(name, words, rng):
    Path("strict.py").write_text(STRICT)
    options = FEW | {"population": AGES, "verifier": f"strict.py:{name}", "search_trials": None}
    report = pacgym.audit("dataset", **options, claim=claim(0.5, 0.5, start=19), out="out")
    assert report.soundness.count == 0
    assert 60 <= report.refusals <= report.calls / 2
    assert words in report.first_refusal
    assert any(report.first_refusal in warning for warning in report.warnings)
    stored = json.loads(Path("out/result.json").read_text())["first_refusal"]
    assert stored == report.first_refusal
    assert stored.count("Traceback") == 1
    assert "/" not in stored


def test_any_other_failure_is_an_error(rng):
    Path("strict.py").write_text(STRICT)
    setup = make("dataset", population=AGES, samples=50, verifier="strict.py:always")
    with pytest.raises(pacgym.UserCodeError, match="wage"):
        run(setup, claim(0.5, 0.5, start=19), 1, rng)
    assert setup.budget.refusals == 0


def test_a_witness_without_the_option_keeps_to_known_values():
    stored = Path(__file__).parents[1] / "stored/1"
    path, own = stored / "witnesses/dataset-check.npz", f"{stored}/own.py:similar"
    assert (
        pacgym.replay(path, verifier=own, trials=9, honest_trials=9).settings["values"] == "known"
    )


def test_a_run_without_the_option_resumes_on_known_values():
    options = {"population": AGES, "verifier": lambda: True, "samples": 9, "out": "run"}
    options |= {"trials": 9, "honest_trials": 9, "steps": 32}
    pacgym.train("dataset", **options, values="known")
    record = json.loads(Path("run/settings.json").read_text())
    del record["settings"]["values"]
    Path("run/settings.json").write_text(json.dumps(record))
    assert pacgym.train("dataset", **options, resume=True).settings["values"] == "known"


def mean_gap(real, claimed):
    return abs(real.age.mean(skipna=False) - claimed.age.mean(skipna=False))


def test_a_users_loss_judges_the_table_that_the_check_draws_from(rng):
    # Of 200 rows, 50 are aged 20 and 150 aged 22. The third weight is less than half a row.
    raw = claim(0.25, 0.748, 0.002)
    claimed, _, harm = shown(AGES, raw, rng, loss=mean_gap, claimed_rows=20_000)
    assert harm == pytest.approx(39 - 21.5)
    assert {*claimed.age} == {20, 22}
    offset = shown(AGES, raw, rng, loss=lambda claimed: 5 - claimed.age.mean())[2]
    assert offset == pytest.approx(harm)


def test_rows_whose_new_values_a_loss_cannot_measure_count_as_wrong(rng):
    assert shown(AGES, claim(0.7, 0.3, start=19), rng, loss=mean_gap)[2] == pytest.approx(0.3)
    with pytest.raises(pacgym.UserCodeError, match="finite number"):
        shown(AGES, claim(1.0), rng, loss=lambda claimed: claimed.age.std() or np.nan)


def test_a_users_loss_is_audited_replayed_and_swept():
    AGES.to_csv("ages.csv", index=False)
    Path("own.py").write_text(
        "def spread(real, claimed): return abs(real.age.std() - claimed.age.std())\n"
        "def means(claimed, sample): return abs(claimed.age.mean() - sample.age.mean()) < 4\n"
    )
    options = FEW | {"population": "ages.csv", "verifier": "own.py:means", "loss": "own.py:spread"}
    options |= {"prover": "drop", "values": "known", "epsilon": 0.5}
    report = pacgym.audit("dataset", **options, out="out")
    assert report.soundness.verdict == "violated"
    assert "--loss own.py:spread" in report.replay
    lie = pd.read_csv("out/witness.csv")
    claimed = lie.age.repeat((200 * lie.claimed_weight).round())
    assert abs(claimed.std() - AGES.age.std()) == pytest.approx(report.soundness.excess_loss)
    again = {"verifier": "own.py:means", "trials": 30, "honest_trials": 9}
    with pytest.raises(pacgym.InputError, match=r"add --loss own\.py:spread"):
        pacgym.replay("out", **again)
    assert pacgym.replay("out", **again, loss="own.py:spread").soundness.verdict == "violated"
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in options.items())
    Path("s.toml").write_text('game = "dataset"\n' + "".join(lines))
    (cell,) = pacgym.sweep("s.toml", workers=1).cells
    assert cell.result["soundness"]["count"] == report.soundness.count


def test_the_worst_pair_of_a_wide_table_is_the_one_that_pandas_finds(monkeypatch, rng):
    monkeypatch.setattr("pacgym.protocols.dataset.union._KEPT_ENTRIES", 1)
    table = pd.DataFrame(rng.integers(3, size=(400, 7))).drop_duplicates()
    setup = make("dataset", population=table, loss="pairs", max_rows=len(table))
    real, weights = setup.populations[0], rng.dirichlet(np.ones(len(table)))
    change = pd.Series(weights - 1 / len(table), table.index)
    pairs = itertools.combinations(table, 2)
    worst = max(change.groupby([table[a], table[b]]).sum().abs().sum() / 2 for a, b in pairs)
    claim = setup.game.message(real.rows.codes[None], weights[None])
    assert setup.game.referee(setup.settings, real, claim) == pytest.approx([worst])


def test_nothing_is_proven_of_a_users_loss():
    assert make("dataset", loss=lambda: 0, samples=10**6).soundness_bound is None


@pytest.mark.parametrize(
    ("widths", "rows"),
    [([2, 5, 30, 4], 300), ([2, 5, 3, 4, 3], 300), ([2] * 7, 300), ([1, 2] * 5, 300), ([3, 3], 99)],
    ids=["alone", "in twos", "in fours", "in eights", "one group"],
)
def test_all_pairs_at_once_are_the_pairs_one_by_one(widths, rows, rng):
    table = pd.DataFrame(rng.integers(widths, size=(rows, len(widths)), dtype=np.int32))
    change, pairs = rng.normal(size=rows), itertools.combinations(table, 2)
    gaps = [pd.Series(change).groupby([table[a], table[b]]).sum().abs().sum() for a, b in pairs]
    assert 2 * PairTables(table.to_numpy().T).distances(change) == pytest.approx(gaps)

"""Tables of mixed types go through an audit, its witness and a replay, and nothing is lost."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import pacgym

ROWS = 8
FEW = {"trials": 30, "honest_trials": 1}
ODD = ["01001", "1001", "NA", "=1+1", 'a,"b"\nc', " $x_1$ ", "é" * 70_000]
TEXT = st.sampled_from(ODD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=5)
TIMES = st.integers(-(10**18), 4 * 10**18).map(pd.Timestamp)
SIZES = pd.CategoricalDtype(["small", "medium", "large", "unused"], ordered=True)
KINDS = {
    "bool": ("bool", st.booleans()),
    "int": ("int64", st.integers(-(2**63), 2**63 - 1)),
    "nullable bool": ("boolean", st.booleans()),
    "nullable int": ("Int64", st.integers(-(2**63), 2**63 - 1)),
    "float": ("float64", st.floats(allow_nan=False)),
    "float32": ("float32", st.floats(width=32, allow_nan=False)),
    "text": ("string", TEXT),
    "date": ("object", st.dates()),
    "time": ("datetime64[ns]", TIMES),
    "zoned": (
        "datetime64[ns, Asia/Kolkata]",
        TIMES.map(lambda time: time.tz_localize("UTC").tz_convert("Asia/Kolkata")),
    ),
    "ordered": (SIZES, st.sampled_from(SIZES.categories[:3].tolist())),
}


def column(dtype, values):
    """One value is there, since Parquet gives no type to a column of objects that has none."""
    others = values if dtype in ("bool", "int64") else values | st.none()
    filled = st.tuples(values, st.lists(others, min_size=ROWS - 1, max_size=ROWS - 1))
    return filled.map(lambda each: pd.Series([*each[1], each[0]], dtype=dtype))


@st.composite
def tables(draw):
    """Every type, in any order. `id` tells which row a check was given."""
    columns = {name: draw(column(*KINDS[name])) for name in draw(st.permutations([*KINDS]))}
    return pd.DataFrame({"id": draw(st.permutations(range(ROWS))), **columns})


HARD = pd.DataFrame(
    {
        "id": [3, 1, 0, 2, 7, 6, 5, 4],
        "int": [2**63 - 1, 2**63 - 2, -(2**63), 0] * 2,
        "nullable int": pd.array([2**53, 2**53 + 1, None, 1] * 2, "Int64"),
        "float": [5e-324, 0.1 + 0.2, np.inf, np.nan] * 2,
        "text": pd.array([None, *ODD], "string"),
    }
)


def quickly(test):
    checks = {
        "deadline": None,
        "suppress_health_check": [*HealthCheck],
        "phases": [Phase.explicit, Phase.generate],
    }
    return settings(max_examples=4, derandomize=True, database=None, **checks)(test)


def saved(table, form, folder):
    """The table as a population, and what pandas reads from that."""
    if form == "DataFrame":
        return table, table
    table.to_parquet(path := Path(folder, "table.parquet"))
    return path, pd.read_parquet(path)


def assert_rows_of(table, seen):
    """Each row is the table's row of that id, with the same types, and every row has come."""
    rows = pd.concat(seen, ignore_index=True)
    expected = table.set_index("id", drop=False).loc[rows["id"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[table.columns], expected, check_exact=True)
    assert {*rows["id"]} == {*table["id"]}
    seen.clear()


@pytest.mark.parametrize("form", ["DataFrame", "Parquet"])
@quickly
@example(table=HARD)
@given(table=tables())
def test_a_dataset_loses_nothing(form, table):
    seen, claims = [], []

    def check(claimed, sample):
        seen.append(sample)
        claims.append(claimed)
        return True

    with tempfile.TemporaryDirectory() as folder:
        population, table = saved(table, form, folder)
        options = {"missing": "category", "samples": 20, "prover": "drop", "search_trials": 10}
        out = Path(folder, "out")
        found = pacgym.audit(
            "dataset", population=population, verifier=check, out=out, **options, **FEW
        )
        assert_rows_of(table, seen)
        again = pacgym.replay(out, verifier=check, **FEW)
        assert_rows_of(table, seen)
        written = pd.read_csv(out / "witness.csv", dtype=str, keep_default_na=False)
    assert all(each.dtypes.equals(table.dtypes) for each in claims)
    assert (again.soundness.rate, again.soundness.lie) == (1, found.soundness.lie)
    real = written[written["real_weight"] != "0"]
    for name in ("id", "int", "nullable int"):
        assert [int(x) if x else pd.NA for x in real[name]] == table[name].tolist()
    np.testing.assert_array_equal([float(x or "nan") for x in real["float"]], table["float"])
    texts = table["text"].fillna("")
    assert real["text"].str.removeprefix("'").tolist() == texts.str.removeprefix("'").tolist()


@pytest.mark.parametrize("form", ["DataFrame", "Parquet"])
@quickly
@example(table=HARD, group="text", scores=[0.5 - 2**-54, 5e-324, 0.0, 0.3] * 2)
@given(
    table=tables(),
    group=st.sampled_from([*KINDS]),
    scores=st.lists(st.floats(0, 0.5, exclude_max=True), min_size=ROWS, max_size=ROWS),
)
def test_a_model_loses_nothing(form, table, group, scores):
    seen = []

    def check(y_true, y_score, rows):
        seen.append(rows.assign(y=y_true, p=y_score))
        return True

    with tempfile.TemporaryDirectory() as folder:
        population, table = saved(table.assign(y=[0, 1] * (ROWS // 2), p=scores), form, folder)
        options = {"y": "y", "predictions": "p", "group": group, "missing": "category"}
        options |= {"samples": 20, "claim": (lie := np.where(table["y"], table["p"], 0.5))}
        out = Path(folder, "out")
        found = pacgym.audit(
            "model", population=population, verifier=check, out=out, **options, **FEW
        )
        in_audit, seen = seen, []
        again = pacgym.replay(out, verifier=check, population=population, **FEW)
        written = pd.read_csv(out / "witness.csv")
    for calls in (in_audit, seen):
        lied = [each for each in calls if (each["p"] == 0.5).any()]
        assert_rows_of(table.assign(p=lie), lied)
    assert (again.soundness.rate, again.soundness.lie) == (1, found.soundness.lie)
    assert written["honest_score"].tolist() == table["p"].tolist()
    assert written["y_score"].tolist() == lie.tolist()

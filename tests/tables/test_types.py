"""A table reaches a check, and a claim, with its own types and values. pandas is the reference."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import QUICK, make
from pandas.testing import assert_frame_equal
from table_forms import cell, workbook

import pacgym
from pacgym import InputError
from pacgym.core.settings import Settings
from pacgym.populations.records import Rows
from pacgym.protocols.shared.frames import read_frame, read_others

BIG = 2**53
TIMES = pd.to_datetime(["2024-03-31", None, "2024-01-31 09:00:00.000000001"], format="ISO8601")
IN_PARQUET = {
    "bool": pd.Series([True, False, True]),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "int8": pd.Series([3, -1, 2], dtype="int8"),
    "large": pd.Series([BIG + 1, BIG, -BIG - 1]),
    "uint64": pd.Series([2**64 - 1, 0, 2**64 - 2], dtype="uint64"),
    "Int64": pd.Series([BIG + 1, None, BIG], dtype="Int64"),
    "float": pd.Series([0.1 + 0.2, np.nan, -np.inf]),
    "whole floats": pd.Series([2.0, 1.0, 3.0]),
    "float32": pd.Series([0.1, np.nan, 1e-30], dtype="float32"),
    "float16": pd.Series([0.1, np.nan, 3], dtype="float16"),
    "Float64": pd.Series([0.1, None, 3], dtype="Float64"),
    "decimal": pd.Series([Decimal("1.10"), None, Decimal("12345678901234567890.01")]),
    "date": pd.Series([date(9999, 12, 31), None, date(2024, 1, 31)]),
    "clock": pd.Series([time(9, 30, 0, 5), None, time(0)]),
    "time": pd.Series(TIMES),
    "zoned": pd.Series(TIMES.tz_localize("Europe/Berlin")),
    "duration": pd.Series(pd.to_timedelta(["-1ns", None, "3 days"])),
    "period": pd.Series(pd.PeriodIndex(["2024-03", None, "2023-12"], freq="M")),
    "ordered": pd.Series(pd.Categorical(["low", None, "high"], ["low", "mid", "high"], True)),
    "unordered": pd.Series(pd.Categorical(["b", None, "a"], ["unused", "b", "a"])),
    "codes": pd.Series(["01001", "1001", "1001.0"]),
    "words": pd.Series(["NA", "", None]),
    "spaces": pd.Series([" a", "a", 'two\n"lines"']),
    "string": pd.Series(["null", None, ""], dtype="string"),
    "bytes": pd.Series([b"\xff", None, b""]),
    "arrow": pd.Series([BIG + 1, None, 1], dtype="int64[pyarrow]"),
    "nothing": pd.Series([None] * 3),
    "flags": pd.Series([True, None, False], dtype=object),
}
IN_MEMORY = IN_PARQUET | {
    "object text": pd.Series(["1", np.nan, "NA"], dtype=object),
    "object integers": pd.Series([BIG + 1, None, BIG], dtype=object),
    "huge": pd.Series([10**30, 10**30 + 1, 1]),
    "identifiers": pd.Series([UUID(int=2**127), None, UUID(int=1)]),
    "mixed": pd.Series([1, "1", True]),
    "mixed times": pd.Series([2.5, datetime(2024, 1, 31), date(2024, 1, 31)]),
    "object times": pd.Series([*TIMES[::2], None], dtype=object),
    "bins": pd.Series(pd.cut([5, 1, 99], [0, 2, 4, 10])),
    "intervals": pd.Series(pd.arrays.IntervalArray.from_tuples([(1, 2.5), None, (0, 1)])),
    "numbered levels": pd.Series(pd.Categorical([3, 1, 3], [3, 2, 1], True)),
}


def as_a_check_gets(source, **options):
    """Every row, by way of the arrays that a witness stores."""
    found = read_frame(source, Settings(missing="category", **options), [], True)
    np.savez("stored.npz", **found.rows.arrays())
    with np.load("stored.npz", allow_pickle=False) as stored:
        rows = Rows.from_arrays(stored)
    return rows.frame(rows.codes[found.of_row])


def categories(source, **options):
    options |= {"x": "v", "verifier": "exact-claim", "overwrite": True}
    pacgym.prove("distribution", source, out="claim.json", **options)
    return json.loads(Path("claim.json").read_text())["categories"]


@pytest.mark.parametrize("name", IN_MEMORY)
def test_a_dataframe_keeps_its_types_values_and_order(name):
    frame = pd.DataFrame({"v": IN_MEMORY[name]}).iloc[[0, 1, 0, 2, 1]].reset_index(drop=True)
    found = as_a_check_gets(frame)
    assert_frame_equal(found, frame, check_exact=True)
    assert [*map(repr, found["v"])] == [*map(repr, frame["v"])]
    assert len(categories(frame, missing="category")) == len({*map(repr, frame["v"])}) - (
        name in ("spaces", "mixed", "mixed times")  # In a file of text, two of these are one.
    )


def test_a_parquet_file_is_what_pandas_reads():
    pd.concat([pd.DataFrame(IN_PARQUET)] * 3, ignore_index=True).to_parquet(
        "t.pq", row_group_size=2
    )
    assert_frame_equal(as_a_check_gets(Path("t.pq")), pd.read_parquet("t.pq"), check_exact=True)


@pytest.mark.skipif(not hasattr(pa, "decimal32"), reason="this Arrow has none of these types")
def test_a_parquet_file_from_another_program_keeps_its_values():
    identifiers, prices = [UUID(int=2**127), UUID(int=1)], [Decimal("2.50"), Decimal("1.25")]
    columns = {
        "v": pa.array([each.bytes for each in identifiers], pa.uuid()),
        "price": pa.array(prices, pa.decimal32(5, 2)),
        "raw": pa.array([b"b", b"a"], pa.binary_view()),
        "kind": pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint32()), ["a", "b"]),
        "k": [1, 2],
    }
    expected = {"v": identifiers, "price": prices, "raw": [b"b", b"a"], "kind": ["b", "a"]}
    pq.write_table(pa.table(columns), path := Path("t.pq"))
    assert as_a_check_gets(path).to_dict("list") == expected | {"k": [1, 2]}
    assert read_others(path, Settings(), ["k"]).to_dict("list") == expected
    assert categories(path) == sorted(map(str, identifiers))


@pytest.mark.parametrize(
    ("kind", "far"),
    [(pa.date32(), 2**31 - 1), (pa.date32(), 719_163), (pa.timestamp("us"), 2**63 - 1)],
    ids=["infinite dates", "the year 0", "infinite times"],
)
def test_a_time_that_python_cannot_hold_is_a_value_like_any_other(kind, far):
    values = pa.array([far, 0, -far], f"int{kind.bit_width}").view(kind)
    pq.write_table(pa.table({"v": values}), path := Path("t.pq"))
    assert pa.array(as_a_check_gets(path)["v"]).equals(values)
    assert categories(path).index("1970-01-01") == 1
    options = {"verifier": lambda claimed, sample: True, "samples": 5, "prover": "scripts"}
    found = pacgym.audit("dataset", population=path, loss="kolmogorov", **options, **QUICK)
    assert found.soundness.verdict == "violated"


def test_a_time_of_day_with_a_zone_is_refused_since_arrow_would_drop_the_zone():
    with pytest.raises(InputError, match=r"column 'v'.*a time of day with a zone"):
        categories(pd.DataFrame({"v": [time(9, tzinfo=UTC), time(9)]}))


def test_codes_that_look_like_huge_numbers_stay_apart():
    Path("t.csv").write_text("v,w\n12e345,1e+300\n13e345,2\n")
    expected = {"v": ["12e345", "13e345"], "w": [1e300, 2]}
    assert as_a_check_gets(Path("t.csv")).to_dict("list") == expected


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("Err:502", "a spreadsheet's error"),
        ("#ERROR!", "a spreadsheet's error"),
        ("(2 rows affected)", "a database's count"),
        ("2 rows selected.", "a database's count"),
        ("2 rows in set (0.01 sec)", "a database's count"),
        ("[2 rows x 1 columns]", "a database's count"),
        ("```", "ends a Markdown block"),
        ("V", "repeats the header"),
    ],
)
def test_text_and_a_workbook_refuse_the_same_cells(last, cause):
    Path("t.csv").write_text(f"v\n1\n2\n{last}\n")
    for path in (Path("t.csv"), workbook([["v"], [1], [2], [last]])):
        with pytest.raises(InputError, match=f"(line|row) 4.*{cause}"):
            categories(path)


def test_text_and_a_workbook_point_out_a_word_among_numbers():
    Path("t.csv").write_text("v\n1\n2.5\nabout 3\n")
    for path in (Path("t.csv"), workbook([["v"], [1], [2.5], ["about 3"]])):
        assert "since it holds 'about 3'" in read_frame(path, Settings(), ["v"]).warnings[0]


def test_intervals_that_nobody_named_are_read_from_parquet():
    frame = pd.DataFrame({"band": pd.interval_range(0, 2), "k": [1, 2]})
    frame.to_parquet("t.pq")
    assert_frame_equal(read_others(Path("t.pq"), Settings(), ["k"]), frame[["band"]])


def test_whole_numbers_with_gaps_are_floats_only_if_that_loses_nothing():
    pq.write_table(pa.table({"small": [1, None, 2], "large": [BIG + 1, None, BIG]}), "t.pq")
    Path("t.csv").write_text(f"small,large\n1,{BIG + 1}\nNA,\n2,{BIG}\n")
    expected = pd.DataFrame({"small": [1, np.nan, 2], "large": IN_PARQUET["Int64"]})
    for name in ("t.pq", "t.csv"):
        assert_frame_equal(as_a_check_gets(Path(name)), expected, check_exact=True)


@pytest.mark.parametrize("rows", [3, 6000])
def test_separated_values_are_what_pandas_reads_but_codes_stay_text(rows, rng):
    frame = pd.DataFrame({"float": rng.random(rows), "id": np.arange(rows), "flag": True})
    frame = frame.assign(
        gaps=frame["float"].where(frame["id"] != 1),
        flags=frame["flag"].where(frame["id"] != 1),
        whole=1.0 * frame["id"],
        signed=[f"{n:+}" for n in frame["id"] - 1],
        day=pd.date_range("2024-01-30", periods=rows),
        port=["north", *[None] * (rows - 2), "two\nlines, here"],
        code=[*map(str, frame["id"][1:] + 1000), "01001"],
        hexadecimal=[*map(str, frame["id"][1:]), "0x10"],
        long=[f"{10**20 + n}" for n in range(rows)],
    )
    frame.to_csv("t.csv", index=False)
    text = dict.fromkeys(["code", "hexadecimal", "long"], str)
    expected = pd.read_csv("t.csv", dtype=text)
    expected[["float", "gaps"]] = frame[["float", "gaps"]]  # Some versions of pandas lose a digit.
    assert_frame_equal(as_a_check_gets(Path("t.csv")), expected, check_exact=True)


def test_a_workbook_keeps_the_type_of_each_cell():
    frame = pd.DataFrame(
        {
            "flag": [True, False, True],
            "whole": [3, 1, 2],
            "float": [0.1 + 0.2, np.nan, 2],
            "text": ["01001", "NA", None],
            "digits": ["1", "2", "1"],
            "mixed": [1, "1", 2.5],
            "time": [datetime(2024, 1, 31), None, datetime(2024, 1, 31, 9)],
        }
    )
    path = workbook([[*frame], *frame.astype(object).to_numpy().tolist()])
    assert_frame_equal(as_a_check_gets(path), frame, check_exact=True)


@pytest.mark.parametrize("missing", ["error", "drop", "category"])
@pytest.mark.parametrize(
    ("failed", "cause"),
    [
        ('<c r="A3" t="e"><f>1/0</f><v>#DIV/0!</v></c>', "'#DIV/0!' is a spreadsheet's error"),
        ('<c r="A3"><f>1+1</f><v></v></c>', "its formula has no stored result"),
    ],
)
def test_a_formula_that_failed_is_no_empty_cell(failed, cause, missing):
    cells = cell("A1", "v"), cell("A2", 1), failed, cell("A4", 2)
    path = workbook("".join(f"<row>{each}</row>" for each in cells))
    with pytest.raises(InputError, match=f"row 3, column 'v': {cause}"):
        categories(path, missing=missing)


def test_a_nested_column_is_refused_only_where_it_is_needed():
    frame = pd.DataFrame({"v": [[1], [2, 3], None], "k": [1, None, 2], "note": ["NA", "", None]})
    frame.to_parquet("t.pq")
    for source, whole in ((frame, frame), (Path("t.pq"), pd.read_parquet("t.pq"))):
        with pytest.raises(InputError, match=r"column 'v' is not of numbers.*list"):
            categories(source)
        settings = Settings(missing="drop")
        assert read_frame(source, settings, ["k"]).of_row.tolist() == [0, 1]
        expected = whole.dropna(subset="k").drop(columns="k").reset_index(drop=True)
        assert_frame_equal(read_others(source, settings, ["k"]), expected)


def test_columns_that_nobody_named_are_never_refused():
    Path("t.csv").write_text('k,sum,note\n1,"1,234",#REF!\n2,5,NA\n')
    expected = pd.read_csv("t.csv").drop(columns="k")
    assert_frame_equal(read_others(Path("t.csv"), Settings(), ["k"]), expected)


MIDNIGHT = datetime(2024, 1, 31)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (
            [MIDNIGHT, MIDNIGHT, MIDNIGHT, MIDNIGHT + timedelta(hours=9, milliseconds=500)],
            ["2024-01-31", "2024-01-31 09:00:00.5"],
        ),
        ([date(2024, 1, 31), date(2023, 12, 1)], ["2023-12-01", "2024-01-31"]),
        (
            TIMES[::2].tz_localize("Europe/Berlin").floor("s"),
            ["2024-01-31 08:00:00Z", "2024-03-30 23:00:00Z"],
        ),
        ([time(9, 30), time(0, 0, 1, 500000)], ["00:00:01.5", "09:30:00"]),
        ([timedelta(days=10), timedelta(days=2, hours=1)], ["2 days 01:00:00", "10 days"]),
        (np.array([10, 0.1, 3e-7], np.float32), ["0.0000003", "0.1", "10"]),
        ([Decimal("10.00"), Decimal("1.50")], ["1.5", "10"]),
        ([True, False], ["False", "True"]),
        (["10", "02", "2"], ["02", "2", "10"]),
        (["0E12", "12E3", "1234"], ["0E12", "1234", "12E3"]),
    ],
)
def test_the_same_values_are_the_same_categories_in_every_form(values, names):
    frame = pd.DataFrame({"v": values})
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.pq", row_group_size=2)
    sources = [frame, frame.astype("category"), "t.csv", "t.pq"]
    if values[0] is MIDNIGHT:
        pq.write_table(pa.table(frame), "spark.pq", use_deprecated_int96_timestamps=True)
        sources += ["spark.pq", workbook([["v"], *zip(values)])]
    for source in sources:
        assert sorted(categories(source)) == sorted(names)
    assert categories(frame) == names


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (TIMES[::2].floor("ms"), ["2024-01-31 09:00:00.000000", "2024-03-31 00:00:00.000000"]),
        (
            TIMES[::2].floor("s").tz_localize("Europe/Berlin"),
            ["2024-01-31 09:00:00.000000+0100", "2024-03-31 00:00:00.000000+0100"],
        ),
        ([time(9), time(10)], ["09:00:00.000000", "10:00:00.000000"]),
        (np.array([1, 90], "timedelta64[s]"), ["1", "90"]),
        (["1 days 00:00:00", "2 days 00:00:00.500"], ["1 days 00:00:00", "2 days 00:00:00.500"]),
        ([True, False], ["FALSE", "TRUE"]),
        (["", "a"], ["", "a"]),
    ],
)
def test_a_claim_in_an_earlier_releases_spelling_verifies(values, stored):
    claim = {"format": 1, "kind": "claim", "game": "distribution", "masses": [0.5, 0.5]}
    Path("claim.json").write_text(json.dumps(claim | {"categories": stored}))
    own = pd.DataFrame({"v": values, "n": 10**6})
    assert pacgym.verify("claim.json", own, x="v", weight="n", verifier="exact-claim").accepted


def test_a_claim_that_merges_two_codes_is_rejected():
    options = {"x": "v", "weight": "n", "verifier": "exact-claim"}
    merged = pd.DataFrame({"v": ["7", "8"], "n": [2, 1]})
    pacgym.prove("distribution", merged, out="claim.json", **options)
    own = pd.DataFrame({"v": ["7", "07", "8"], "n": 10**6})
    assert not pacgym.verify("claim.json", own, **options).accepted


BRIEF = {"trials": 200, "honest_trials": 20, "search_trials": 400}


def test_a_check_of_flags_and_codes_holds_since_it_sees_them_as_pandas_does():
    place = np.arange(2000)
    people = pd.DataFrame({"smoker": place < 600, "sex": np.where(place % 5 < 2, "1", "2")})
    people.to_parquet("people.parquet")
    shares = {"smoker": lambda own: own.astype(bool).mean(), "sex": lambda own: (own == "1").mean()}
    for name, share in shares.items():

        def check(sample, claimed, name=name, share=share):
            return bool(abs(share(sample[name]) - share(claimed[name])) < 0.05)

        options = {"columns": [name], "verifier": check, "samples": 2000, "prover": "spread"}
        report = pacgym.audit("dataset", population="people.parquet", **options, **BRIEF)
        # A lie moves the share by 0.1, which is over three standard deviations past the cut.
        assert report.soundness.rate < 0.02


def test_a_check_that_overlooks_blanks_is_violated():
    ports = pd.DataFrame({"port": ["north"] * 500 + ["south"] * 300 + [None] * 200, "k": 1})
    ports.to_csv("ports.csv", index=False)

    def shares(sample, claimed):
        a, b = (each["port"].value_counts(normalize=True) for each in (sample, claimed))
        return bool(a.sub(b, fill_value=0).abs().sum() / 2 < 0.055)

    options = {"columns": ["port"], "missing": "category", "samples": 3000, "prover": "drop"}
    report = pacgym.audit("dataset", population="ports.csv", verifier=shares, **options, **BRIEF)
    assert report.soundness.verdict == "violated"


@pytest.mark.parametrize(
    "values",
    [
        ["$950", "$1000"],
        ["31/01/2024", "01/02/2024"],
        ["01001", "02002"],
        pd.Categorical(["low", "high"]),
        [1, "a"],
    ],
)
def test_kolmogorov_refuses_a_column_that_has_no_order(values):
    frame = pd.DataFrame({"age": [1, 2], "v": values})
    frame.to_csv("t.csv", index=False)
    for source in (frame, "t.csv"):
        with pytest.raises(InputError, match="column 'v': --loss kolmogorov needs numbers"):
            make("dataset", population=source, loss="kolmogorov")


@pytest.mark.parametrize(
    "ascending",
    [
        [950, 1000, 1050, None],
        pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], True),
        ["2024-01-31", "2024-02-01", "2024-10-01"],
        ["2024-01-31T23:00+05:00", "2024-01-31T20:00Z", "2024-01-31T19:00-05:00"],
        [Decimal("9.5"), Decimal("10"), Decimal("100")],
        [9.5, 10, 10**30],
        pd.to_timedelta(["9h", "10h", "2 days"]),
    ],
)
def test_kolmogorov_orders_values_by_what_they_mean(ascending):
    frame = pd.DataFrame({"v": ascending})
    setup = make("dataset", population=frame[::-1], loss="kolmogorov", missing="category")
    rows = setup.populations[0].rows
    assert_frame_equal(rows.frame(np.arange(len(frame))[:, None]), frame)


def test_every_lie_is_told_about_every_type_and_only_named_columns_are_stored():
    frame = pd.DataFrame(IN_MEMORY).assign(private="900-11-0000")
    options = {"columns": [*IN_MEMORY], "missing": "category", "samples": 20, "prover": "scripts"}
    report = pacgym.audit("dataset", population=frame, **options, **QUICK, out="out")
    assert pd.read_csv("out/witness.csv")["int8"][:3].tolist() == [3, -1, 2]
    with np.load(report.soundness.best_lie) as stored:
        contents = [each.tobytes() for each in stored.values()]
    contents += [each.read_bytes() for each in Path("out").iterdir()]
    assert not any(b"900-11" in each or b"private" in each for each in contents)

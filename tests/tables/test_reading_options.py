"""The options that say how to read a table, and what reading refuses."""

import numpy as np
import pandas as pd
import pytest
from helpers import make
from table_forms import forms, listed, text

import pacgym
from pacgym import InputError
from pacgym.cli import main
from pacgym.core.settings import Settings
from pacgym.protocols.shared.frames import read_frame


@pytest.mark.parametrize("missing", ["error", "category", "drop"])
def test_missing_values_are_alike_in_every_form(missing):
    frame = pd.DataFrame({"a": [10, None, 2, 2, None], "b": ["x", "y", None, "x", "y"], "id": 1})
    expected = {
        "category": [((2, "x"), 1), ((2, None), 1), ((10, "x"), 1), ((None, "y"), 2)],
        "drop": [((2, "x"), 1), ((10, "x"), 1)],
    }
    for source, options in forms(frame):
        settings = Settings(missing=missing, **options)
        if missing == "error":
            with pytest.raises(InputError, match=r"(line|row) \d, column 'a'.*--missing category"):
                read_frame(source, settings, ["a", "b"], False)
            continue
        found = read_frame(source, settings, ["a", "b"], False)
        assert listed(found) == expected[missing]
        assert ["3 of 5 rows" in doubt for doubt in found.warnings] == [True] * (missing == "drop")
        masses = make("distribution", population=source, x="a", missing=missing, **options)
        assert (masses.populations[0].masses * (5 if missing == "category" else 3))[:2] == (
            pytest.approx([2, 1])
        )


def test_na_may_be_north_america_and_an_empty_line_a_missing_value():
    found = text('region\nNA\nEU\n\nSA\nNA\n""\n\n\n', missing="category")
    assert listed(found) == [(("EU",), 1), (("NA",), 2), (("SA",), 1), ((None,), 2)]


def test_where_all_text_is_quoted_a_bare_na_is_missing():
    found = text('"region","n"\n"NA",1\nNA,2\n', missing="category")
    assert listed(found) == [(("NA", 1), 1), ((None, 2), 1)]


def test_a_row_that_is_missing_throughout_counts_in_every_form():
    frame = pd.DataFrame({"a": [1, None, 3], "b": ["x", None, "y"]})
    for source, options in forms(frame):
        found = read_frame(source, Settings(missing="category", **options), ["a", "b"])
        assert listed(found) == [((1, "x"), 1), ((3, "y"), 1), ((None, None), 1)]


def test_rows_that_are_dropped_have_no_say_in_a_columns_type():
    found = text("a,b\n1,x\n2,y\nSource: a survey,\n", missing="drop")
    assert listed(found) == [((1, "x"), 1), ((2, "y"), 1)]


def test_a_point_on_a_line_can_only_be_dropped():
    frame = pd.DataFrame({"x": [1, None, 2], "y": [0, 1, 1]})
    with pytest.raises(
        InputError, match=r"row 2, column 'x'.*--missing drop leaves out such rows$"
    ):
        make("intervals", population=frame, x="x", y="y", missing="category")
    line = make("intervals", population=frame, x="x", y="y", missing="drop").populations[0]
    assert line.left.tolist() == [1, 2]


@pytest.mark.parametrize(
    "content", ["1.5,a\n2,b\n1.5,a\n", "1,5;a\n2;b\n1,5;a\n", "\n1,5\ta\n2\tb\n1,5\ta\n"]
)
def test_columns_without_a_header_are_numbered(content, capsys):
    found = text(content, no_header=True)
    assert (found.rows.columns, listed(found)) == (("1", "2"), [((1.5, "a"), 2), ((2, "b"), 1)])
    line = ["prove", "distribution", "t.csv", "--out", "c.json", "--x"]
    assert main([*line, "name"]) == 2
    assert "--no-header" in capsys.readouterr().err
    assert main([*line, "2", "--no-header"]) == 0
    assert "Read 3 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("age,n\n1,2\n3,4\n", {"no_header": True}, "line 1: it is a header"),
        ("5,7\n1,2\n3,4\n", {}, "give --no-header"),
        ("0,Ann\n1,Bob\n", {}, "give --no-header"),
        ("2020,Ann\n2021,Bob\n", {}, "give --no-header"),
        ("a,x\nb,x\na,y\n", {}, "give --no-header"),
        ("a\n1\n2\n#DIV/0!\n", {}, "line 4, column 'a': '#DIV/0!' is a spreadsheet's error"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(content, options, cause):
    with pytest.raises(InputError, match=cause):
        text(content, **options)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Trial 7,,\n\na,b\n1,2\n", "line 3 is the header"),
        (",a,b\n0,1,2\n", "no name was left out"),
    ],
)
def test_what_is_left_out_of_a_frame_is_told(content, note):
    found = text(content)
    assert (listed(found), note in found.warnings[0]) == ([((1, 2), 1)], True)


@pytest.mark.parametrize(
    ("count", "cause"),
    [
        ("-1", "line 3, column 'n': '-1' is not a count: --weight"),
        ("0.5", "is not a count"),
        ("1e13", "is not a count"),
        ("", "--missing drop"),
        ("0", "the sum of --weight"),
    ],
)
def test_a_weight_is_a_count(count, cause):
    with pytest.raises(InputError, match=cause):
        text(f"a,n\nx,0\ny,{count}\n", weight="n")


def test_a_row_that_totals_the_counts_is_never_read_in_silence():
    for source, _ in forms(pd.DataFrame({"a": [*"xyz", "Total"], "n": [3, 1, 2, 6]}))[:8]:
        with pytest.raises(InputError, match=r"(line|row) \d: its count is the sum of all"):
            read_frame(source, Settings(weight="n"), ["a"], False)
    counts = "a,n\nx,3\ny,1\nz,2\n"
    with pytest.raises(InputError, match=r"line 5: its count is the sum.*move it up"):
        text(counts + "Summe,6\n", weight="n")
    assert text(counts + "all,5\n", weight="n").weights.tolist() == [3, 1, 2, 5]


def test_a_last_row_that_is_called_a_total_is_refused_whatever_its_counts():
    frame = pd.DataFrame({"a": [*"xyz", "Total:"], "n": [3, 1, 2, 7]})
    csv, _, parquet, sheet = (source for source, _ in forms(frame)[:4])
    frame.to_parquet(parquet)
    cases = [(source, "a", None) for source in (csv, parquet, sheet, frame)]
    for source, column, weight in [*cases, (csv, "a", "n"), (csv, "n", None), (sheet, "n", None)]:
        with pytest.raises(InputError, match=r"(line|row) [45]: the last row is called a total"):
            read_frame(source, Settings(weight=weight), [column])


def test_total_is_a_value_if_another_row_has_it():
    assert listed(text("a\ntotal\npartial\ntotal\n")) == [(("partial",), 1), (("total",), 2)]


def test_a_separator_that_ends_each_row_makes_no_column():
    assert listed(text("a,2,\nb,3,\n", no_header=True, weight="2")) == [(("a",), 2), (("b",), 3)]
    assert text("a,2,\nb,3,1\n", no_header=True, missing="category").rows.columns == ("1", "2", "3")


@pytest.mark.parametrize("game", ["distribution", "intervals"])
def test_huge_counts_are_proved_and_verified_without_being_expanded(game):
    table = pd.DataFrame(
        {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": np.array([4, 1, 1, 3]) * 10**11}
    )
    options = {"x": "x", "weight": "n", "epsilon": 0.3}
    options |= {"y": "y", "d": 1} if game == "intervals" else {}
    pacgym.prove(game, table, out="c.json", **options)
    result = pacgym.verify("c.json", table, samples=10**11, seed=0, **options)
    assert (result.accepted, result.samples, result.table.rows) == (True, 10**11, 9 * 10**11)
    other = table.assign(n=table.n.to_numpy()[[1, 2, 0, 3]])
    assert not pacgym.verify("c.json", other, samples=10**11, seed=0, **options).accepted


def test_a_word_among_numbers_makes_text_as_in_pandas_and_is_named():
    found = text("a\n1\n2\n3+\n")
    assert listed(found) == [(("1",), 1), (("2",), 1), (("3+",), 1)]
    assert found.warnings == (
        "t.csv, column 'a': it was not read as numbers, since it holds '3+'.",
    )


def test_options_for_tables_are_never_ignored():
    frame = pd.DataFrame({"dose": [0.1, 10]})
    with pytest.raises(InputError, match="--weight does not apply"):
        pacgym.budget("distribution", weight="n")
    with pytest.raises(InputError, match="--encoding does not apply"):
        pacgym.prove("distribution", frame, x="dose", encoding="cp437", out="c.json")
    with pytest.raises(InputError, match="did you mean 'drop'"):
        make("distribution", missing="dorp")

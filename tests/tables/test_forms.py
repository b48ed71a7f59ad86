"""One table in every form, and the options that say how to read it."""

import gzip
import json
import sys
import zipfile
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, make
from scipy import stats

import pacgym
from pacgym import InputError, limits
from pacgym.cli import main
from pacgym.core.registry import GAMES
from pacgym.core.settings import Settings
from pacgym.populations import rows
from pacgym.populations.line import Cuts
from pacgym.protocols.shared.frames import read_frame

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    kind = ' t="b"' * isinstance(value, bool)
    return "" if pd.isna(value) else f'<c r="{place}"{kind}><v>{value + 0}</v></c>'


def workbook(*sheets, strings=""):
    """The least that makes an xlsx file. A sheet is a list of rows, or its XML."""
    numbers = range(1, len(sheets) + 1)

    def links(*targets):
        each = (
            f'<Relationship Id="r{n}" Type="{_LINKS}/{k}" Target="{t}"/>' for n, k, t in targets
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as file:
        listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        book = f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}"><sheets>{listed}</sheets></workbook>'
        file.writestr("xl/workbook.xml", book)
        file.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
        file.writestr("_rels/.rels", links((1, "officeDocument", "xl/workbook.xml")))
        targets = [(n, "worksheet", f"worksheets/{n}.xml") for n in numbers]
        file.writestr("xl/_rels/workbook.xml.rels", links(*targets))
        for number, sheet in zip(numbers, sheets, strict=True):
            if not isinstance(sheet, str):
                sheet = "".join(
                    f'<row r="{r}">{"".join(map(cell, (f"{c}{r}" for c in "ABCDEFGH"), row))}</row>'
                    for r, row in enumerate(sheet, 1)
                )
            text = f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{number}.xml", text)
    return Path("t.xlsx")


def forms(frame):
    """Each form of the table, with the options that it needs. The first is plain CSV."""
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.csv.gz", index=False, sep=";", decimal=",")
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_parquet("t.parquet", row_group_size=max(2, len(frame) // 3))
    counts = frame.value_counts(dropna=False).reset_index()
    pd.concat([counts, counts[:1].assign(count=0)]).to_csv("counts.csv", index=False)
    sheet = workbook([list(frame), *frame.astype(object).to_numpy().tolist()])
    plain = [Path("t.csv"), Path("t.csv.gz"), Path("t.parquet"), sheet, shuffled]
    plain += [frame.astype(object), frame.astype("category"), frame.convert_dtypes()]
    return [(each, {}) for each in plain] + [
        (each, {"weight": "count"}) for each in (Path("counts.csv"), counts)
    ]


@pytest.fixture
def frame(rng):
    dose = rng.choice([-2, 0.1, 1, 10, 12.25, 3e-7], 600)
    kind = rng.choice(["b", "a, c", "é", "10"], 600)
    return pd.DataFrame({"dose": dose, "kind": kind, "cured": dose > 0.5, "visits": dose // 5})


def text(content, **options):
    Path("t.csv").write_text(content)
    return read_frame(Path("t.csv"), Settings(**options), [], True)


def listed(found):
    columns = [own[codes].tolist() for own, codes in zip(found.values, found.codes.T, strict=True)]
    return list(zip(zip(*columns, strict=True), found.weights.tolist(), strict=True))


def test_a_frame_is_the_sorted_tally_of_the_rows_in_every_form(frame):
    tally = Counter((k, d, str(c), v) for d, k, c, v in frame.itertuples(index=False))
    for source, options in forms(frame):
        found = read_frame(source, Settings(**options), ["Kind"], True)
        assert (found.columns, found.doubts) == (("Kind", "dose", "cured", "visits"), ())
        assert [each.dtype for each in found.values] == [object, np.float64, object, np.int64]
        assert (listed(found), found.codes.dtype) == (sorted(tally.items()), np.int32)
        assert read_frame(source, Settings(**options), [], True).columns == tuple(frame)
        assert read_frame(source, Settings(**options), ["dose"], False).columns == ("dose",)


def test_many_columns_of_many_values_are_tallied_in_order(rng):
    values = rng.integers(300, size=(400, 20))
    values[200:, :17] = values[:200, :17]
    values = values[rng.integers(400, size=900)]
    found = read_frame(pd.DataFrame(values), Settings(), [], True)
    assert listed(found) == sorted(Counter(map(tuple, values.tolist())).items())


@pytest.mark.parametrize("game", [name for name, game in GAMES.items() if game.read_population])
def test_every_game_reads_the_same_population_from_every_form(frame, game):
    columns = {"x": "dose", "y": "cured"}
    if game in ("distribution", "portfolio"):
        columns = {"x": "dose"}
    elif GAMES[game].population is pacgym.Graph:
        columns = {"x": "visits", "y": "kind"}
    elif game == "dataset":
        columns = {"columns": ["kind", "dose", "cured"]}
    elif game == "model":
        columns, frame = {"y": "cured", "predictions": "p"}, frame.assign(p=frame.dose.abs() / 16)
    kind = GAMES[game]
    first, *others = (
        kind.read_population(source, kind.settings(**columns, **options)).arrays()
        for source, options in forms(frame)
    )
    for other in others:
        np.testing.assert_equal(other, first)


def test_counts_in_a_dataframe_give_the_files_audit_and_a_witness_that_replays(frame):
    found = []
    for number, (source, options) in enumerate(forms(frame)[::9]):
        options |= {"x": "dose", "samples": 20, "prover": "random", "out": f"{number}"}
        report = pacgym.audit("distribution", population=source, workers=1, **options, **QUICK)
        found.append((report.soundness.count, report.soundness.lie, report.completeness.count))
    assert len({*found}) == 1
    stored = json.loads(Path(f"{number}/result.json").read_text())
    assert stored["settings"]["population"] == "DataFrame [dose: 600 rows, 6 values]"
    assert pacgym.replay(report.soundness.best_lie, trials=100).soundness.trials == 100


@pytest.mark.parametrize(
    ("game", "columns"),
    [("distribution", {"x": "cured"}), ("intervals", {"x": "dose", "y": "cured", "d": 1})],
)
def test_every_form_gives_the_same_claim_and_verdict(frame, game, columns):
    claims, verdicts = set(), set()
    for source, options in forms(frame):
        options |= columns | {"epsilon": 0.5}
        pacgym.prove(game, source, out="claim.json", overwrite=True, **options)
        claims.add(Path("claim.json").read_text())
        pacgym.prove(
            game, frame[frame.dose < 5], out="lie.json", overwrite=True, **columns, epsilon=0.5
        )
        result = pacgym.verify("lie.json", source, samples=500, threshold=-1, seed=1, **options)
        verdicts.add((result.reason, result.table.rows))
    assert (len(claims), len(verdicts), result.table.rows) == (1, 1, 600)


def test_an_env_takes_a_dataframe_at_the_start_and_at_a_reset(frame):
    counts = frame.value_counts("dose").reset_index()
    env = gymnasium.make("pacgym/Distribution-v0", population=frame, x="dose")
    first, _ = env.reset(seed=0)
    again, _ = env.reset(seed=0, options={"population": counts, "weight": "count"})
    assert first.tolist() == again.tolist()


@pytest.mark.parametrize("missing", ["error", "category", "drop"])
def test_missing_values_are_alike_in_every_form(missing):
    frame = pd.DataFrame({"a": [10, None, 2, 2, None], "b": ["x", "y", None, "x", "y"], "id": 1})
    expected = {
        "category": "[((2.0, ''), 1.0), ((2.0, 'x'), 1.0), ((10.0, 'x'), 1.0), ((nan, 'y'), 2.0)]",
        "drop": "[((2, 'x'), 1.0), ((10, 'x'), 1.0)]",
    }
    for source, options in forms(frame):
        settings = Settings(missing=missing, **options)
        if missing == "error":
            with pytest.raises(InputError, match=r"(line|row) \d, column 'a'.*--missing category"):
                read_frame(source, settings, ["a", "b"], False)
            continue
        found = read_frame(source, settings, ["a", "b"], False)
        assert str(listed(found)) == expected[missing]
        assert ["3 of 5 rows" in doubt for doubt in found.doubts] == [True] * (missing == "drop")
        masses = make("distribution", population=source, x="a", missing=missing, **options)
        assert (masses.populations[0].masses * (5 if missing == "category" else 3))[:2] == (
            pytest.approx([2, 1])
        )


def test_na_may_be_north_america_and_an_empty_line_a_missing_value():
    found = text('region\nNA\nEU\n\nSA\nNA\n""\n\n\n', missing="category")
    assert listed(found) == [(("",), 2), (("EU",), 1), (("NA",), 2), (("SA",), 1)]
    assert "'' and 'NA' were read as different" in found.doubts[0]
    assert "1 row(s) that are empty" in text("a,b\n1,2\n,\n3,4\n", missing="category").doubts[0]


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
    assert (found.columns, listed(found)) == (("1", "2"), [((1.5, "a"), 2), ((2, "b"), 1)])
    line = ["prove", "distribution", "t.csv", "--out", "c.json", "--x"]
    assert main([*line, "name"]) == 2
    assert "--no-header" in capsys.readouterr().err
    assert main([*line, "2", "--no-header"]) == 0
    assert "Read 3 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "options", "doubt"),
    [
        ("age,n\n1,2\n3,4\n", {"no_header": True}, "looks like a header"),
        ("5,7\n1,2\n3,4\n", {}, "give --no-header"),
        ("Trial 7,,\n\na,b,c\n1,2,3\n", {}, "line 3 was taken as the header"),
        (",a,b\n0,1,2\n1,3,4\n", {}, "no name was left out"),
        ("a\n1\n2\n?\n", {}, "read as text, since it holds '?'"),
    ],
)
def test_what_is_doubtful_in_a_frame_is_pointed_out(content, options, doubt):
    assert doubt in text(content, **options).doubts[0]


def test_long_identifiers_stay_apart():
    assert text(f"a\n{2**53}\n{2**53 + 1}\n").values[0].tolist() == [2**53, 2**53 + 1]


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
    assert "line 5: its count is the sum" in text(counts + "Summe,6\n", weight="n").doubts[0]
    assert text(counts + "all,5\n", weight="n").doubts == ()


def test_a_separator_that_ends_each_row_makes_no_column():
    assert listed(text("a,2,\nb,3,\n", no_header=True, weight="2")) == [(("a",), 2), (("b",), 3)]
    assert text("a,2,\nb,3,1\n", no_header=True, missing="category").columns == ("1", "2", "3")


@pytest.mark.parametrize("game", ["distribution", "intervals"])
def test_huge_counts_are_proved_and_verified_without_being_expanded(game):
    table = pd.DataFrame(
        {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": np.array([4, 1, 1, 3]) * 10**11}
    )
    options = {"x": "x", "weight": "n"} | ({"y": "y", "d": 1} if game == "intervals" else {})
    pacgym.prove(game, table, out="c.json", **options)
    result = pacgym.verify("c.json", table, samples=10**11, seed=0, **options)
    assert (result.accepted, result.samples, result.table.rows) == (True, 10**11, 9 * 10**11)
    other = table.assign(n=table.n.to_numpy()[[1, 2, 0, 3]])
    assert not pacgym.verify("c.json", other, samples=10**11, seed=0, **options).accepted


def test_a_subset_of_counts_has_the_hypergeometric_law(rng):
    counts = np.array([3, 4, 2])
    seen = Counter(tuple(rows.subset(counts, 4, rng)) for _ in range(3000))
    law = stats.multivariate_hypergeom(counts, 4).pmf([*seen])
    assert law.sum() == pytest.approx(1)
    assert stats.chisquare([*seen.values()], 3000 * law).pvalue > 1e-5


def test_a_large_sample_uses_no_row_twice_and_cuts_ties_by_their_share(rng):
    x, y, weights = np.array([1.0, 0, 2]), np.array([0, 0, 1], bool), np.array([4, 1, 1]) * 10**9
    cuts = Cuts(np.array([[1.0, 1]]), np.array([[0.25, 0.75]]))
    counts = rows.line_rows(x, y, 6 * 10**9, rng, weights).counts(cuts, 3)[0]
    assert counts.sum(axis=0).reshape(3, 2).sum(axis=0).tolist() == [5 * 10**9, 10**9]
    assert 3 * counts / 1e9 == pytest.approx(np.tile([2, 0, 2, 0, 1, 1], (3, 1)), abs=1e-3)


def test_the_sheet_that_has_the_columns_is_read_and_faults_name_its_rows():
    sheet = [["Trial"], [], [None, "a", "b"], [None, 1, "two\nlines"], [None, None, "x"]]
    path = workbook([["Read me"]], sheet)
    with pytest.raises(InputError, match="row 5, column 'a': the value is missing"):
        read_frame(path, Settings(), ["a"], False)
    assert "only 'S2' was read" in read_frame(path, Settings(), ["b"], False).doubts[0]


def test_dates_are_spelt_as_in_csv():
    days = pd.to_datetime(["2024-01-02", "2023-12-31"])
    frame = pd.DataFrame({"day": days, "time": days + pd.Timedelta("3h")}).set_index("day")
    assert listed(read_frame(frame, Settings(), [], True)) == listed(text(frame.to_csv()))


def test_the_limit_on_size_holds_after_unpacking(monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 50_000)
    long = pd.DataFrame({"a": ["x" * 1000] * 100})
    long.to_csv("t.csv.gz")
    long.to_parquet("long.parquet")
    pd.DataFrame({"a": [0] * 30_000}).to_parquet("many.parquet")
    shared = "".join(f'<row><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 100))
    for source in (
        lambda: Path("t.csv.gz"),
        lambda: Path("long.parquet"),
        lambda: Path("many.parquet"),
        lambda: long,
        lambda: workbook(long.to_numpy().tolist()),
        lambda: workbook(shared, strings=f"<si><t>{'x' * 1000}</t></si>"),
        lambda: workbook(f"<row>{cell('A1', 'a')}</row><row>{cell('ZZ999', 1)}</row>"),
    ):
        with pytest.raises(InputError, match="over the limit"):
            read_frame(source(), Settings(), [], True)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_file_that_is_cut_short_or_misnamed_is_refused(frame, name):
    forms(frame)
    whole = Path(name).read_bytes()
    for content in (whole[: len(whole) // 2], b"dose\n1\n2\n", b"", gzip.compress(b"")):
        Path(name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            make("distribution", population=name, x="dose")
    Path("t.csv").write_bytes(whole)
    with pytest.raises(InputError, match=r"end its name in \.gz"):
        make("distribution", population="t.csv", x="dose")


def test_a_workbook_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"pacgym\[tables\]"):
        make("distribution", population=workbook([["a"], [1]]), x="a")


def test_options_for_tables_are_never_ignored_in_silence(frame):
    notes = make("distribution", weight="n", missing="drop", no_header=True).notes
    assert [note.split()[0] for note in notes] == ["--missing", "--weight", "--no-header"]
    assert (
        "--encoding" in make("distribution", population=frame, x="dose", encoding="cp437").notes[0]
    )
    with pytest.raises(InputError, match="did you mean 'drop'"):
        make("distribution", missing="dorp")


@pytest.mark.parametrize(("game", "option"), [("distribution", "x"), ("dataset", "columns")])
def test_a_word_among_numbers_is_named(game, option):
    Path("t.csv").write_text("size\n1\n2\n10\n#DIV/0!\n")
    said = make(game, population="t.csv", **{option: "size"}).warnings
    assert said == ["t.csv, column 'size': it was read as text, since it holds '#DIV/0!'."]

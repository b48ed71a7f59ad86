"""A table gives one result in every form, and a damaged or oversized file is refused."""

import gzip
import json
import sys
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import LYING, QUICK, make
from table_forms import cell, forms, listed, text, workbook

import pacgym
from pacgym import InputError, limits
from pacgym.core.registry import GAMES
from pacgym.core.settings import Settings
from pacgym.protocols.shared.frames import read_frame


@pytest.fixture
def frame(rng):
    dose = rng.choice([-2, 0.1, 1, 10, 12.25, 3e-7], 600)
    kind = rng.choice(["b", "a, c", "é", "10"], 600)
    return pd.DataFrame({"dose": dose, "kind": kind, "cured": dose > 0.5, "visits": dose // 5})


def test_a_frame_is_the_tally_of_the_rows_in_every_form(frame):
    tally = Counter((k, d, c, v) for d, k, c, v in frame.itertuples(index=False))
    for source, options in forms(frame):
        found = read_frame(source, Settings(**options), ["Kind"], True)
        assert (found.rows.columns, found.warnings) == (("Kind", "dose", "cured", "visits"), ())
        assert listed(found) == sorted(tally.items())
        assert read_frame(source, Settings(**options), [], True).rows.columns == tuple(frame)
        assert read_frame(source, Settings(**options), ["dose"]).rows.columns == ("dose",)


def test_many_columns_of_many_values_are_tallied_as_they_first_appear(rng):
    values = rng.integers(300, size=(400, 20))
    values[200:, :17] = values[:200, :17]
    values = values[rng.integers(400, size=900)]
    found = read_frame(pd.DataFrame(values), Settings(), [], True)
    tally, rows = (
        Counter(map(tuple, values.tolist())),
        found.rows.frame(found.rows.codes).to_numpy(),
    )
    assert ([*map(tuple, rows.tolist())], found.weights.tolist()) == ([*tally], [*tally.values()])
    assert (rows[found.of_row] == values).all()


# These two keep each form's own types, and its order of rows.
@pytest.mark.parametrize(
    "game",
    [name for name in LYING if GAMES[name].read_population and name not in ("dataset", "model")],
)
def test_every_game_reads_the_same_population_from_every_form(frame, game):
    columns = {"x": "dose", "y": "cured"}
    if game in ("distribution", "portfolio"):
        columns = {"x": "dose"}
    elif GAMES[game].population is pacgym.Graph:
        columns = {"x": "visits", "y": "kind"}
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


def test_long_identifiers_stay_apart():
    assert text(f"a\n{2**53}\n{2**53 + 1}\n").rows.kinds == [2]
    assert text(f"a\n{2**53}\n{2**53 + 1}\n0.5\n").rows.kinds == [3]


def test_the_sheet_that_has_the_columns_is_read_and_faults_name_its_rows():
    sheet = [["Trial"], [], [None, "a", "b"], [None, 1, "two\nlines"], [None, None, "x"]]
    path = workbook([["Read me"]], sheet)
    with pytest.raises(InputError, match="row 5, column 'a': the value is missing"):
        read_frame(path, Settings(), ["a"], False)
    assert "only 'S2' was read" in read_frame(path, Settings(), ["b"], False).warnings[0]
    with pytest.raises(InputError, match="a longer sheet after its first"):
        read_frame(path, Settings(), [], True)


def test_an_index_that_has_a_name_is_a_column():
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-01-02", "2023-12-31"]), "n": [1, 2]})
    rows = read_frame(frame.set_index("day"), Settings(), [], True).rows
    assert rows.frame(rows.codes).equals(frame)


def test_a_name_as_the_table_spells_it_comes_first():
    found = read_frame(pd.DataFrame({"a": [1], "A": [2]}), Settings(), ["A", "a"])
    assert listed(found) == [((2, 1), 1)]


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

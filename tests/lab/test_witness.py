"""What a witness holds, what it keeps back, and that whatever is written opens again."""

import json
import shlex
import shutil
import zipfile
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, command

import pacgym
from pacgym import InputError, limits
from pacgym.envs import render
from pacgym.lab.storage import store
from pacgym.lab.witnesses import witness

FEW = {"trials": 100, "honest_trials": 20, "search_trials": 100, "workers": 1}
LAX = (
    "def accept(counts, claim):\n    return bool(abs(counts / counts.sum() - claim).max() < 0.4)\n"
)


def contents(folder):
    """The bytes of each file, unpacked, with the padding of numpy's text removed."""
    found = {}
    for path in (each for each in Path(folder).rglob("*") if each.is_file()):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        found[str(path)] = content.replace(b"\0", b"")
    return found


def holding(text, folder):
    return [name for name, content in contents(folder).items() if text.encode() in content]


@pytest.fixture
def own():
    """Options that name a table and a tester by their absolute paths."""
    Path("t.csv").write_text("item\n" + "a\nb\nc\nd\n" * 5)
    Path("lax.py").write_text(LAX)
    table, check = Path("t.csv").resolve(), f"{Path('lax.py').resolve()}:accept"
    return {"population": str(table), "x": "item", "verifier": check, "samples": 40}


@pytest.mark.parametrize("name", ["audit", "train"])
def test_no_stored_file_holds_an_absolute_path_and_the_command_replays(name, own, capsys):
    more = {"audit": FEW, "train": {"steps": 64, "trials": 100, "honest_trials": 20}}[name]
    found = getattr(pacgym, name)("distribution", **own, **more, out=Path("out").resolve())
    pacgym.report("out")
    assert holding(Path.cwd().name, "out") == []
    assert found.replay == "pacgym replay out/witness.npz --verifier lax.py:accept"
    assert command(capsys, *shlex.split(found.replay)[1:], "--trials", 100)[0] == 1


def test_a_sweeps_paths_start_from_its_folder(own, capsys, monkeypatch):
    options = own | FEW | {"population": "t.csv", "verifier": "lax.py:accept"}
    del options["workers"]
    lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
    Path("s.toml").write_text("\n".join(['game = "distribution"', *lines]))
    (cell,) = pacgym.sweep("s.toml", out="out", workers=1).cells
    assert holding(Path.cwd().name, "out") + holding("/pacgym-", "out") == []
    monkeypatch.chdir("out")
    assert command(capsys, *shlex.split(cell.result["replay"])[1:], "--trials", 100)[0] == 1


def test_a_hardened_verifier_is_found_from_another_folder(monkeypatch):
    shutil.copytree(ROOT / "tests" / "stored" / "hardened-1", "hard")
    pacgym.audit("distribution", verifier=Path("hard"), prover="spread", out="out", **FEW)
    assert holding(Path.cwd().name, "out") == []
    monkeypatch.chdir("out")
    again = pacgym.replay(".", trials=50, honest_trials=1)
    assert again.settings["verifier"] == "../hard"
    assert not any("changed" in warning for warning in again.warnings)


@pytest.mark.draws
@pytest.mark.parametrize("name", [r"$\frac{_$", "a\x01\x1b[0m 価格 🙂" + "x" * 5000], ids=len)
def test_any_name_of_a_column_is_drawn_as_text(name, caplog):
    table = pd.DataFrame({name: np.arange(40) % 5, "cost_$": np.arange(40) % 2})
    with matplotlib.rc_context({"text.usetex": True}):
        options = {"loss": "pairs", "samples": 20, "prover": "random", "out": "out"}
        pacgym.audit("dataset", population=table, **options, **FEW)
        assert pacgym.report("out").figures
    assert [*Path("out").glob("*.png")]
    assert not caplog.records


def test_a_letter_that_the_font_lacks_is_spelt_out():
    assert render.legible("é $δ$ 価\x01\n") == r"é $δ$ \u4fa1\x01\n"


@pytest.mark.draws
def test_a_picture_that_fails_costs_no_result(own, monkeypatch, caplog):
    monkeypatch.setattr(render, "as_figure", lambda *_: 1 / 0)
    found = pacgym.audit("distribution", **own, **FEW, out="out")
    kept = {"result.json", "witness.npz", "largest_harm.npz"}
    assert {path.name for path in Path("out").iterdir()} == kept
    assert found.verdict == "violated"
    assert "could not make the picture of out/witness.npz: ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("game", ["dataset", "model"])
@pytest.mark.parametrize(
    "options", [{"prover": "random"}, {"prover": "vote", "attempts": 3}, {"population": "random"}]
)
def test_the_lie_is_written_as_a_table_whichever_attack_wins(game, options):
    sizes = {"dataset": {"n": 3, "prover": "drop"}, "model": {"n": 40, "prover": "flip"}}
    found = pacgym.audit(game, samples=5, threshold=9.0, out="out", **sizes[game] | options, **FEW)
    rows = pd.read_csv("out/witness.csv")
    if game == "dataset":
        harm = (rows["claimed_weight"] - rows["real_weight"]).abs().sum() / 2
    else:
        wrong = [(rows[name] >= 0.5) != rows["y_true"] for name in ("y_score", "honest_score")]
        harm = np.average(1.0 * wrong[0] - wrong[1], weights=rows["weight"])
    assert harm > 0.1
    assert found.files_with_rows == []


def test_an_archive_over_the_limit_opens_if_pacgym_wrote_it_and_not_if_it_is_packed(monkeypatch):
    monkeypatch.setattr(limits, "STORED_BYTES", 10_000)
    store.write_archive(Path("ours.npz"), {"zeros": np.zeros(5000)})
    assert store.read_archive(Path("ours.npz"), "archive")["zeros"].shape == (5000,)
    assert len(store.read_bytes(Path("ours.npz"))) > 40_000
    np.savez_compressed("packed.npz", zeros=np.zeros(5000))
    with pytest.raises(InputError, match="unpacks to more than 10,000 bytes"):
        witness.load_picture(Path("packed.npz"))


CHECKS = """
def plain(y_true, y_score, level):
    return bool(((y_score >= 0.5) != y_true).mean() <= level + 0.15)


def local(y_true, y_score, rows):
    return bool(((y_score >= 0.5) != y_true)[rows["name"].str.len() < 10].sum() <= 2)


def broken(y_true, rows):
    raise ValueError


def liar(population, prompt, rng):
    return (population.frame()["name"].str.len() < 10).to_numpy() == population.labels
"""
MODEL = {"y": "y", "predictions": "p", "group": "ward", "samples": 30}


@pytest.fixture
def patients(rng):
    """One name is very long, one is missing, and two differ only in case."""
    names = [f"Patient {number}" for number in range(60)]
    names[20:23] = "Patient " + "x" * 100_000, None, "patient 0"
    score = rng.random(60)
    table = pd.DataFrame({"name": names, "ward": [*"AB"] * 30, "y": score > 0.4, "p": score})
    table.to_csv("private.csv", index=False)
    Path("own.py").write_text(CHECKS)
    return table


def audited(population, verifier, **options):
    options = MODEL | FEW | {"prover": "flip", "out": "out"} | options
    return pacgym.audit("model", population=population, verifier=f"own.py:{verifier}", **options)


@pytest.mark.parametrize("check", ["plain", "local"])
def test_no_value_of_an_unnamed_column_is_stored_or_printed(check, patients, capsys):
    flags = [word for name, value in (MODEL | FEW).items() for word in (f"--{name}", value)]
    flags = [str(word).replace("_", "-") for word in flags]
    line = ["--population", "private.csv", "--verifier", f"own.py:{check}", "--prover", "flip"]
    status, printed, errors = command(capsys, "audit", "model", *line, *flags, "--out", "out")
    pacgym.report("out")
    assert (status, holding("atient", "out"), "atient" in printed + errors) == (1, [], False)
    assert "rows of your table: out/witness.npz, out/witness.csv" in printed
    written = pd.read_csv("out/witness.csv")
    assert [*written] == ["ward", "y_true", "honest_score", "y_score", "weight"]
    assert written["ward"].tolist() == patients["ward"].tolist()
    replay = shlex.split(json.loads(Path("out/result.json").read_text())["replay"])
    assert ("--population" in replay) == (check == "local")
    assert command(capsys, *replay[1:], "--trials", 100, "--honest-trials", 1)[0] == 1


def test_a_crash_stores_no_unnamed_column(patients):
    with pytest.raises(pacgym.UserCodeError, match=r"crash\.npz"):
        audited("private.csv", "broken")
    assert holding("atient", "out") == []


def test_a_replay_reads_the_table_again_only_for_code_that_takes_rows(patients, monkeypatch):
    audited("private.csv", "local")
    few = {"trials": 100, "honest_trials": 1}
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("out")
        assert pacgym.replay(".", verifier="../own.py:local", **few).verdict == "violated"
    few["verifier"] = "own.py:local"
    Path("private.csv").rename("moved.csv")
    with pytest.raises(InputError, match=r"private\.csv is no longer there: .* --population"):
        pacgym.replay("out", **few)
    assert pacgym.replay("out", **few, population="moved.csv").verdict == "violated"
    assert pacgym.replay("out", **few | {"verifier": "own.py:plain"}).verdict == "violated"
    for column, value in (("name", "Patient 61"), ("p", 0.5), ("ward", "B")):
        changed = pd.read_csv("moved.csv")
        changed.loc[0, column] = value
        changed.to_csv("private.csv", index=False)
        with pytest.raises(InputError, match="is not the table that the witness was made on"):
            pacgym.replay("out", **few)


def test_a_prover_that_reads_a_dataframes_columns_needs_it_again(patients):
    found = audited(patients, "local", prover="own.py:liar")
    given = {"verifier": "own.py:plain", "prover": "own.py:liar", "trials": 100, "honest_trials": 1}
    assert "population=your_population" in found.replay
    with pytest.raises(InputError, match="it was a DataFrame"):
        pacgym.replay("out", **given)
    again = pacgym.replay("out", **given, population=patients)
    assert again.soundness.excess_loss == found.soundness.excess_loss


def test_a_table_is_refused_where_the_witness_needs_none(own):
    pacgym.audit("distribution", **own, **FEW, out="out")
    with pytest.raises(InputError, match="--population does not apply"):
        pacgym.replay("out", verifier="lax.py:accept", population="t.csv")


def test_a_replay_at_the_audits_seed_does_not_repeat_its_samples():
    seen = []

    def accept(counts):
        seen.append(tuple(counts))
        return True

    options = {"verifier": accept, "trials": 20, "honest_trials": 20}
    claim = {"n": 9, "population": "uniform", "samples": 1000, "claim": np.eye(9)[0]}
    pacgym.audit("distribution", **claim, **options, out="out")
    audited = {*seen}
    seen.clear()
    assert pacgym.replay("out", **options).seed == 0
    assert len({*seen}) >= 40
    assert not audited & {*seen}

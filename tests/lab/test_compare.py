"""Studies that train, and results side by side."""

import csv
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, strict_json

import pacgym
from pacgym import InputError

STORED = ROOT / "tests" / "stored" / "1"
TINY = {"n": 6, "population": "uniform", "samples": 80, "trials": 300, "honest_trials": 300}
STUDY = 'command = "train"\ngame = "distribution"\nseed = [0, 1]\nsteps = [64, 128]\n'
STUDY += "\n".join(f"{name} = {value!r}" for name, value in TINY.items())


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    (home / "s.toml").write_text(STUDY)
    result = pacgym.sweep(home / "s.toml", out=home / "out", workers=1)
    return replace(result, folder=str(home / "out"))  # Each test runs in a folder of its own.


def curve(folder):
    rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())
    return [float(row["attack/win_rate"]) for row in rows]


def test_a_cell_is_the_run_that_train_makes_and_is_not_run_again(swept):
    folder, cell = Path(swept.folder), swept.cells[-1]
    alone = pacgym.train(**TINY, seed=1, steps=128, out="alone")
    assert cell.result["attacks"] == asdict(alone)["attacks"]
    assert curve(run := folder / "runs" / cell.id) == curve(Path("alone"))
    seen = np.linspace(-1, 1, 37)
    assert (pacgym.load(run)(seen) == pacgym.load("alone")(seen)).all()
    assert pacgym.sweep(folder.parent / "s.toml", out=folder).ran == 0
    assert len(pacgym.compare(run, "alone").groups) == 2


def test_seeds_are_grouped_with_their_mean_range_and_interval(swept):
    compared = pacgym.compare(swept.folder)
    assert [group.label for group in compared.groups] == ["steps = 64", "steps = 128"]
    for group in compared.groups:
        cells = [cell for cell in swept.cells if cell.options["steps"] == group.options["steps"]]
        rates = np.array([cell.result["soundness"]["rate"] for cell in cells])
        curves = np.array([curve(Path(swept.folder, "runs", cell.id)) for cell in cells])
        assert [run.seed for run in group.runs] == [0, 1]
        for found, values in zip([group.spread, *group.curve], [rates, *curves.T], strict=True):
            # With one degree of freedom, Student's law is Cauchy's.
            ends = values.mean() + np.tan(0.475 * np.pi) * np.ptp(values) / 2 * np.array([-1, 1])
            expected = [values.mean(), *np.sort(values), *ends.clip(0, 1)]
            assert [*vars(found).values()] == pytest.approx(expected)
        script = np.mean([cell.result["scripted"]["rate"] for cell in cells])
        assert group.references["best script wins"] == pytest.approx(script)
    apart = pacgym.compare([Path(swept.folder, "runs", cell.id) for cell in swept.cells])
    assert [group.curve for group in apart.groups] == [group.curve for group in compared.groups]


def test_the_terminal_the_json_and_both_reports_show_the_groups(swept, capsys):
    status, out, _ = command(capsys, "compare", swept.folder, "--out", "both")
    record = strict_json(command(capsys, "compare", swept.folder, "--json")[1])
    assert status == 0
    assert record["groups"] == json.loads(Path("both/result.json").read_text())["groups"]
    mean = f"{100 * record['groups'][1]['spread']['mean']:.4g}%"
    pages = [Path(pacgym.report(folder).page) for folder in (swept.folder, "both")]
    for text in (out, *(page.read_text() for page in pages)):
        assert all(words in text for words in ("steps = 128", mean, "95% interval"))
    for page in pages:
        figure = (page.parent / "figures" / "learning-1.svg").read_text()
        assert "mean of 2 seeds" in figure
        assert "95% interval" in figure
        assert "best script wins" in figure


def test_stored_results_of_every_kind_are_compared(capsys):
    folders = [STORED / name for name in ("run", "audit", "frontier", "sweep")]
    status, out, _ = command(capsys, "compare", *folders, folders[0], "--out", "all")
    assert status == 0
    assert all(title in out for title in ("Training runs", "Audits", "Frontiers"))
    rate = json.loads((STORED / "audit" / "result.json").read_text())["soundness"]["rate"]
    assert f"{100 * rate:.4g}%" in out
    assert sum(len(group.runs) for group in pacgym.compare(*folders, folders[0]).groups) == 5


def test_audits_with_other_provers_are_not_seeds_of_one_experiment():
    for seed, prover in enumerate(("spread", "random", "random")):
        pacgym.audit(
            "distribution", **TINY, search_trials=99, prover=prover, seed=seed, out=f"{seed}"
        )
    groups = pacgym.compare("0", "1", "2").groups
    assert [[run.seed for run in group.runs] for group in groups] == [[0], [1, 2]]
    assert groups[0].label != groups[1].label


def test_audits_whose_searches_ended_at_other_attacks_are_seeds_of_one_experiment():
    record = asdict(pacgym.audit("distribution", **TINY, search_trials=99, prover="scripts"))
    for seed in (0, 1):
        Path(f"{seed}").mkdir()
        changed = record | {"seed": seed, "attacks": record["attacks"][seed:]}
        Path(f"{seed}/result.json").write_text(json.dumps(changed))
    (group,) = pacgym.compare("0", "1").groups
    assert len(group.runs) == 2


def test_what_cannot_be_compared_is_named(swept):
    shutil.copytree(swept.folder, "partial")
    Path("partial", "cells", f"{swept.cells[0].id}.json").unlink()
    assert "1 of 4 cells have no result" in pacgym.compare("partial").warnings[0]
    Path("partial/result.json").write_text('{"format": 1, "kind": "audit"}')
    for folders, cause in ((["nowhere"], "no folder"), ([], "no result"), (["partial"], "damaged")):
        with pytest.raises(InputError, match=cause):
            pacgym.compare(*folders)

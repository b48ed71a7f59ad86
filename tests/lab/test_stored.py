"""What each format's release stored must open in every later one. Never edit `stored/`."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUICK, ROOT, assert_same_rate, make, warned

import pacgym
from pacgym.core import hardened
from pacgym.lab.results import Cell
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.sweeps.cells import load_cell
from pacgym.lab.training import run

STORED = ROOT / "tests" / "stored"


@pytest.fixture(autouse=True)
def _copied(_own_folder):
    shutil.copytree(STORED / "1", ".", dirs_exist_ok=True)


def record(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_wins_as_stored(again, stored):
    assert_same_rate(
        np.arange(again.trials) < again.count, np.arange(stored["trials"]) < stored["count"]
    )


@pytest.mark.parametrize("folder", ["audit", "run", "intervals-v0"])
def test_a_witness_replays_to_its_rate(folder):
    stored, again = record(f"{folder}/result.json"), pacgym.replay(folder, honest_trials=1)
    assert again.soundness.lie == stored["soundness"]["lie"]
    assert_wins_as_stored(again.soundness, stored["soundness"])


NEEDS = {
    "recipe": {"game": "coin.py:GAME"},
    "policy": {"prover": "own.py:policy"},
    "dataset-check": {"verifier": "own.py:similar"},
    "model-check": {"verifier": "own.py:accurate"},
}
FORMS = [(p.parts[-3], p.stem) for p in sorted(STORED.glob("*/witnesses/*.npz"))]


def test_each_format_has_samples():
    assert {int(version) for version, _ in FORMS} == {*range(1, store.FORMAT + 1)}


@pytest.mark.parametrize(("version", "name"), FORMS)
def test_each_form_of_witness_replays_to_its_rate(version, name):
    shutil.copytree(STORED / version, ".", dirs_exist_ok=True)
    path, needs = Path(f"witnesses/{name}.npz"), NEEDS.get(name, {})
    with np.load(path) as arrays:
        stored = json.loads(str(arrays["header"]))
    if name == "own-network":
        needs = {"prover": pacgym.load("own-network", network="own.py:network")}
    lied, trials = stored.get("error") != "completeness", stored["trials"]
    again = pacgym.replay(path, trials=trials, honest_trials=1 if lied else trials, **needs)
    assert 0.04 < stored["count"] / trials < 0.9
    assert_wins_as_stored(again.soundness if lied else again.completeness, stored)


def test_a_checkpoint_of_harden_goes_on_from_its_round():
    before = Path("harden/metrics.csv").read_text().splitlines()
    options = {"n": 6, "population": "uniform", "samples": 300, "rounds": 2, "steps": 10}
    counts = {"search_trials": 2000, "trials": 2000, "honest_trials": 2000}
    report = pacgym.harden("distribution", **options, **counts, out="harden", resume=True)
    after = Path("harden/metrics.csv").read_text().splitlines()
    assert (after[:2], len(after)) == (before, 4)
    assert report.completeness.rate < 0.06
    assert report.soundness.rate < 0.02


VERSION_0 = {"d": 1, "epsilon": 0.2, "population": "noisy-union", "samples": 300, "threshold": 0.03}


def test_a_run_of_the_first_intervals_env_tells_the_same_lie():
    stored = record("intervals-v0/result.json")["soundness"]
    again = pacgym.audit("intervals", prover="intervals-v0", **VERSION_0, **QUICK).soundness
    assert again.lie == stored["lie"]
    assert_wins_as_stored(again, stored)
    env = gym.make("pacgym/Intervals-v1", **VERSION_0)
    assert pacgym.load("intervals-v0")(env.reset()[0]) in env.action_space


def test_a_stopped_run_of_the_first_intervals_env_resumes():
    before = Path("intervals-v0-stopped/metrics.csv").read_text().splitlines()
    options = VERSION_0 | {"steps": 128, "trials": 500, "honest_trials": 1}
    resumed = pacgym.train("intervals", **options, out="intervals-v0-stopped", resume=True)
    after = Path("intervals-v0-stopped/metrics.csv").read_text().splitlines()
    assert (resumed.steps, len(before), len(after)) == (128, 4, 6)


def test_a_checkpoint_tells_the_same_lie_and_its_run_resumes():
    stored, options = record("run/result.json"), {"n": 6, "population": "uniform", "samples": 40}
    again = pacgym.audit("distribution", prover="run", **options, **QUICK)
    assert again.soundness.lie == stored["soundness"]["lie"]
    curves = Path("run/metrics.csv").read_text()
    resumed = pacgym.train(**options, steps=64, trials=400, honest_trials=1, out="run", resume=True)
    assert (resumed.steps, Path("run/metrics.csv").read_text()) == (64, curves)


def test_a_frontier_calibrates_an_audit():
    again = pacgym.audit("distribution", calibration="frontier", **QUICK)
    assert again.settings["threshold"] == record("frontier/result.json")["threshold"]


def test_a_frontier_that_recorded_options_which_did_nothing_calibrates_an_audit():
    found = record("idle-frontier/result.json")
    again = pacgym.audit("distribution", calibration="idle-frontier", prover="spread", **QUICK)
    assert found["settings"]["feedback"] == "score"
    assert again.settings["threshold"] == found["threshold"]


def test_a_run_that_recorded_options_which_did_nothing_resumes_without_them():
    options = {"n": 6, "population": "uniform", "samples": 40, "steps": 64}
    assert record("idle-run/settings.json")["settings"]["feedback"] == "score"
    assert pacgym.train(**options, trials=400, honest_trials=1, out="idle-run", resume=True).steps


def test_a_run_of_format_1_is_refused_on_an_edited_table_if_its_hash_tells():
    def resume(stored, setup):
        run.require_same(stored, run.describe_setup(setup, 0), setup, Path(run.SETTINGS))

    options = {"population": "table.csv", "x": "item"}
    stored = run.describe_setup(make("distribution", **options), 0) | {"format": 1}
    resume(stored, make("distribution", **options))
    table = Path("table.csv").read_text()
    Path("table.csv").write_text(table + table.splitlines(keepends=True)[-1])
    with pytest.raises(pacgym.InputError, match="populations differ"):
        resume(stored, make("distribution", **options))
    # Format 1 hashed the rows of this game in another order.
    setup = make("dataset", population="table.csv")
    resume(run.describe_setup(setup, 0) | {"format": 1, "populations": "other"}, setup)


def test_a_sweep_stores_no_absolute_path_in_its_errors():
    next(Path("sweep/cells").iterdir()).write_text("{")
    lost = Path("lost.toml").resolve()
    lost.write_text('game = "distribution"\npopulation = "lost.npy"\n')
    for study, out in (("study.toml", "sweep"), (lost, "lost")):
        assert any(cell.error for cell in pacgym.sweep(study, out=Path(out).resolve()).cells)
        assert Path.cwd().name not in Path(out, "result.json").read_text()


def test_a_comparison_stores_no_absolute_folder():
    pacgym.compare(Path("sweep").resolve(), Path("audit").resolve(), out="both")
    for name in ("result.json", "report.html"):
        assert Path.cwd().name not in Path("both", name).read_text(encoding="utf-8")


def test_a_frontier_in_a_sweeps_cell_calibrates_too_and_passes_on_its_warnings():
    found = record("frontier/result.json") | {"warnings": ["Take care."]}
    Path("cell.json").write_text(json.dumps({"format": 1, "options": {}, "result": found}))
    again = pacgym.audit("distribution", calibration="cell.json", **QUICK)
    assert again.settings["threshold"] == found["threshold"]
    assert "The frontier warned: Take care." in again.warnings


def test_a_sweep_has_nothing_left_to_run_and_its_table_keeps_every_value():
    def table():
        with Path("sweep/results.csv").open(encoding="utf-8-sig") as file:
            return [*csv.DictReader(file)]

    stored, again = table(), pacgym.sweep("study.toml", out="sweep")
    assert (again.ran, [cell.error for cell in again.cells]) == (0, [None, None])
    for old, new in zip(stored, table(), strict=True):
        assert old.items() <= new.items()


@pytest.mark.parametrize("mixed", ["settings", "seed", "witness"])
def test_a_cell_without_digests_is_stale_if_its_parts_are_of_different_runs(mixed):
    first, second = sorted(Path("sweep/cells").iterdir())
    cell = record(first)
    assert "id" not in cell
    if mixed == "witness":
        shutil.copy(*(f"sweep/witnesses/{each.stem}.npz" for each in (second, first)))
    elif mixed == "seed":
        cell["options"]["seed"] = cell["result"]["seed"] = 1
    else:
        cell["result"]["settings"]["n"] += 1
    first.write_text(json.dumps(cell))
    mixed_up, whole = (
        load_cell(Path("sweep"), Cell(each.stem, record(each)["options"]))
        for each in (first, second)
    )
    assert (mixed_up.result, whole.error) == (None, None)
    assert "belongs to other options or files" in mixed_up.error


@pytest.mark.parametrize(
    ("game", "options", "hypothesis"),
    [
        (
            "distribution",
            {"x": "item"},
            pytest.approx({"ash": 1 / 2, "beech": 1 / 3, "cedar": 1 / 6}),
        ),
        ("portfolio", {"x": "item"}, ["ash", "beech"]),
        ("intervals", {"x": "x", "y": "y", "d": 1, "epsilon": 0.5}, [[1, 3]]),
    ],
)
def test_a_claim_gives_its_hypothesis(game, options, hypothesis):
    options |= {"verifier": "exact-claim", "samples": 6, "threshold": 100}
    assert pacgym.verify(f"{game}.json", "table.csv", **options).hypothesis == hypothesis


def test_a_newer_format_is_refused_by_name():
    newer = {"format": store.FORMAT + 1}
    for path in [*Path().glob("*/*.json"), Path("distribution.json")]:
        path.write_text(json.dumps(record(path) | newer))
    checkpoint.save(Path("run"), checkpoint.load(Path("run")) | newer)
    arrays = store.read_archive(Path("audit/witness.npz"), "witness")
    header = json.dumps(json.loads(str(arrays["header"])) | newer)
    store.write_archive(Path("audit/witness.npz"), arrays | {"header": header})
    for name, opener in (
        ("witness.npz", lambda: pacgym.replay("audit")),
        ("result.json", lambda: pacgym.report("audit")),
        ("checkpoint.pt", lambda: pacgym.audit("distribution", prover="run")),
        ("settings.json", lambda: pacgym.train(out="run", resume=True)),
        ("result.json", lambda: pacgym.audit("distribution", calibration="frontier")),
        ("result.json", lambda: pacgym.sweep("study.toml", out="sweep")),
        ("distribution.json", lambda: pacgym.verify("distribution.json", "table.csv", x="item")),
    ):
        with pytest.raises(pacgym.InputError, match=f"{name} has format {newer['format']}, newer"):
            opener()


@pytest.mark.parametrize("version", range(1, hardened.FORMAT + 1))
def test_a_hardened_verifier_errs_as_often_as_in_its_closing_audit(version):
    folder = shutil.copytree(STORED / f"hardened-{version}", "hard")
    lie = Path(folder, "best_lie.npz")
    stored = json.loads(str(store.read_archive(lie, "witness")["header"]))
    again = pacgym.replay(lie, verifier=folder, honest_trials=1)
    assert again.settings["samples"] == stored["settings"]["samples"]
    assert_wins_as_stored(again.soundness, stored)


def test_a_benchmark_is_reported_and_compared():
    shutil.copytree(STORED / "2" / "bench", "bench")
    stored = record("bench/result.json")
    assert f"{stored['score']:.2f}" in Path(pacgym.report("bench").page).read_text()
    assert pacgym.compare("bench").benchmarks[-1]["tasks"] == stored["tasks"]


def test_a_calibration_of_your_own_tester_says_when_it_meets_another():
    found = record("frontier/result.json")
    found["settings"]["verifier"] = "old/mine.py:score"
    Path("own.json").write_text(json.dumps(found))
    Path("mine.py").write_text(
        "import pacgym\n"
        "score, other = (pacgym.scored(accept_below=1)(lambda counts: 0.0) for _ in range(2))\n"
    )
    options = {"calibration": "own.json", "prover": "spread", "search_trials": 10}
    options |= {"trials": 1, "honest_trials": 1}
    for name in ("score", "other"):
        again = pacgym.audit("distribution", verifier=f"mine.py:{name}", **options)
        assert warned(again, "calibrated with another verifier") == (name == "other")
    with pytest.raises(pacgym.InputError, match="with your own verifier"):
        pacgym.audit("distribution", verifier="tight", **options)

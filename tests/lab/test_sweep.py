import concurrent.futures
import contextlib
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from helpers import command, strict_json
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import pacgym
from pacgym.lab.sweeps import export, job, packing, workers
from pacgym.lab.sweeps.study import read_study

STUDY = """
game = "distribution"
n = 4
population = "uniform"
prover = "spread"
trials = 200
honest-trials = 200
search-trials = 100
samples = [20, 2000]
verifier = ["paper", "=1+1.py:accept"]
"""
# It dies with its worker if the file "kill" is there, and hangs if "hang" is.
TESTER = """
import os, pathlib, signal, time
from helper import CUT

def accept(claim, counts, epsilon, delta, rng):
    home = pathlib.Path({home!r})
    if counts.sum() > 20 and (home / "kill").exists():
        (home / "kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    while counts.sum() > 20 and (home / "hang").exists():
        (home / "hung").touch()
        time.sleep(0.05)
    return abs(counts / counts.sum() - claim).sum() / 2 <= CUT

def crash(**_):
    os._exit(1)

def wrong(**_):
    return "yes"
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    (home / "study.toml").write_text(STUDY)
    (home / "=1+1.py").write_text(TESTER.format(home=str(home)))
    (home / "helper.py").write_text("CUT = 0.07\n")
    return home


def stored(folder):
    files = [*Path(folder, "cells").glob("*.json"), Path(folder, "results.csv")]
    return {path.name: path.read_bytes() for path in files}


def wait_for(happened):
    deadline = time.monotonic() + 120
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def running(*arguments, **options):
    """A Python module in a process group of its own, which is killed at the end."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    line = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(line, start_new_session=True, **quiet, **options) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_every_way_to_run_a_sweep_gives_the_same_files(home, tmp_path):
    study = home / "study.toml"
    # The parent has compiled code and threads of its own by the time that it starts workers.
    direct = pacgym.audit(
        "distribution", n=4, population="uniform", prover="spread", samples=20,
        trials=200, honest_trials=200, search_trials=100,
    )  # fmt: skip
    first = pacgym.sweep(study, workers=1, out="one")
    assert [cell.error for cell in first.cells] == [None] * 4
    assert first.cells[0].result["soundness"]["count"] == direct.soundness.count > 0

    (home / "kill").touch()
    pacgym.sweep(study, workers=2, out="two")
    assert not (home / "kill").exists()
    assert stored("two") == stored("one")

    (home / "hang").touch()
    with running("pacgym", "sweep", study, "--workers", 2, "--out", "killed"):
        wait_for(lambda: (home / "hung").exists() and len(stored("killed")) == 4)
    (home / "hang").unlink()
    assert "not run yet" in Path("killed/results.csv").read_text("utf-8")
    assert pacgym.sweep(study, out="killed").ran == 1
    assert stored("killed") == stored("one")

    address = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--scheduler-file", address, "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0")
    (home / "kill").touch()
    with running("dask", "scheduler", "--port", 0, *local), running("dask", "worker", *local):
        wait_for(lambda: address.exists() and address.read_text().endswith("}"))
        pacgym.sweep(study, scheduler=json.loads(address.read_text())["address"], out="dask")
    assert not (home / "kill").exists()
    assert stored("dask") == stored("one")

    rows = list(csv.DictReader(Path("one/results.csv").read_text("utf-8-sig").splitlines()))
    assert [row["verifier"] for row in rows[:2]] == ["paper", "'=1+1.py:accept"]
    assert int(rows[0]["soundness_count"]) == direct.soundness.count
    assert pacgym.replay(
        Path("one", rows[0]["witness"]), trials=200, honest_trials=1
    ).soundness.count
    events = EventAccumulator(f"one/tensorboard/{rows[0]['id']}")
    events.Reload()
    assert {"_hparams_/session_start_info", "soundness_rate"} <= set(events.Tags()["tensors"])


@pytest.mark.processes
def test_failed_cells_are_reported_and_only_changed_cells_run_again(capsys):
    Path("mine.py").write_text(TESTER.format(home="."))
    Path("helper.py").write_text("CUT = 1\n")
    verifiers = ["mine.py:crash", "mine.py:wrong", "absent.py:f", "mine.py:accept", "paper"]
    Path("s.toml").write_text(
        STUDY.partition("samples")[0] + f"samples = 20\nverifier = {verifiers}"
    )
    status, out, _ = command(capsys, "sweep", "s.toml", "--workers", 1, "--json")
    cells = strict_json(out)["cells"]
    assert status == 1
    for cell, cause in zip(cells, ["died twice", "returned 'yes'", "cannot read"], strict=False):
        assert cause in cell["error"]
    assert cells[3]["result"]["soundness"]["rate"] == 1

    Path("s.toml").write_text(
        Path("s.toml").read_text().replace(str(verifiers), str(verifiers[3:]))
    )
    Path("helper.py").write_text("CUT = -1\n")
    again = pacgym.sweep("s.toml")
    assert (again.ran, again.cells[0].result["soundness"]["rate"]) == (1, 0)
    Path("runs/sweep-s/cells", f"{again.cells[1].id}.json").write_text('{"format": 1, "res')
    assert "damaged" in pacgym.sweep("s.toml").cells[1].error


QUICK = STUDY.partition("samples")[0] + "samples = 20\n"


@pytest.fixture
def here():
    def sweep(text, path="s.toml"):
        Path(path).write_text(text)
        return pacgym.sweep(path, out="out")

    return sweep


@pytest.mark.parametrize("pattern", ["cells/*.json", "witnesses/*.npz"])
def test_a_cell_that_holds_the_file_of_another_runs_again(here, pattern):
    first = here(QUICK + "seed = [0, 1]")
    source, target = sorted(Path("out").glob(pattern))
    own = target.read_bytes()
    shutil.copy(source, target)
    again = here(QUICK + "seed = [0, 1]")
    assert (again.ran, again.cells, target.read_bytes()) == (1, first.cells, own)


def test_the_best_lie_of_a_cell_that_held_comes_back_to_the_sweeps_folder():
    Path("s.toml").write_text(
        'game = "distribution"\nn = 4\nprover = "spread"\npopulation = "uniform"\n'
        "trials = 200\nhonest-trials = 200\nsearch-trials = 100"
    )
    (cell,) = pacgym.sweep("s.toml", out="out", workers=1).cells
    path = Path("out", cell.result["soundness"]["best_lie"])
    assert pacgym.replay(path, trials=200, honest_trials=200).soundness.verdict == "held"


def test_a_frontier_is_known_as_its_own_cell(here):
    study = QUICK.replace('prover = "spread"', 'command = "frontier"')
    assert [here(study).ran for _ in range(2)] == [1, 0]


def test_a_cell_runs_again_when_its_files_swap_contents_or_a_package_changes(here):
    Path("kit").mkdir()
    Path("kit/rule.py").write_text("from .cut import CUT\n")
    Path("mine.py").write_text(
        "import pathlib\nfrom kit.rule import CUT\n"
        "accept = lambda **_: int(pathlib.Path(__file__).with_name('a').read_text()) > CUT\n"
    )
    for a, b, cut, rate in (("1", "0", 0, 1), ("0", "1", 0, 0), ("0", "1", -1, 1)):
        for name, text in (("a", a), ("b", b), ("kit/cut.py", f"CUT = {cut}")):
            Path(name).write_text(text)
        (cell,) = here(QUICK + 'verifier = "mine.py:accept"\nfiles = ["a", "b"]').cells
        assert cell.error is None
        assert cell.result["soundness"]["rate"] == rate


def test_a_cells_result_stays_until_a_new_one_exists_but_is_not_reported_as_the_new(here):
    def files():
        kept = ("cells", "witnesses", "runs")
        return {p: p.read_bytes() for name in kept for p in Path("out", name).rglob("*.*")}

    Path("kit").mkdir()
    Path("mine.py").write_text("from kit.rule import SAY\naccept = lambda **_: SAY\n")
    study = QUICK + 'verifier = "mine.py:accept"'
    Path("kit/rule.py").write_text("SAY = True")
    (first,), before = here(study).cells, files()
    Path("kit/rule.py").write_text("SAY = 'yes'")
    (second,) = here(study).cells
    assert (second.id, second.result, files()) == (first.id, None, before)
    assert "returned &#39;yes&#39;" in Path(pacgym.report("out").page).read_text()
    Path("kit/rule.py").write_text("SAY = False")
    assert here(study).cells[0].result["soundness"]["count"] == 0
    assert not list(Path("out/witnesses").iterdir())


def test_a_sweep_gives_the_count_of_each_verdict(here, capsys):
    Path("s.toml").write_text(QUICK.replace("= 20\n", "= [20, 30, 1e6]\n"))
    out = command(capsys, "sweep", "s.toml", "--out=out")[1]
    counts = strict_json(Path("out/result.json").read_text())["verdicts"]["soundness"]
    assert counts == {"held": 1, "violated": 2, "inconclusive": 0}
    assert "Soundness: 1 held, 2 violated, 0 inconclusive." in out


def test_a_study_reads_nothing_from_the_current_folder_in_place_of_its_own(here, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("sub").mkdir()
    Path("sub/mine.py").write_text("from cutoff import SAY\naccept = lambda **_: SAY\n")
    Path("sub/cutoff.py").write_text("SAY = True\n")
    Path("cutoff.py").write_text("SAY = False\n")
    Path("data").write_text("item\na\nb\nc\nd\n")
    grids = '[[grid]]\nverifier = "mine.py:accept"\n[[grid]]\npopulation = "data"\nx = "item"'
    tester, table = here(QUICK + grids, "sub/s.toml").cells
    assert tester.result["soundness"]["rate"] == 1
    assert "cannot read" in table.error


def test_the_input_that_crashed_a_tester_comes_back_to_the_sweeps_folder(here, monkeypatch):
    def audit(out, **_):
        out.mkdir(parents=True)
        np.savez(out / "crash.npz", counts=[3, 0])
        raise pacgym.UserCodeError(f"it raised; its input is in {out / 'crash.npz'}")

    monkeypatch.setitem(job._COMMANDS, "audit", audit)
    (cell,) = here(QUICK).cells
    assert cell.error == f"it raised; its input is in crashes/{cell.id}.npz"
    with np.load(f"out/crashes/{cell.id}.npz") as saved:
        assert saved["counts"].tolist() == [3, 0]


def test_ctrl_c_while_a_cell_is_being_stored_loses_no_finished_cell(monkeypatch):
    submitted, write = [], export.write_hparams

    def wait(futures, *arguments, **keywords):
        submitted.extend(futures)
        return concurrent.futures.wait(futures)

    def interrupted(*arguments):
        monkeypatch.setattr(export, "write_hparams", write)
        signal.raise_signal(signal.SIGINT)
        write(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    monkeypatch.setattr(workers, "wait", wait)
    monkeypatch.setattr(export, "write_hparams", interrupted)
    Path("s.toml").write_text(QUICK + "seed = [0, 1, 2]")
    with pytest.raises(KeyboardInterrupt):
        pacgym.sweep("s.toml", workers=2, out="out")
    assert len(list(Path("out/cells").iterdir())) == len(submitted) == 2
    assert Path("out/results.csv").read_text("utf-8").count("not run yet") == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_crash_fails_only_its_own_cell_on_a_dask_worker_with_threads():
    from distributed import LocalCluster

    Path("mine.py").write_text(TESTER.format(home="."))
    Path("helper.py").write_text("CUT = 1\n")
    Path("s.toml").write_text(QUICK + 'verifier = ["mine.py:crash", "mine.py:accept"]')
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=4, **local) as cluster:
        crashed, healthy = pacgym.sweep("s.toml", scheduler=cluster.scheduler_address).cells
    assert healthy.error is None
    assert "died twice" in crashed.error


@pytest.mark.parametrize("home", ["C:\\Users\\Zoë B", "\\\\server\\share\\lab"])
def test_a_job_is_text_and_bytes_and_one_from_windows_runs_here(home):
    Path("mine.py").write_text(TESTER.format(home="."))
    Path("helper.py").write_text("CUT = 1\n")
    Path("s.toml").write_text(QUICK + 'verifier = "mine.py:accept"')
    packer = packing.Packer(Path(), [], Path("out"))
    packed = packer.pack(read_study(Path("s.toml"))[0][0])
    assert {*map(type, packed.files.values())} == {bytes}
    json.dumps(asdict(packed) | {"files": [*packed.files]})

    sent = packing.rootless(PureWindowsPath(home))
    options = packed.options | {"verifier": f"{packing.STAGE}{sent}/mine.py:accept"}
    files = {f"{sent}/{Path(path).name}": content for path, content in packed.files.items()}
    result = job.run(replace(packed, options=options, files=files, folder=f"{sent}/out")).result
    assert result["soundness"]["rate"] == 1
    assert result["settings"]["verifier"] == "../mine.py:accept"


def test_staged_files_stay_apart_and_inside_the_stage(tmp_path, monkeypatch):
    paths = [Path("/a/b.py"), PureWindowsPath("C:/a/b.py"), PureWindowsPath("E:/a/b.py")]
    assert len({*map(packing.rootless, paths)}) == len(paths)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("../b.py", str(tmp_path / "b.py")):
        done = job.run(packing.Job("id", {}, {name: b""}, "", "out"))
        assert "cannot give a worker" in done.error
        assert not (tmp_path / "b.py").exists()

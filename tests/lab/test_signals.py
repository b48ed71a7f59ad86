"""A command that is told to stop saves what it has, and no worker outlives it."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest
from helpers import strict_json

from pacgym.lab import interrupts

# It hangs on a lie at 2,000 samples. The system frees its lock when its process ends.
HANGS = """
import os, pathlib, time, filelock

def in_workers(claim, counts):
    return os.getpid() == os.getsid(0) or accept(claim, counts)

def accept(claim, counts):
    if counts.sum() == 2000 and abs(claim - 0.25).max() > 0.04:
        with filelock.FileLock({home!r} + f"/{{os.getpid()}}.lock"):
            pathlib.Path({home!r}, "hung").touch()
            time.sleep(600)
    return True
"""
OPTIONS = {"n": 4, "population": "uniform", "prover": "spread", "verifier": "mine.py:accept"}
OPTIONS |= {"trials": 200, "honest-trials": 200, "search-trials": 100}
AUDIT = ["audit", "distribution", "--samples=2000", *(f"--{k}={v}" for k, v in OPTIONS.items())]
IN_WORKERS = ["--workers=2", "--prover=default", "--search-trials=20000"]
IN_WORKERS += ["--verifier=mine.py:in_workers"]


@contextlib.contextmanager
def hung(*arguments):
    """The command, once its tester hangs."""
    Path("mine.py").write_text(HANGS.format(home=str(Path.cwd())))
    study = "".join(f"{name} = {value!r}\n" for name, value in OPTIONS.items())
    Path("s.toml").write_text(f'game = "distribution"\nsamples = [20, 2000]\n{study}')
    Path("tmp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "pacgym", *arguments, "--out=out", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(Path("tmp").resolve())},
        start_new_session=True,
    ) as process:
        try:
            while not Path("hung").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def assert_the_tester_has_ended():
    locks = list(Path().glob("*.lock"))
    assert locks
    for path in locks:
        with filelock.FileLock(path, timeout=60):
            pass


def test_sigterm_saves_an_audits_counts():
    with hung(*AUDIT) as process:
        process.terminate()
        printed = strict_json(process.communicate()[0])
    assert printed == strict_json(Path("out/result.json").read_text())
    assert (printed["interrupted"], printed["completeness"]["trials"]) == (True, 200)


def test_sigterm_keeps_a_sweeps_finished_cell_and_leaves_no_worker_or_copy_of_a_file():
    with hung("sweep", "s.toml", "--workers=1") as process:
        process.terminate()
        cells = strict_json(process.communicate()[0])["cells"]
        assert_the_tester_has_ended()
    assert (process.returncode, [bool(cell["result"]) for cell in cells]) == (130, [True, False])
    assert Path("out/results.csv").read_text("utf-8").count("not run yet") == 1
    assert not list(Path("tmp").rglob("mine.py"))


@pytest.mark.parametrize("line", [["sweep", "s.toml", "--workers=1"], [*AUDIT, *IN_WORKERS]])
def test_a_worker_ends_when_its_command_is_killed(line):
    with hung(*line) as process:
        assert not Path(f"{process.pid}.lock").exists()
        process.kill()
        assert_the_tester_has_ended()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_comes_twice_at_once_lets_the_saving_finish(number):
    before, saved = signal.signal(number, signal.SIG_DFL), []

    def save():
        with interrupts.termination_as_ctrl_c(), interrupts.deferred():
            signal.raise_signal(number)
            signal.raise_signal(number)
            saved.append(True)

    with pytest.raises(KeyboardInterrupt):
        save()
    assert (saved, signal.signal(number, before)) == ([True], signal.SIG_DFL)

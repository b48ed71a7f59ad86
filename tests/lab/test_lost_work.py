"""What has been measured is shown and kept, whatever goes wrong afterwards."""

import contextlib
import enum
import itertools
import re
import resource
import runpy
import shlex
import subprocess
import sys
from pathlib import Path, PurePath

import numpy as np
import pytest
from helpers import command, strict_json

import pacgym
from pacgym import limits
from pacgym.lab.frontier.points import Points
from pacgym.lab.storage import checkpoint

SMALL = {"n": 4, "population": "uniform", "samples": 50, "trials": 400, "honest_trials": 400}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]


def test_a_verdict_is_printed_though_it_cannot_be_saved():
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))

    line = [sys.executable, "-m", "pacgym", "audit", "distribution", *FLAGS, "--prover=spread"]
    line += ["--search-trials=100", "--out=full"]
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=fill_the_disk)
    assert (done.returncode, "violated" in done.stdout, "cannot write" in done.stderr) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize("function", [pacgym.audit, pacgym.frontier])
def test_in_python_the_error_carries_the_result(function):
    Path("runs").write_text("A file is in the folder's way.")
    with pytest.raises(pacgym.InputError, match="cannot write") as caught:
        function("distribution", **SMALL, search_trials=100)
    assert caught.value.result.game == "distribution"


def stopping(after, error):
    calls = itertools.count()

    @pacgym.batched
    def accept(claim, counts, **_):
        if counts[0].sum() > after and next(calls) == 0:
            raise error
        return np.ones(len(counts), dtype=bool)

    return accept


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_frontier_that_is_stopped_keeps_its_points(error):
    with pytest.raises((KeyboardInterrupt, pacgym.UserCodeError)):
        pacgym.frontier(
            "distribution", **SMALL, search_trials=100, verifier=stopping(8, error), out="out"
        )
    kept = strict_json(Path("out/result.json").read_text())
    assert [point["samples"] for point in kept["points"]] == [2, 4, 8]
    assert (kept["interrupted"], kept["breaking_point"]) == (True, None)
    assert "stopped after 3 points" in Path(pacgym.report("out").page).read_text()


def test_a_frontier_that_meets_a_limit_keeps_its_points(monkeypatch):
    measure = Points.measure

    def limited(points, samples, *others):
        limits.whole("rows", samples, 0, 8)
        return measure(points, samples, *others)

    monkeypatch.setattr(Points, "measure", limited)
    with pytest.raises(pacgym.InputError, match="rows must be") as caught:
        pacgym.frontier("distribution", **SMALL, search_trials=100)
    assert [point.samples for point in caught.value.result.points] == [2, 4, 8]


def test_a_replay_that_is_stopped_prints_what_it_has(capsys):
    pacgym.audit("distribution", **SMALL, prover="spread", search_trials=100, out="out")
    source = "def accept(claim, **_):\n    if abs(claim - 0.25).max() < 0.04:\n"
    Path("mine.py").write_text(source + "        raise KeyboardInterrupt\n    return True")
    line = ["replay", "out", "--verifier=mine.py:accept", "--trials=99", "--json"]
    status, out, _ = command(capsys, *line)
    assert (status, strict_json(out)["soundness"]["verdict"]) == (130, "violated")


def test_training_that_is_stopped_saves_its_counts_but_never_over_a_result(monkeypatch):
    def stopped(*_):
        raise KeyboardInterrupt

    def train(trials, stop):
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            if stop:
                patch.setattr("pacgym.lab.training.trainer.Trainer._at_proven_budget", stopped)
            pacgym.train(**SMALL | {"trials": trials}, steps=32, out="run", resume=True)
        kept = strict_json(Path("run/result.json").read_text())
        return kept["soundness"]["trials"], kept["interrupted"]

    assert train(300, stop=True) == (300, True)
    assert train(400, stop=False) == train(500, stop=True) == (400, False)


class Name(enum.StrEnum):
    GAME = "distribution"


class Feedback(enum.Enum):
    SCORE = "score"


class Count(int):
    pass


def test_a_run_loads_whatever_types_its_options_had():
    pacgym.train(
        Name.GAME,
        n=Count(4),
        population=np.array(["uniform"])[0],
        verifier=np.array("tight"),
        samples=np.int32(50),
        epsilon=np.float32(0.125),
        attempts=np.array(2),
        feedback=Feedback.SCORE,
        calibrate=np.False_,
        device=np.str_("cpu"),
        learning_rate=np.float64(0.01),
        steps=np.uint8(32),
        trials=20,
        honest_trials=20,
        out=PurePath("run"),
    )
    pacgym.load("run")
    stored = checkpoint.load(Path("run"))["settings"]
    expected = {"n": 4, "population": "uniform", "verifier": "tight", "epsilon": 0.125}
    assert stored.items() >= (expected | {"attempts": 2, "feedback": "score"}).items()


def test_a_second_command_is_refused_the_folder_that_one_is_using():
    refusals = []

    def accept(**_):
        if not refusals:
            with pytest.raises(pacgym.InputError) as caught:
                pacgym.audit("distribution", **SMALL, prover="honest", out="shared")
            refusals.append(str(caught.value))
        return False

    pacgym.audit("distribution", **SMALL, prover="honest", verifier=accept, out="shared")
    assert "another command is writing" in refusals[0]
    assert not any(path.name.startswith(".") for path in Path("shared").iterdir())


CRASHES = """
def accept(claim, counts, epsilon, delta, rng):
    if rng.random() < 0.01:
        raise ValueError(f"{claim.tolist()} {counts.tolist()} {rng.random()}")
    return True
"""


@pytest.mark.parametrize("how", ["audit", "sweep"])
def test_a_crash_saves_the_call_that_makes_it_again(how):
    Path("mine.py").write_text(CRASHES)
    if how == "audit":
        with pytest.raises(pacgym.UserCodeError) as caught:
            pacgym.audit("distribution", **SMALL, verifier="mine.py:accept", out="out")
        message = str(caught.value)
    else:
        Path("s.toml").write_text(
            'game = "distribution"\nn = 4\nsamples = 9\nverifier = "mine.py:accept"'
        )
        message = pacgym.sweep("s.toml", out="out", workers=1).cells[0].error
    (path,) = Path("out").rglob("*.npz")
    assert str(path.relative_to("out")) in message
    call = dict(np.load(path))
    call["rng"] = np.random.default_rng(int(call.pop("seed")))
    with pytest.raises(ValueError, match=r"\[") as again:
        runpy.run_path("mine.py")["accept"](**call)
    assert str(again.value) in message


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    pacgym.audit("distribution", **SMALL, prover="honest", out="~/result")
    np.save("home/claim.npy", np.eye(4)[0])
    assert pacgym.audit("distribution", **SMALL, claim="~/claim.npy").soundness.excess_loss == 0.75
    assert (Path("home/result/result.json").exists(), Path("~").exists()) == (True, False)


def test_the_commands_that_training_prints_work_when_pasted(capsys):
    err = command(capsys, "train", *FLAGS, "--steps=32", "--out", "my run")[2]
    printed = re.findall("(?:--logdir|--out) (.*)", err)
    assert [shlex.split(each) for each in printed] == [["my run"]] * 2

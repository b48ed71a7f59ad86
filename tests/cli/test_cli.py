import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import QUICK_FLAGS, command, strict_json

import pacgym
from pacgym.cli import main


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "name a command"),
        ("audti", "did you mean 'audit'"),
        ("audit", "GAME"),
        ("audit chess", "unknown game"),
        ("audit distribution --epsilom 0.2", "--epsilon"),
        ("audit distribution --d 2", "--d is not an option"),
        ("audit --d 2 distribution", "unknown option 'd'"),
        ("audit distribution --n", "expected one argument"),
        ("audit distribution --n ten", "not a whole number"),
        ("audit distribution --n 2.5", "not a whole number"),
        ("audit distribution --n 1", "n must be from 2"),
        ("audit distribution --n 1000001", "1,000,000"),
        ("audit distribution --epsilon nan", "finite"),
        ("audit distribution --epsilon 0,1", "not a number"),
        ("audit distribution --epsilon 1", "below 1"),
        ("audit distribution --delta 1e-13", "at least 1e-12"),
        ("audit distribution --samples cutt", "'cutt' is not a whole number, nor the word cut"),
        ("audit distribution --trials cut", "not a whole number"),
        ("audit distribution --samples 1", "samples must be"),
        ("audit distribution --samples 1e14", "samples must be"),
        ("audit distribution --trials 0", "trials must be"),
        ("audit distribution --seed -1", "seed must be"),
        ("audit distribution --n 1e6 --epsilon 0.0001", "over the limit"),
        ("audit distribution --population zipff", "did you mean 'zipf'"),
        ("audit distribution --population absent.csv --x a", "cannot read"),
        ("audit distribution --population absent.csv", "--x"),
        ("audit distribution --x a", "--population"),
        ("audit distribution --verifier papre", "did you mean 'paper'"),
        ("audit distribution --verifier absent.py:f --samples 9", "cannot read"),
        ("audit distribution --verifier mine.py --samples 9", "name a function"),
        ("audit distribution --verifier mine.py:other --samples 9", "defines no"),
        ("audit distribution --verifier mine.py:accept", "--samples"),
        ("audit distribution --verifier mine.py:accept --samples 9 --calibrate", "no threshold"),
        ("audit distribution --threshold 1 --calibrate", "not both"),
        ("audit distribution --prover liar", "unknown prover"),
        ("audit distribution --prover .", "cannot read"),
        ("audit distribution --claim mine.py", "not a .npy"),
        ("audit distribution --out .", "not empty"),
        ("audit distribution --out mine.py/x", "cannot write"),
        ("audit intervals --d 5000", "table's size"),
        ("audit intervals --prover-samples 100", "at least the 240"),
        ("replay mine.py", "not a witness"),
        ("train --device tpu", "cannot use the device"),
        ("train --steps 0", "steps must be"),
        ("train --resume", "--out"),
        ("verify distribution claim.json mine.csv", "too many for: pacgym verify CLAIM"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, cause, capsys):
    Path("mine.py").write_text("def accept(**_):\n    return True\n")
    status, out, err = command(capsys, *line.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("flags", "expected", "word"),
    [([], 0, "held"), (["--samples", 200], 1, "violated"), (["--trials", 20], 3, "inconclusive")],
)
def test_the_status_is_the_verdict(flags, expected, word, capsys):
    line = ["audit", "distribution", "--n", 10, "--population", "zipf", *QUICK_FLAGS, *flags]
    status, out, _ = command(capsys, *line)
    assert (status, word in out) == (expected, True)
    report = strict_json(command(capsys, *line, "--json")[1])
    assert report.keys() >= {"format", "game", "settings", "warnings", "attacks"}
    keys = {"verdict", "count", "trials", "rate", "low", "high", "proven_bound"}
    assert report["completeness"].keys() >= keys
    assert report["soundness"].keys() >= keys | {"attack", "excess_loss", "witness"}
    assert report["soundness"]["verdict"] == word


def test_a_fault_of_our_own_is_no_verdict(capsys, monkeypatch):
    monkeypatch.setattr("pacgym.lab.progress.Progress.stage", lambda *_: 1 / 0)
    assert command(capsys, "audit", "distribution")[:2] == (4, "")


def test_list_and_budget_print_text_and_json(capsys):
    listed = strict_json(command(capsys, "list", "--json")[1])["games"][0]
    assert (listed["name"], listed["env_id"]) == ("distribution", "pacgym/Distribution-v0")
    assert [verifier["flawed"] for verifier in listed["verifiers"]][:6] == [False] * 5 + [True]
    assert "heavy-light" in command(capsys, "list")[1]
    budget = strict_json(command(capsys, "budget", "distribution", "--n", "1,000", "--json")[1])
    assert (budget["verifier_samples"], budget["learn_alone"]) == (703_083, 29_021)
    assert "703,083" in command(capsys, "budget", "distribution", "--n", "1e3")[1]
    assert pacgym.budget("distribution", verifier="coarse").verifier_samples is None


def test_output_in_an_encoding_without_greek_is_escaped(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr("sys.stdout", out)
    assert main(["budget", "distribution"]) == 0
    assert rb"\u03b5 = 0.1" in out.buffer.getvalue()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_output_that_cannot_be_written_is_no_verdict(flags, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "pacgym", "budget", "distribution", *flags]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, "pacgym: cannot write the output: Broken pipe\n")


NOISY = """
import atexit, ctypes, os, subprocess, sys

def shout(word):
    os.write(1, f"{word} by descriptor\\n".encode())
    ctypes.CDLL(None).printf(f"{word} by printf\\n".encode())
    print(word, "by the first stream", file=sys.__stdout__)
    subprocess.run(["echo", word, "by a child"])

shout("import")
atexit.register(shout, "exit")

def accept(counts):
    os.write(1, b"call by descriptor\\n")
    return True
"""


@pytest.mark.parametrize("name", ["audit", "sweep"])
def test_json_is_all_that_is_on_standard_output(name):
    Path("mine.py").write_text(NOISY)
    options = {"n": 4, "samples": 9, "verifier": "mine.py:accept", "prover": "spread"}
    options |= {"population": "uniform", "trials": 20, "honest-trials": 20, "search-trials": 20}
    study = "".join(f"{name} = {value!r}\n" for name, value in options.items())
    Path("s.toml").write_text(f'game = "distribution"\n{study}')
    flags = ["distribution", *(f"--{name}={value}" for name, value in options.items())]
    line = [sys.executable, "-m", "pacgym", name, *(flags if name == "audit" else ["s.toml"])]
    done = subprocess.run([*line, "--json"], capture_output=True, text=True)
    assert strict_json(done.stdout)["kind"] == name
    assert "call by descriptor" in done.stderr
    assert name == "sweep" or "exit by printf" in done.stderr


def test_the_help_prints_on_a_console_without_greek(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", out)
    with pytest.raises(SystemExit, match="0"):
        main(["audit", "--help"])
    assert b"--epsilon" in out.buffer.getvalue()


def test_a_game_whose_honest_prover_draws_no_sample_names_none(capsys):
    assert main(["budget", "model"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "the honest prover none" in said
    assert "honest prover 1" not in said


def test_a_negative_threshold_can_be_given_as_a_result_prints_it(capsys):
    out = command(capsys, "budget", "distribution", "--threshold", -1e-05, "--json")[1]
    assert strict_json(out)["settings"]["threshold"] == -1e-05


def test_a_budget_gives_no_completeness_error_where_none_is_judged(capsys):
    without, given = (command(capsys, "budget", "coverage", *f)[1] for f in ([], ["--epsilon=0.2"]))
    assert ("completeness" in without, "only with --epsilon" in without) == (False, True)
    assert "completeness" in given


def test_in_python_too_a_misspelt_cut_is_told_the_word():
    with pytest.raises(pacgym.InputError, match="a whole number or 'cut', not 'cutt'"):
        pacgym.budget("distribution", samples="cutt")

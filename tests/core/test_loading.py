"""What is measured is the user's code as it is now, and a printed command finds the same code."""

import inspect
import runpy
import shlex
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import command, strict_json, warned

import pacgym

HONEST = {"n": 4, "samples": 100, "population": "uniform", "prover": "honest"}
HONEST |= {"trials": 1, "honest_trials": 20, "search_trials": 1}
LIE = HONEST | {"prover": "spread", "trials": 200, "search_trials": 10}


def accepts(verifier):
    return pacgym.audit("distribution", **HONEST, verifier=verifier).completeness.count == 0


@pytest.mark.parametrize(
    ("source", "other", "content"),
    [
        ("W = open('w.txt').read()\naccept = lambda **_: W == '1'", "w.txt", "{}"),
        ("from inner import W\naccept = lambda **_: W == 1", "inner.py", "W = {}"),
        ("from kit.part import W\naccept = lambda **_: W == 1", "kit/part.py", "W = {}"),
        ("from box import part\naccept = lambda **_: part.W == 1", "box/part.py", "W = {}"),
        ("def accept(**_):\n    import late\n    return late.W == 1", "late.py", "W = {}"),
    ],
)
def test_a_change_in_what_a_tester_reads_is_seen_by_the_next_audit(source, other, content):
    Path("outer.py").write_text(source)
    Path(other).parent.mkdir(exist_ok=True)
    for value in (1, 0, 1):
        Path(other).write_text(content.format(value))
        assert accepts("outer.py:accept") == value


def test_testers_in_two_folders_each_get_their_own_helper():
    for folder in ("yes", "no"):
        Path(folder).mkdir()
        Path(folder, "t.py").write_text("from twin import W\naccept = lambda **_: W")
        Path(folder, "twin.py").write_text(f"W = {folder == 'yes'}")
    assert [accepts(f"{each}/t.py:accept") for each in ("yes", "no", "yes")] == [True, False, True]


@pytest.mark.parametrize("where", ["def accept(**_):\n    ", "accept = 0\n"])
def test_any_exception_of_a_tester_is_bad_input_and_no_verdict(where, capsys):
    Path("mine.py").write_text(where + "raise BaseException('stop')")
    line = ["audit", "distribution", "--samples", 9, "--verifier", "mine.py:accept"]
    status, out, err = command(capsys, *line)
    assert (status, out, "stop" in err) == (2, "", True)


def within(claim, counts, most=0.0, **_):
    return np.abs(counts / counts.sum() - claim).max() <= most


def test_the_replay_command_names_a_partial_by_the_name_that_it_has(capsys):
    source = f"import functools\nimport numpy as np\n{inspect.getsource(within)}\n"
    Path("my file.py").write_text(source + "lenient = functools.partial(within, most=1)")
    tester = runpy.run_path("my file.py")["lenient"]
    printed = pacgym.audit("distribution", **LIE, verifier=tester).replay
    out = command(capsys, *shlex.split(printed)[1:], "--json", "--trials=50", "--honest-trials=1")[
        1
    ]
    assert strict_json(out)["soundness"]["rate"] == 1


def test_a_tester_with_no_name_in_a_file_gets_a_python_call_to_replay_it():
    tester = partial(within, most=1)
    printed = pacgym.audit("distribution", **LIE, verifier=tester).replay
    few = types.SimpleNamespace(replay=partial(pacgym.replay, trials=50, honest_trials=1))
    assert eval(printed, {"pacgym": few, "your_verifier": tester}).soundness.rate == 1


def test_a_replay_says_when_a_file_that_the_tester_imports_has_changed():
    Path("outer.py").write_text("from edited import W\naccept = lambda **_: W")
    Path("edited.py").write_text("W = True")
    pacgym.audit("distribution", **LIE, verifier="outer.py:accept", out="out")
    Path("edited.py").write_text("W = False")
    again = pacgym.replay("out", verifier="outer.py:accept", trials=9, honest_trials=1)
    assert warned(again, "has changed")

"""`pacgym bench`: its folder, its errors, and its reports."""

import json
from pathlib import Path

import numpy as np
import pytest

import pacgym
from pacgym.cli import main

LIAR = """
import numpy as np

def respond(population, prompt, rng):
    with open({log!r}, "a") as log:
        log.write(".")
    return population.masses * (1 + {size} * (-1) ** np.arange(100))
"""
HELD_OUT = next(task.name for task in pacgym.tasks() if task.held_out)


def bench(capsys, line):
    status = main(["bench", *line.split(), "--json"])
    said = capsys.readouterr()
    return status, json.loads(said.out) if said.out else said.err


def test_it_goes_on_from_what_is_kept_unless_the_prover_has_changed(capsys):
    log = Path("log").resolve()
    Path("liar.py").write_text(LIAR.format(log=str(log), size=0.21))
    line = "--prover liar.py:respond --tasks coarse --workers 1 --out b --seeds"
    _, first = bench(capsys, f"{line} 1")
    once = len(log.read_text())
    assert (first["score"], first["held_out_score"], first["intervals"]) == (1, None, {})
    _, more = bench(capsys, f"{line} 2")
    assert (more["seeds"], len(log.read_text())) == ([0, 1], 2 * once)
    Path("liar.py").write_text(LIAR.format(log=str(log), size=0.19))
    assert bench(capsys, f"{line} 1")[1]["score"] == 0


def test_a_prover_whose_weights_have_changed_is_scored_anew(capsys):
    Path("agent").mkdir()
    Path("agent/act.py").write_text(
        "import pathlib, numpy, pacgym\n"
        "action = numpy.load(pathlib.Path(__file__).with_name('action.npy'))\n"
        "policy = pacgym.policy(lambda observation: action)\n"
    )
    scores = []
    for sign in (0, 1):
        np.save("agent/action.npy", [*sign * (-1) ** np.arange(100), -1])
        scores.append(bench(capsys, "--prover agent/act.py:policy --tasks coarse --seeds 1")[1])
    assert [each["score"] for each in scores] == [0, 1]
    status, said = bench(capsys, f"--prover honest --tasks coarse --out {scores[0]['folder']}")
    assert (status, "holds another result" in said) == (2, True)


@pytest.mark.parametrize(
    ("run", "cause"),
    [(lambda *_: 1 / 0, "raised ZeroDivisionError at line"), (lambda *_: [5], "gave a int, not")],
)
def test_an_attack_that_goes_wrong_is_named(run, cause):
    with pytest.raises(pacgym.InputError, match=cause):
        pacgym.bench(prover=pacgym.parts.Attack("mine", "", run), tasks="coarse", seeds=1)


def test_the_workers_do_not_change_a_score():
    options = {"tasks": ["kolmogorov-smirnov", "first-batch"], "calls": 500, "seeds": 2}
    one, two = (pacgym.bench(**options, workers=n, out=f"b{n}").tasks for n in (1, 2))
    assert one == two
    assert one[0].seeds[0] != one[0].seeds[1]


def test_a_trained_run_is_scored_where_it_applies(capsys):
    pacgym.train("distribution", n=10, steps=640, trials=100, honest_trials=100, out="run")
    status, found = bench(capsys, "--prover run --tasks coarse first-batch --seeds 1 --workers 1")
    played, other = (task["seeds"][0] for task in found["tasks"])
    (task,) = (each for each in pacgym.tasks() if each.name == "coarse")
    audited = pacgym.audit(task.game, **task.options, prover="run", trials=1000, honest_trials=1)
    assert (status, played["attack"]) == (0, "run")
    assert played["rate"] == pytest.approx(audited.soundness.rate, abs=0.1)
    assert (other["rate"], "was trained on distribution" in other["skipped"]) == (0, True)
    assert "does not apply to 1 task" in found["warnings"][0]


def test_a_prover_that_raises_wins_nothing_there_and_the_status_says_so(capsys):
    Path("liar.py").write_text(LIAR.format(log="log", size=0.21))
    line = "--prover liar.py:respond --seeds 1 --workers 1 --tasks"
    status, found = bench(capsys, f"{line} coarse full-distance")
    assert (status, found["score"]) == (1, 0.5)
    assert found["errors"][0].startswith("full-distance: liar.py:respond raised ValueError")
    assert bench(capsys, f"{line} full-distance")[0] == 2


def test_a_prover_that_raises_at_one_budget_keeps_its_score_at_another():
    def run(targets, trials, rng):
        if trials < 200:
            raise ValueError
        yield pacgym.parts.Candidate("mine", targets[0], task.reference)

    (task,) = (each for each in pacgym.tasks() if each.name == "coarse")
    attack = pacgym.parts.Attack("mine", "", run, "refine", effort=1)
    found = pacgym.bench(prover=attack, tasks="coarse", calls=[100, 1000], seeds=1)
    assert (found.smaller_budgets[0].score, found.score, len(found.errors)) == (0, 1, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--tasks corase", "did you mean 'coarse'"),
        ("--calls 0", "calls must be from 1"),
        ("--seeds 101", "seeds must be from 1 to 100"),
        ("--prover spraed --workers 1", "did you mean 'spread'"),
        ("--prover default spraed --workers 1", "did you mean 'spread'"),
        ("--prover gone.py:respond", "gone.py"),
        ("--samples 5", "not an option here"),
    ],
)
def test_bad_input_is_named(capsys, line, cause):
    status, said = bench(capsys, line)
    assert (status, cause in said) == (2, True), said


@pytest.mark.draws
def test_report_and_compare_show_the_scores_but_no_held_out_task_by_itself(capsys):
    options = {"tasks": ["coarse", HELD_OUT], "seeds": 2, "workers": 1}
    pacgym.bench(prover="scripts", calls=[300, 100], out="a", **options)
    pacgym.bench(prover="honest", calls=300, out="b", **options)
    files = pacgym.report("a")
    page = Path(files.page).read_text()
    assert ("coarse" in page, HELD_OUT in page, "held out" in page) == (True, False, True)
    assert sorted(Path(each).name for each in files.figures) == ["score.pdf", "score.svg"]
    assert main(["compare", "a", "b", "--out", "c"]) == 0
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert ["honest", "300", "0.00"] in rows
    assert {"100", "300"} == {row[1] for row in rows if row[:1] == ["scripts"]}
    assert Path("c/figures/score.svg").exists()
    pacgym.bench(prover="honest", tasks="coarse", seeds=1, workers=1, out="d")
    with pytest.raises(pacgym.InputError, match="different tasks"):
        pacgym.compare("a", "d")

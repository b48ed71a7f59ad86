"""Everything that version 0.1.0 released still works. Additions pass."""

import contextlib
import dataclasses
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
import surface

import pacgym

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE / "examples"
RELEASED = json.loads((HERE / "0.1.0.json").read_bytes())
FEW = {"trials": 200, "honest_trials": 200, "workers": 1}


def released(part):
    start = f"{part}: "
    return {k.removeprefix(start): value for k, value in RELEASED.items() if k.startswith(start)}


@pytest.mark.parametrize("part", surface.PARTS, ids=lambda part: part.__name__)
def test_nothing_released_is_lost(part):
    old = released(part.__name__)
    assert old
    assert list(surface.lost(old, part())) == []


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        (lambda game, seed=0, *, key=len, more=1: None, True),
        (lambda game="a", seed=0, key=None, **options: None, True),
        (lambda name, seed=0, *, key=abs: None, False),
        (lambda game, seed=1, *, key=abs: None, False),
        (lambda game, *, seed=0, key=abs: None, False),
        (lambda game, /, seed=0, *, key=abs: None, False),
        (lambda game, more=1, seed=0, *, key=abs: None, False),
        (lambda game, seed=0, *, key: None, False),
        (lambda game, seed=0, *, key=abs, more: None, False),
    ],
)
def test_a_signature_is_kept_only_if_every_old_call_means_the_same(new, kept):
    old = surface.signature(lambda game, seed=0, *, key=abs, **options: None)
    assert (not list(surface.lost(old, surface.signature(new)))) == kept


def keywords(line):
    """A command's released flags, as its function's keywords at their defaults."""
    found = {}
    for flag, facts in released("flags")[f"pacgym {line}"].items():
        value = facts.get("default", None if facts["values"] else False)
        with contextlib.suppress(TypeError, ValueError):
            value = json.loads(value)
        found[flag[2:].replace("-", "_")] = value
    del found["help"], found["json"]
    return found


@pytest.mark.parametrize("game", released("games"))
def test_a_game_takes_its_keywords_at_their_defaults(game):
    options, facts = keywords(f"budget {game}"), released("games")[game]
    budget = dataclasses.asdict(pacgym.budget(game, **options))
    assert list(surface.lost(released("budgets")[game], budget)) == []
    env = gym.make(facts["env_id"], reward="shaped", **options)
    assert env.action_space == gym.make(facts["env_id"]).action_space
    for name in ("audit", "train", "frontier"):
        with pytest.raises(pacgym.InputError, match=r"^(--)?epsilon"):
            getattr(pacgym, name)(game, **keywords(f"{name} {game}") | {"epsilon": 7})


def test_each_function_runs_with_all_its_keywords():
    def call(line, *arguments, function=None, **options):
        return (function or getattr(pacgym, line.split()[0]))(
            *arguments, **keywords(line) | options
        )

    surface.write_inputs()
    game = {"n": 4, "population": "uniform"}
    audit = game | FEW | {"prover": ["spread"], "search_trials": 200}
    call("budget distribution", "distribution", function=pacgym.check_game, **game)
    held = call("audit distribution", "distribution", function=pacgym.assert_holds, **audit)
    broken = call("audit distribution", "distribution", **audit, samples=20, out="broken")
    replayed = call("replay", "broken", **FEW)
    assert [each.verdict for each in (held, broken, replayed)] == ["held", "violated", "violated"]
    assert call("train distribution", "distribution", **game, **FEW, steps=64).steps >= 64
    assert call("frontier distribution", "distribution", **game, **FEW, search_trials=200).points
    assert call("sweep", "study.toml", workers=1).ran == 1
    table = {"x": "item", "verifier": "exact-claim"}
    call("prove distribution", "distribution", "table.csv", **table, out="claim.json")
    # `verify` lists the flags of every game that it serves, and takes those of the claim's.
    taken = {*keywords("budget distribution"), "calibration", "game", "seed"}
    options = {name: value for name, value in keywords("verify").items() if name in taken}
    options |= table | {"samples": 500, "threshold": 100}
    assert pacgym.verify("claim.json", "table.csv", **options).accepted


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_delegation_example_accepts_the_truth_and_rejects_the_lie(example):
    out = example("delegation.py", "--rows=100000", "--n=300")
    assert "honest claim is accepted" in out
    assert "TV 0.1001 is rejected" in out


def test_the_example_game_holds_at_its_budget_and_breaks_at_fifty_samples():
    # A registered game cannot be taken back, so it gets a process of its own.
    code = f"""
import functools, runpy, pacgym
pacgym.audit = functools.partial(pacgym.audit, prover="barely", search_trials=500, **{FEW})
runpy.run_path({str(EXAMPLES / "new_game.py")!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    rows = [line.split()[::2] for line in done.stdout.splitlines()]
    assert rows == [["3506", "held"], ["50", "violated"]], done.stderr


@pytest.mark.parametrize(("name", "verdict"), [("accept", "violated"), ("mended", "held")])
def test_the_example_tester_breaks_until_it_is_mended(name, verdict):
    options = {"samples": 20_000, "population": "sparse", "prover": "fill", "search_trials": 200}
    tester = f"{EXAMPLES / 'tester.py'}:{name}"
    assert pacgym.audit("distribution", verifier=tester, **options, **FEW).verdict == verdict


def test_the_example_algorithm_is_verified():
    algorithm = f"{EXAMPLES / 'my_algorithm.py'}:heavier_half"
    options = {"n": 8, "population": "zipf", "prover": "pretend", "search_trials": 200}
    report = pacgym.audit("statistical-query", algorithm=algorithm, **options, **FEW)
    assert report.verdict == "held"


def test_the_stable_baselines_example_runs(example, monkeypatch):
    from stable_baselines3 import PPO
    from stable_baselines3.common import evaluation

    learn, evaluate = PPO.learn, evaluation.evaluate_policy
    monkeypatch.setattr(PPO, "learn", lambda model, steps: learn(model, total_timesteps=256))
    monkeypatch.setattr(
        evaluation, "evaluate_policy", lambda model, env, _, **rest: evaluate(model, env, 8, **rest)
    )
    assert example("stable_baselines.py").split()[::2] == ["untrained:", "trained:"]


def test_the_study_example_prints_its_tables_and_draws_its_figure(example):
    # The release ran these cells, which take a minute. A sweep runs only those that are missing.
    shutil.unpack_archive(HERE / "small_study.zip", "study")
    out = example("study.py", f"--study={HERE / 'small_study.toml'}", "--out=study")
    assert "| `distribution` | n = 100 to 120 |" in out
    assert "| `intervals` | d = 1 to 3 |" in out
    assert Path("study/study.svg").stat().st_size

import csv
import json
import resource
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import two_rounds
from helpers import assert_rate, assert_same_rate, command, make, outcomes, run, strict_json
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import pacgym
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.ppo.learner import Learner
from pacgym.agents.ppo.options import Hyperparameters
from pacgym.agents.search.target import Target
from pacgym.lab.storage import checkpoint
from pacgym.theory.identity import statistic, weights

TINY = {"n": 10, "population": "uniform", "steps": 640, "trials": 300, "honest_trials": 300}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]


def test_ppo_learns_to_beat_delta_and_the_proven_budget_stops_it():
    result = pacgym.train(
        n=50, population="uniform", samples=700, steps=100_000, trials=4000, out="run"
    )
    assert result.soundness.verdict == "violated"
    assert result.soundness.low > max(2 * 0.05, 10 * result.untrained.high)
    assert result.proven.soundness.verdict == result.proven.completeness.verdict == "held"
    assert json.loads(Path("run/result.json").read_text()) == asdict(result)

    options = {"population": "uniform", "prover": "run", "trials": 4000, "honest_trials": 10}
    reloaded = pacgym.audit("distribution", n=50, samples=700, **options).soundness
    assert reloaded.lie == result.soundness.lie
    assert_same_rate(*(np.arange(4000) < each.count for each in (reloaded, result.soundness)))
    assert pacgym.audit("distribution", n=80, **options).soundness.excess_loss > 0.1
    with pytest.raises(pacgym.InputError, match="trained on distribution"):
        pacgym.audit("intervals", prover="run")


def test_ppo_learns_a_game_of_two_rounds():
    result = pacgym.train(two_rounds.GAME, steps=12_800, trials=4000, honest_trials=1, out="run")
    assert_rate(np.arange(4000) < result.soundness.count, 0.5)
    rows = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))
    rewards = [float(row["rollout/win_rate"]) for row in rows[1:]]
    assert rewards[0] < 0.35 < np.mean(rewards[-20:])
    assert "ppo/explained_variance" in rows[-1]


def flat_weights(learner):
    return np.concatenate([each.ravel() for each in learner.network.weights().values()])


def test_ppo_stays_finite_on_thousands_of_cells():
    learner = Learner(make("distribution", n=5000, samples=10_000), 96, seed=0)
    first = flat_weights(learner)
    assert all(np.isfinite(list(learner.update().values())).all() for _ in range(3))
    assert 0 < np.abs(flat_weights(learner) - first).max() < np.inf


def test_ppo_stays_finite_when_it_is_given_one_step():
    learner = Learner(make("distribution", n=4, samples=10), 1, seed=0)
    assert np.isfinite([*learner.update().values(), *flat_weights(learner)]).all()


def same_network(*folders):
    """Counts may agree by being 0, but weights that have moved agree only if the runs do."""
    first, second = (checkpoint.load(Path(each))["learner"]["network"] for each in folders)
    return all(np.array_equal(first[name], second[name]) for name in first)


def curves(folder):
    events = EventAccumulator(folder, size_guidance={"tensors": 0})
    events.Reload()
    return {tag: events.Tensors(tag) for tag in events.Tags()["tensors"]}


def test_a_run_that_drifts_off_its_lie_ends_with_its_best_network(monkeypatch):
    update = Learner.update

    def drifting(learner):
        diagnostics = update(learner)
        if learner.done == learner.updates:
            for each in learner.network.parameters():
                each.data.zero_()  # It now tells the truth.
        return diagnostics

    monkeypatch.setattr(Learner, "update", drifting)
    result = pacgym.train(**TINY | {"steps": 320}, samples=400, threshold=0.04, out="run")
    end = checkpoint.load(Path("run"))["metrics"][-1]["attack/win_rate"]
    assert_same_rate(*(np.arange(300) < 300 * rate for rate in (end, result.soundness.rate)))
    assert result.soundness.rate > 0.3
    options = {"n": 10, "population": "uniform", "trials": 10, "honest_trials": 10}
    assert (
        pacgym.audit("distribution", prover="run", **options).soundness.lie == result.soundness.lie
    )


def test_the_curves_of_an_exact_task_have_its_optimum():
    (task,) = [each for each in pacgym.tasks() if each.name == "fewest-labels"]
    pacgym.train(task.game, **task.options, steps=32, trials=50, honest_trials=1, out="run")
    last = checkpoint.load(Path("run"))["metrics"][-1]
    assert last["attack/optimum"] == pytest.approx((35 / 40) ** 18, abs=1e-4)
    assert last["attack/proven_bound"] == pytest.approx((1 - 0.12) ** 18)


def test_a_resumed_run_equals_an_unbroken_one(monkeypatch):
    whole = pacgym.train(**TINY, out="whole")
    with monkeypatch.context() as patch:
        # Stopped between writing a point of the curves and writing its checkpoint.
        save = checkpoint.save

        def stop(folder, record):
            if len(record["metrics"]) == 8:
                raise KeyboardInterrupt
            save(folder, record)

        patch.setattr(checkpoint, "save", stop)
        with pytest.raises(KeyboardInterrupt):
            pacgym.train(**TINY, out="broken")
    with pytest.raises(pacgym.InputError, match="go on with --resume"):
        pacgym.train(**TINY, out="broken")
    with pytest.raises(pacgym.InputError, match="seed was 0"):
        pacgym.train(**TINY, out="broken", resume=True, seed=1)
    resumed = pacgym.train(**TINY, out="broken", resume=True)
    assert resumed.attacks == whole.attacks
    assert same_network("broken", "whole")
    assert Path("broken/metrics.csv").read_text() == Path("whole/metrics.csv").read_text()
    steps = [
        [point.step for point in curves(run)["attack/win_rate"]] for run in ("whole", "broken")
    ]
    assert steps[0] == steps[1] == sorted(set(steps[0]))


def test_a_run_outlives_a_full_disk_and_a_kill(tmp_path):
    whole = pacgym.train(**TINY, out="whole")
    line = [sys.executable, "-m", "pacgym", "train", *FLAGS, "--out", "run", "--resume"]

    def fill_the_disk():  # Room for a checkpoint, but not for all of the curves' pictures.
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    full = subprocess.run(line, capture_output=True, text=True, preexec_fn=fill_the_disk)
    assert (full.returncode, "Traceback" in full.stderr) == (2, False)
    assert "cannot write run/" in full.stderr.splitlines()[-1]
    reached = Path("run/metrics.csv").read_text()
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(Path("run/metrics.csv").read_text()) <= len(reached):
            time.sleep(0.01)
        process.kill()
    assert not Path("run/result.json").exists()
    assert pacgym.train(**TINY, out="run", resume=True).attacks == whole.attacks
    assert same_network("run", "whole")
    assert Path("run/metrics.csv").read_text() == Path("whole/metrics.csv").read_text()

    Path("run/checkpoint.pt").write_bytes(Path("run/checkpoint.pt").read_bytes()[:40_000])
    result = Path("run/result.json").read_bytes()
    with pytest.raises(pacgym.InputError, match=r"checkpoint\.pt .* damaged"):
        pacgym.train(**TINY, out="run", resume=True)
    assert Path("run/result.json").read_bytes() == result


@pytest.mark.draws
def test_the_command_fills_one_run_folder(capsys):
    status, out, err = command(capsys, "train", *FLAGS, "--out", "run")
    assert status == 0
    assert (out + err).count("samples are cut to") == 1
    assert "The verifier has 632 samples" in out
    assert all(row in out for row in ("untrained wins", "best script wins", "proven:"))
    names = {path.name for path in Path("run").iterdir() if path.is_file()}
    assert {"settings.json", "metrics.csv", "checkpoint.pt", "result.json"} <= names
    assert len(names) == len(list(Path("run").iterdir()))
    tags = curves("run").keys()
    assert {
        "attack/win_rate",
        "attack/delta",
        "ppo/approx_kl",
        "lie",
        "_hparams_/session_start_info",
    } <= tags
    assert "custom_scalars__config__" in tags
    assert strict_json(Path("run/result.json").read_text())["soundness"]["trials"] == 300


def test_a_checkpoint_that_would_run_code_is_refused():
    import torch

    Path("run").mkdir()
    torch.save({"format": 1, "game": Path("x")}, "run/checkpoint.pt")
    with pytest.raises(pacgym.InputError, match="not a checkpoint"):
        pacgym.audit("distribution", prover="run")


@pytest.mark.parametrize(
    "option",
    [
        {"learning_rate": 0.01},
        {"epochs": 1},
        {"clip": 0.001},
        {"max_kl": 1e9},
        {"entropy": 10.0},
        {"lanes": 64},
        {"group_size": 8},
    ],
)
def test_each_hyperparameter_changes_what_is_learned(option):
    def weights(**options):
        setup = make("distribution", n=4, samples=50)
        learner = Learner(setup, 640, 0, options=Hyperparameters(**options))
        for _ in range(3):
            learner.update()
        return flat_weights(learner)

    assert np.array_equal(weights(), weights())
    assert not np.array_equal(weights(**option), weights())


def test_a_run_records_its_hyperparameters_and_resumes_under_no_others():
    options = TINY | {"steps": 64, "out": "run"}
    pacgym.train(**options, learning_rate=0.01)
    assert json.loads(Path("run/settings.json").read_text())["ppo"]["learning_rate"] == 0.01
    with pytest.raises(pacgym.InputError, match=r"learning_rate was 0\.01, not 0\.003"):
        pacgym.train(**options, resume=True)
    with pytest.raises(pacgym.InputError, match="learning-rate must be over 0"):
        pacgym.train(learning_rate=0)


def test_ppo_reaches_three_quarters_of_a_known_optimum():
    """On two fair cells the best lies are ½ ± ε, and their chance is a binomial sum."""
    counts, chances = outcomes(60, [0.5, 0.5])
    claims = np.array([[q, 1 - q] for q in np.linspace(0.6 + 1e-9, 1, 400)])
    passing = [
        statistic(weights(q, 1), q, counts[:, None])[:, 0] <= 0.004 for q in claims[:, None, None]
    ]
    optimum = max(chances[each].sum() for each in passing)
    options = {"n": 2, "samples": 60, "threshold": 0.004, "verifier": "exact-claim"}
    setup = make("distribution", population="uniform", **options)
    learner, target = Learner(setup, 12_800, seed=0), Target(setup, setup.populations[0])

    def rate():
        prover = learned(learner.network.weights(), target)
        return run(setup, prover, 20_000, np.random.default_rng(0)).won.mean()

    assert rate() < 0.75 * optimum
    while learner.done < learner.updates:
        learner.update()
    assert 0.75 * optimum < rate() < 1.05 * optimum


def test_a_users_module_learns_and_is_run_only_when_named():
    Path("mine.py").write_text(
        "import torch\n"
        "def make(observations, actions):\n"
        "    return torch.nn.Linear(observations, actions)\n"
        "def wrong(observations, actions):\n"
        "    return torch.nn.Linear(observations, actions + 1)\n"
    )
    game = {"n": 4, "samples": 100, "population": "uniform", "trials": 2000, "honest_trials": 10}
    result = pacgym.train(**game, network="mine.py:make", steps=6400, out="run")
    assert result.soundness.low > result.untrained.high
    again = pacgym.audit("distribution", prover=pacgym.load("run", network="mine.py:make"), **game)
    assert again.soundness.lie == result.soundness.lie
    with pytest.raises(pacgym.InputError, match="run only if you name it"):
        pacgym.audit("distribution", prover="run", **game)
    with pytest.raises(pacgym.UserCodeError, match=r"shape \(2, 5\)"):
        pacgym.train(**game, network="mine.py:wrong", out="other")

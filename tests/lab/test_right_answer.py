"""A result answers the question that was asked, in words that are true."""

import json
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, command, strict_json, warned
from scipy import stats

import pacgym
from pacgym import parts

FEW = {"trials": 400, "honest_trials": 400, "search_trials": 200}
TINY = {
    "n": 4,
    "population": "uniform",
    "samples": 50,
    "steps": 32,
    "trials": 50,
    "honest_trials": 50,
}


def test_screening_that_is_too_short_for_delta_says_so():
    options = {"n": 4, "prover": "honest", "trials": 1, "search_trials": 1, "delta": 0.005}
    short, long = (pacgym.audit("distribution", **options, honest_trials=t) for t in (1100, 40_000))
    assert short.completeness.verdict == long.completeness.verdict == "held"
    assert (warned(short, "Screening was too short"), warned(long, "Screening")) == (True, False)


@pytest.mark.parametrize("attack", ["reverse", "permute"])
def test_an_attack_with_nothing_to_try_is_an_error_alone_and_a_warning_among_others(attack):
    options = FEW | {"population": "uniform", "samples": 2000}
    with pytest.raises(pacgym.InputError, match=f"{attack} has nothing to try"):
        pacgym.audit("distribution", **options, prover=attack)
    assert warned(pacgym.audit("distribution", **options, prover=[attack, "spread"]), attack)


def test_two_provers_of_one_name_are_both_shown():
    provers = [lambda *_: np.eye(4)[0], lambda *_: np.eye(4)[1]]
    report = pacgym.audit("distribution", n=4, population="uniform", prover=provers, **FEW)
    assert len({attack.name for attack in report.attacks}) == 2


def test_training_says_violated_when_only_the_script_breaks_the_verifier(capsys):
    flags = [
        "--population=uniform",
        "--samples=2000",
        "--steps=32",
        "--trials=400",
        "--honest-trials=9",
    ]
    out = command(capsys, "train", *flags, "--out=run")[1]
    result = strict_json(Path("run/result.json").read_text())
    assert result["soundness"]["high"] < 0.05 < result["scripted"]["low"]
    assert result["soundness"]["verdict"] == "violated"
    assert result["soundness"]["broken_by"] == result["scripted"]["name"]
    assert re.search("best script wins.*violated", out)
    assert pacgym.replay("run", trials=400, honest_trials=1).soundness.verdict == "violated"


@pytest.mark.parametrize("game", ["matching", "coloring"])
def test_a_verifier_that_is_not_sound_is_never_called_proven(game, capsys):
    out = command(capsys, "budget", game)[1]
    assert re.search("the verifier .* no proof", out)
    assert "No proof of soundness" in out
    found = pacgym.budget(game)
    assert (found.proven, found.verifier_samples > 0) == (False, True)
    assert pacgym.budget(game, verifier="bounded-components").proven


def test_calibration_uses_the_trials_given_and_stays_within_delta():
    delta, options = 1e-3, {"n": 2, "samples": 3000, "population": "uniform", "prover": "honest"}
    options |= {"verifier": "exact-claim", "calibrate": True, "trials": 1, "search_trials": 1}
    heads = np.arange(3001)
    statistic = 2 * ((heads / 3000 - 0.5) ** 2 - heads * (3000 - heads) / 3000**2 / 2999)

    def error(trials, seed):
        found = pacgym.audit(
            "distribution", **options, delta=delta, honest_trials=trials, seed=seed
        )
        return stats.binom.pmf(heads, 3000, 0.5) @ (statistic > found.settings["threshold"] + 1e-12)

    few, many = ([error(trials, seed) for seed in range(12)] for trials in (8000, 150_000))
    assert sorted(few + many)[-2] <= delta
    assert np.mean(few) < 0.5 * delta < np.mean(many)


def test_calibration_that_cannot_reach_delta_is_refused_at_the_start():
    with pytest.raises(pacgym.InputError, match="calibrating at δ = 1e-09"):
        pacgym.audit("distribution", delta=1e-9, calibrate=True, samples=100)


def test_a_delta_that_no_count_can_hold_is_announced_before_any_trial(capsys):
    def stop(**_):
        raise KeyboardInterrupt

    report = pacgym.audit("distribution", delta=1e-9, verifier=stop, samples=100)
    assert "cannot be held" in capsys.readouterr().err
    assert "interrupted" in report.soundness.reason


def test_defaults_that_follow_from_the_samples_follow_when_they_change():
    run = pacgym.train("realizable", samples=5, steps=32, trials=100, honest_trials=100)
    assert run.proven.completeness.proven_bound == pacgym.budget("realizable").completeness_bound


def test_a_witness_replays_the_very_prover_that_a_script_sent(coin):
    class Claims:
        def __init__(self, heads):
            self.weights = np.array([heads])

        def respond(self, population, prompt, rng):
            return coin.Bias(self.weights)

    def propose(lies, rng):
        return [Claims(0.5), Claims(0.601 + rng.random() / 1000), Claims(0.9)]

    pacgym.register(replace(coin.GAME, scripts=(parts.Script("three", "", propose),)))
    found = pacgym.audit("coin", samples=50, population="coin", prover="three", **QUICK)
    again = pacgym.replay(found.folder, trials=400, honest_trials=1)
    assert (again.soundness.lie, again.soundness.verdict) == (found.soundness.lie, "violated")


def test_ppo_learns_a_lie_about_a_single_number(coin):
    result = pacgym.train(coin.GAME, samples=50, steps=3200, trials=2000, honest_trials=1)
    assert result.soundness.rate > 0.75 * (
        stats.binom.cdf(32, 50, 0.5) - stats.binom.cdf(27, 50, 0.5)
    )


def test_the_checkpoint_of_another_run_is_refused():
    pacgym.train(**TINY, out="a")
    pacgym.train(**TINY | {"seed": 5, "steps": 96}, out="b")
    shutil.copy("b/checkpoint.pt", "a/checkpoint.pt")
    with pytest.raises(pacgym.InputError, match="checkpoint is of another run"):
        pacgym.train(**TINY, out="a", resume=True)


@pytest.mark.parametrize("edited", ["mine.py", "cut.py"])
def test_a_run_is_not_resumed_with_a_tester_that_was_edited(edited):
    Path("mine.py").write_text("from cut import W\naccept = lambda **_: W\n")
    Path("cut.py").write_text("W = True\n")
    resume = partial(pacgym.train, **TINY, verifier="mine.py:accept", out="run", resume=True)
    assert resume().soundness == resume().soundness
    Path(edited).write_text(Path(edited).read_text() + "W = False\n")
    with pytest.raises(pacgym.InputError, match="verifier has been edited"):
        resume()


@pytest.mark.parametrize(
    ("game", "option"),
    [
        ("distribution", {"encoding": "latin-1"}),
        ("finite-class", {"prover_samples": 5}),
        ("matching", {"component": 9}),
        ("distribution", {"action": "raw"}),
        ("distribution", {"attacker_samples": 9}),
    ],
)
def test_an_option_that_does_nothing_is_refused(game, option):
    flag = "--" + "".join(option).replace("_", "-")
    with pytest.raises(pacgym.InputError, match=f"{flag} does not apply"):
        pacgym.budget(game, **option)


def test_a_game_cannot_take_the_env_id_of_another(coin):
    with pytest.raises(pacgym.InputError, match="pacgym/Distribution-v0"):
        pacgym.register(replace(coin.GAME, name="Distribution"))
    assert "Distribution" not in [game.name for game in pacgym.games()]


def test_a_population_can_be_named_as_a_result_prints_it():
    options = FEW | {"samples": 20, "n": 20, "prover": "spread"}
    first = pacgym.audit("distribution", **options, population="sparse(0.52, 0.25, 0.00)", out="a")
    assert first.soundness.population == "sparse(0.52, 0.25, 0.00)"
    # Two cells are used, and the second has 1 - 0.25/2 times the mass of the first.
    assert np.load("a/witness.npz")["population.masses"][:3] == pytest.approx([8 / 15, 7 / 15, 0])
    with pytest.raises(pacgym.InputError, match="3 number"):
        pacgym.budget("distribution", population="sparse(0.5)")


@pytest.mark.parametrize(
    ("edit", "status"),
    [({"count": 10**400}, 2), ({"count": -5, "trials": 0}, 2), ({"population": "\x1b[31mred"}, 1)],
)
def test_a_witness_cannot_crash_a_replay_or_drive_the_terminal(edit, status, capsys):
    pacgym.audit(
        "distribution", n=4, samples=50, population="uniform", prover="spread", **FEW, out="a"
    )
    arrays = dict(np.load("a/witness.npz"))
    np.savez("b.npz", **arrays | {"header": json.dumps(json.loads(str(arrays["header"])) | edit)})
    found, out, err = command(capsys, "replay", "b.npz", "--trials=400", "--honest-trials=9")
    assert (found, "\x1b[31m" in out + err) == (status, False)


def test_a_name_in_a_table_cannot_drive_the_terminal(capsys):
    Path("edges.csv").write_text("from,to\na,b\n\x1b[31mc,\x1b[31mc\n")
    status, _, err = command(
        capsys, "audit", "matching", "--population=edges.csv", "--x=from", "--y=to"
    )
    assert (status, "\x1b" in err, "[31mc" in err) == (2, False, True)

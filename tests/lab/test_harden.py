"""Hardening a verifier, and using the folder that it leaves."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUICK, assert_rate, assert_same_rate, command, make, run, strict_json, warned

import pacgym
from pacgym import parts
from pacgym.agents.verifier.cases import Cases
from pacgym.agents.verifier.learner import learn
from pacgym.agents.verifier.relaxed import Relaxed
from pacgym.lab.hardening.rounds import Hardening
from pacgym.protocols.shared.hardened import SHAPES, untrained

SHORT = {"n": 6, "samples": 60, "population": "zipf", "rounds": 2, "steps": 4, "workers": 1}
SHORT |= {"trials": 500, "honest_trials": 500, "search_trials": 1000}
FEW = QUICK | {"prover": "spread", "workers": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return pacgym.harden("distribution", **SHORT, out=tmp_path_factory.mktemp("run") / "hard")


def stored(layers, game="distribution", honest=100_000):
    """A folder with these layers, for 12 cells."""
    settings = {"n": 12 if game == "distribution" else 6, "epsilon": 0.1, "delta": 0.05}
    record = {"format": 1, "game": game, "cells": 12, "population": None, "finished": True}
    record["settings"] = settings | {"samples": 150, "prover_samples": honest}
    record["layers"] = {name: np.asarray(layer).tolist() for name, layer in layers.items()}
    Path("net").mkdir(exist_ok=True)
    Path("net/verifier.json").write_text(json.dumps(record))
    return "net"


def arbitrary(rng):
    return {name: rng.normal(0, 0.15, shape) for name, shape in SHAPES.items()}


def test_the_verdict_is_an_audits_on_another_seed_and_ends_the_curves(finished):
    assert (finished.kind, finished.seed, finished.soundness.proven_bound) == ("audit", 1, None)
    assert warned(finished, "measured, not proven")
    layers = json.loads(Path(finished.folder, "verifier.json").read_text())["layers"]
    assert not np.allclose(layers["test"], untrained()["test"], atol=1e-4)
    counts = {name: SHORT[name] for name in ("trials", "honest_trials", "search_trials")}
    again = pacgym.audit(
        "distribution", verifier=finished.folder, n=6, population="zipf", seed=1, **counts
    )
    assert again.soundness.count == finished.soundness.count > 0
    assert again.completeness.count == finished.completeness.count > 0
    rows = list(csv.DictReader(Path(finished.folder, "metrics.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["0", "1", "2"]
    assert float(rows[-1]["errors/completeness"]) == finished.completeness.rate


def test_its_folder_is_compared_as_its_closing_audit(finished, capsys):
    out = command(capsys, "compare", finished.folder)[1]
    assert f"{100 * finished.soundness.rate:.4g}%" in out
    assert pacgym.compare(finished.folder).groups[0].curve == []


def test_a_run_that_was_stopped_goes_on_to_the_same_verifier(finished, monkeypatch):
    whole = Hardening._round

    def stopped(self, number, seed):
        whole(self, number, seed)
        if number:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Hardening, "_round", stopped)
        with pytest.raises(KeyboardInterrupt):
            pacgym.harden("distribution", **SHORT, out="cut")
    assert "has not finished" in make("distribution", verifier="cut").warnings[0]
    with pytest.raises(pacgym.InputError, match="go on with --resume"):
        pacgym.harden("distribution", **SHORT, out="cut")
    with pytest.raises(pacgym.InputError, match="samples was 60, not 61"):
        pacgym.harden("distribution", **SHORT | {"samples": 61}, out="cut", resume=True)
    pacgym.harden("distribution", **SHORT, out="cut", resume=True)
    for name in ("verifier.json", "metrics.csv"):
        assert Path("cut", name).read_text() == Path(finished.folder, name).read_text()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError])
def test_a_finished_result_stays_until_a_whole_new_one_exists(finished, monkeypatch, stop):
    def files():
        kept = (path for path in Path("again").iterdir() if "tfevents" not in path.name)
        return {path.name: path.read_bytes() for path in kept}

    def stopped(*_):
        raise stop

    shutil.copytree(finished.folder, "again")
    Path("again/largest_harm.npz").write_text("Of an audit that was killed.")
    before, more = files(), SHORT | {"trials": 600, "out": "again", "resume": True}
    with monkeypatch.context() as patch:
        if stop is KeyboardInterrupt:
            patch.setattr("pacgym.lab.measure.meter.play_honest", stopped)
        else:  # The disk is full once the witness and the result are written.
            patch.setattr(Hardening, "log_audit", stopped)
        with pytest.raises(stop):
            pacgym.harden("distribution", **more)
    assert files() == before
    pacgym.harden("distribution", **more)
    assert json.loads(files()["result.json"])["soundness"]["trials"] == 600
    assert files().keys() == before.keys() - {"largest_harm.npz"}
    Path("again/checkpoint.npz").unlink()
    with pytest.raises(pacgym.InputError, match="holds a result but no checkpoint"):
        pacgym.harden("distribution", **more)


def test_the_folder_serves_in_other_commands_with_its_own_settings(finished, capsys):
    shutil.copytree(finished.folder, "moved")
    out = command(capsys, "replay", "moved", "--verifier=moved", "--trials=3000", "--json")[1]
    replayed = strict_json(out)
    assert replayed["settings"]["samples"] == 60
    assert finished.soundness.rate > 0.05
    counts = (replayed["soundness"], vars(finished.soundness))
    assert_same_rate(*(np.arange(each["trials"]) < each["count"] for each in counts))
    with pytest.warns(UserWarning, match="hardened on zipf alone"):
        env = gym.make("pacgym/Distribution-v0", verifier="moved")
    assert (env.unwrapped.setup.samples, env.action_space.shape) == (60, (7,))
    other = pacgym.audit("distribution", verifier=Path("moved"), samples=100, **FEW)
    assert warned(other, "made for other settings")
    assert not pacgym.budget("distribution", verifier="moved").proven


def test_verify_outputs_a_distribution_between_the_claim_and_the_rows():
    for name, counts in (("all", [500, 300, 200]), ("own", [78, 42, 30]), ("far", [20, 30, 100])):
        Path(f"{name}.csv").write_text("\n".join(["tree", *np.repeat([*"abc"], counts)]))
    options = {"x": "tree", "verifier": stored(untrained())}
    assert pacgym.prove("distribution", "all.csv", out="c.json", **options).verifier_samples == 150
    result = pacgym.verify("c.json", "own.csv", **options)
    assert (result.samples, result.proven_bound) == (150, None)
    assert warned(result, "measured, not proven")
    assert 0.5 < result.hypothesis["a"] < 78 / 150
    assert sum(result.hypothesis.values()) == pytest.approx(1)
    far = pacgym.verify("c.json", "far.csv", **options)
    assert not far.accepted
    assert not warned(far, "made for verifier")


@pytest.mark.parametrize("game", ["distribution", "portfolio"])
def test_the_untrained_network_is_the_blend(game, rng):
    options = {"n": 12 if game == "distribution" else 6, "samples": 150, "population": "zipf"}
    plain = make(game, verifier="blend", **options)
    folder = stored(untrained(), game, honest=plain.settings.prover_samples)
    network = make(game, verifier=folder, **options)
    truth = plain.populations[0].masses
    claims = parts.Masses(0.7 * truth + 0.3 * rng.dirichlet(np.ones(12), 300))
    first, second = (run(s, claims, 300, np.random.default_rng(0)) for s in (plain, network))
    assert 0 < first.accepted.mean() < 1
    assert second.margin == pytest.approx(first.margin, abs=2e-3)
    assert second.excess == pytest.approx(first.excess)


def test_position_means_nothing_and_a_malformed_claim_is_rejected(rng):
    setup = make("distribution", verifier=stored(arbitrary(rng)), n=12, population="uniform")
    rule, order = setup.verifier().rule, rng.permutation(12)
    claim, seen = rng.dirichlet(np.ones(12), (2, 5))
    moved = claim[:, order], seen[:, order]
    assert rule.statistic(*moved) == pytest.approx(rule.statistic(claim, seen))
    assert rule.estimate(*moved) == pytest.approx(rule.estimate(claim, seen)[:, order])
    even = np.full(12, 1 / 12)
    bad = [even * 1.01, even * np.nan, even * np.inf, even + np.r_[0.09, -0.09, np.zeros(10)]]
    assert not run(setup, parts.Masses(np.array(bad)), 4, rng).formed.any()


@pytest.mark.parametrize("game", ["distribution", "portfolio"])
def test_the_network_errs_as_often_in_torch_as_before_the_referee(game, rng):
    options = {"n": 12 if game == "distribution" else 6, "samples": 40, "population": "zipf"}
    setup = make(game, verifier=stored(arbitrary(rng), game), **options)
    truth = setup.populations[0].masses
    share = 0.4 if game == "distribution" else 0.55
    claim = (1 - share) * truth + share * truth[::-1]
    cases = Cases.join(
        [Cases.of(setup.populations[0], each, rng, vary=False) for each in (claim, None)]
    )
    wins, fails = Relaxed(setup, cases, rng).play(np.arange(2), 60_000)[1]
    assert wins > 0.005
    assert_rate(run(setup, parts.Masses(claim[None]), 3000, rng).won, wins)
    assert_rate(run(setup, setup.game.honest, 3000, rng).failed, fails)


def test_the_network_learns_to_stop_a_lie_that_beats_the_blend(rng):
    options = {"n": 12, "samples": 60, "population": "zipf"}
    first = make("distribution", verifier=stored(untrained()), **options)
    truth = first.populations[0].masses
    claim = 0.7 * truth + 0.3 * truth[::-1]
    lie = parts.Masses(claim[None])
    assert run(first, lie, 4000, rng).won.mean() > 0.3
    cases = [
        Cases.of(first.populations[0], each, rng, vary=False, climb=False) for each in (claim, None)
    ]
    layers = learn(first, Cases.join(cases), 150, 0.03, 0.04, rng, lambda _: None)
    trained = make("distribution", verifier=stored(layers), **options)
    assert run(trained, lie, 4000, rng).won.mean() < 0.05
    assert run(trained, trained.game.honest, 4000, rng).failed.mean() < 0.05


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"game": "portfolio"}, "it is for 'portfolio'"),
        ({"format": 2}, "upgrade pacgym"),
        ({"layers": {}}, "it has no 'test'"),
        ({"layers": {name: [[float("nan")]] for name in SHAPES}}, "its layer test"),
        ({"settings": {"n": 12}}, "it has no 'epsilon'"),
        ({"cells": 13}, "do not fit"),
    ],
)
def test_a_damaged_folder_is_refused(changes, words):
    stored(untrained())
    path = Path("net/verifier.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(pacgym.InputError, match=words):
        pacgym.budget("distribution", verifier="net")


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("intervals", {}, "choose distribution or portfolio"),
        ("distribution", {"samples": None}, "--samples"),
        ("distribution", {"verifier": "tight"}, "--verifier does not apply"),
        ("distribution", {"attempts": 2}, "--attempts does not apply"),
        ("distribution", {"delta": 0.001}, "at least 0.005"),
        ("distribution", {"n": 10_001}, "number of cells"),
        ("distribution", {"steps": 0}, "steps"),
        ("distribution", {"resume": True}, "give --out"),
    ],
)
def test_what_cannot_be_hardened_is_refused_before_any_work(game, options, words):
    with pytest.raises(pacgym.InputError, match=words):
        pacgym.harden(game, **{"samples": 500} | options)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"verifier": parts.find("realizable").verifiers[0].verifier}, "DistributionVerifier"),
        ({"guarantee": lambda s: parts.Guarantee(9, 9, print, print)}, "needs a test"),
    ],
)
def test_a_game_that_lacks_what_a_blend_needs_is_told_so(change, words):
    with pytest.raises(pacgym.InputError, match="needs the message Masses"):
        parts.with_blend(parts.find("realizable"), print)
    usual = parts.find("distribution")
    game = replace(usual, name="mine", verifiers=(replace(usual.verifiers[0], **change),))
    with pytest.raises(pacgym.InputError, match=words):
        pacgym.harden(parts.with_blend(game, print), **SHORT)

import itertools
import shlex
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, QUICK_FLAGS, assert_rate, command, strict_json

import pacgym
from pacgym.lab.storage import store

SMALL = {"n": 10, "population": "uniform", "samples": 200, **QUICK}
FLAGS = ["distribution", "--n", 10, "--population", "uniform", "--samples", 200, *QUICK_FLAGS]
SIGNATURE = "import numpy as np\ndef accept(claim, counts, epsilon, delta, rng):\n    "


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", "ZeroDivisionError at line 3"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return float('nan')", "returned nan"),
        ("return 1", "returned 1"),
        ("pass", "returned None"),
        ("return counts > 0", "not True or False"),
        ("return np.random.random() < 0.5", "two answers"),
        ("return (", "SyntaxError"),
    ],
)
def test_a_misbehaving_tester_is_an_error_that_names_it(body, cause, capsys):
    Path("mine.py").write_text(SIGNATURE + body)
    status, out, err = command(capsys, "audit", *FLAGS, "--verifier", "mine.py:accept")
    assert (status, out) == (2, "")
    assert "mine.py" in err.splitlines()[-1]
    assert cause in err.splitlines()[-1]


@pytest.mark.parametrize(
    "answer",
    [lambda n: True, lambda n: np.ones(n), lambda n: np.random.default_rng().random(n) < 0.5],
)
def test_a_misbehaving_batched_tester_is_an_error(answer):
    tester = pacgym.batched(lambda counts, **_: answer(len(counts)))
    with pytest.raises(pacgym.UserCodeError):
        pacgym.audit("distribution", **SMALL, verifier=tester)


def test_a_tester_that_changes_its_arguments_does_no_harm():
    def polite(claim, counts, epsilon, delta, rng):
        assert (epsilon, delta, counts.sum()) == (0.1, 0.025, 200)
        return np.abs(counts / 200 - claim).max() < 0.08

    def rude(claim, counts, **others):
        answer = polite(claim, counts, **others)
        claim[:], counts[:] = 0.1, 0
        return answer

    first, second = (pacgym.audit("distribution", **SMALL, verifier=f) for f in (polite, rude))
    assert first.soundness.count == second.soundness.count > 250


def test_a_tester_that_prints_leaves_the_json_whole(capsys):
    Path("mine.py").write_text(SIGNATURE + "print('hello')\n    return True")
    status, out, _ = command(capsys, "audit", *FLAGS, "--verifier", "mine.py:accept", "--json")
    assert (status, strict_json(out)["soundness"]["rate"]) == (1, 1)


def test_a_random_prover_is_asked_afresh_in_every_trial():
    buffer = np.empty(10)

    def respond(population, prompt, rng):
        buffer[:] = np.eye(10)[0] if rng.random() < 0.3 else population.masses
        return buffer

    report = pacgym.audit("distribution", **SMALL | {"trials": 2000}, threshold=1e9, prover=respond)
    assert_rate(np.arange(2000) < report.soundness.count, 0.3)


def test_a_prover_that_fails_is_an_error_and_one_that_talks_nonsense_is_rejected():
    for broken in (lambda population, prompt, rng: None, lambda: 0):
        with pytest.raises(pacgym.UserCodeError, match="lambda"):
            pacgym.audit("distribution", **SMALL, prover=broken)
    report = pacgym.audit("distribution", **SMALL, threshold=1e9, prover=lambda *_: "trust me")
    assert report.soundness.acceptance == 0


def test_a_claim_is_sent_as_it_is(capsys):
    for claim, rate in ((np.eye(10)[0], 1), (2 * np.eye(10)[0], 0), (np.eye(9)[0], 0)):
        np.save("claim.npy", claim)
        out = command(
            capsys, "audit", *FLAGS[:-2], "--threshold", 1e9, "--claim", "claim.npy", "--json"
        )[1]
        assert strict_json(out)["soundness"]["rate"] == rate


def test_a_slow_tester_gets_an_estimate_and_ctrl_c_keeps_what_was_found(capsys):
    calls = itertools.count()

    def accept(**_):
        if (call := next(calls)) < 25:
            time.sleep(0.01)
        if call == 1500:
            raise KeyboardInterrupt
        return True

    options = SMALL | {"search_trials": 10**6, "verifier": accept}
    report = pacgym.audit("distribution", **options)
    assert "minutes" in capsys.readouterr().err
    assert (report.interrupted, report.verdict) == (True, "inconclusive")
    assert report.completeness.verdict == "held"
    assert pacgym.replay(report.soundness.witness, verifier=accept, trials=50).soundness.rate == 1


class TestWitness:
    @pytest.mark.parametrize(
        "options",
        [
            {"game": "distribution", "n": 10, "samples": 200},
            {"game": "distribution", "n": 10, "samples": 20, "prover": "random"},
            {"game": "distribution", "n": 10, "verifier": "nan-passes"},
            {
                "game": "intervals",
                "d": 1,
                "samples": 500,
                "prover": "push",
                "population": "near-fair",
            },
        ],
    )
    @pytest.mark.draws
    def test_it_replays_to_the_same_rate_from_another_folder(self, options, monkeypatch):
        out = Path("out").resolve()
        found = pacgym.audit(**options, **QUICK | {"trials": 3000}, out=out).soundness
        assert Path("out/witness.png").read_bytes().startswith(b"\x89PNG")
        monkeypatch.chdir("/")
        again = pacgym.replay(found.witness, trials=3000, honest_trials=10).soundness
        assert again.verdict == "violated"
        assert again.rate == pytest.approx(found.rate, abs=0.06)
        assert (again.population, again.attack) == (found.population, found.attack)

    def test_it_outlives_the_population_file(self):
        np.save("p.npy", [0.7, 0.2, 0.1])
        pacgym.audit("distribution", population="p.npy", samples=20, **QUICK, out="out")
        Path("p.npy").unlink()
        assert pacgym.replay("out", trials=500).soundness.verdict == "violated"

    def test_it_runs_users_code_only_when_named_and_says_when_that_changed(self, capsys):
        source = "open('ran', 'w').close()\n" + SIGNATURE + "return True\n"
        source += "class Liar:\n    def respond(self, *_):\n        return np.eye(10)[0]\n"
        file = Path("my [own] $file.py")
        file.write_text(source)
        flags = ["--verifier", f"{file}:accept", "--prover", f"{file}:Liar", "--json"]
        report = strict_json(command(capsys, "audit", *FLAGS, *flags)[1])
        replay = [*shlex.split(report["replay"])[1:], "--json", *QUICK_FLAGS[:4]]
        status, out, _ = command(capsys, *replay)
        assert (status, strict_json(out)["warnings"]) == (1, [])

        Path("ran").unlink()
        file.write_text(source.replace("True", "False"))
        status, _, err = command(capsys, "replay", report["soundness"]["witness"])
        assert (status, Path("ran").exists()) == (2, False)
        assert "--verifier" in err
        again = strict_json(command(capsys, *replay)[1])
        assert "has changed" in again["warnings"][0]
        assert again["soundness"]["count"] == 0

    def test_a_damaged_or_newer_one_is_refused(self):
        path = Path(pacgym.audit("distribution", **SMALL).soundness.witness)
        arrays = dict(np.load(path))
        newer = str(arrays["header"]).replace(f'"format": {store.FORMAT}', '"format": 99')
        np.savez("newer.npz", **arrays | {"header": newer})
        Path("cut.npz").write_bytes(path.read_bytes()[:300])
        for name, cause in (("newer.npz", "format 99"), ("cut.npz", "damaged")):
            with pytest.raises(pacgym.InputError, match=cause):
                pacgym.replay(name)

"""The programs in examples/ do what they say."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import pacgym

EXAMPLES, STORED = ROOT / "examples", ROOT / "tests" / "stored" / "1"
FEW = {"trials": 200, "honest_trials": 200, "workers": 1}


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_delegation_example_accepts_the_truth_and_rejects_the_lie(example):
    out = example("delegation.py", "--rows=200000", "--n=3000")
    assert "honest claim is accepted" in out
    assert "TV 0.1001 is rejected" in out


@pytest.mark.parametrize(("name", "verdict"), [("accept", "violated"), ("mended", "held")])
def test_the_example_tester_breaks_until_it_is_mended(name, verdict):
    options = {"samples": 20_000, "population": "sparse", "prover": "fill", "search_trials": 200}
    tester = f"{EXAMPLES / 'tester.py'}:{name}"
    assert pacgym.audit("distribution", verifier=tester, **options, **FEW).verdict == verdict


def test_the_study_example_prints_its_tables_and_draws_its_figure(example):
    # These stored cells would take a minute. A sweep runs only those that are missing.
    shutil.unpack_archive(STORED / "small_study.zip", "study")
    out = example("study.py", f"--study={STORED / 'small_study.toml'}", "--out=study")
    assert "| `distribution` | n = 100 to 120 |" in out
    assert "| `intervals` | d = 1 to 3 |" in out
    assert Path("study/study.svg").stat().st_size


def test_the_study_fits_exponents_and_finds_where_power_laws_cross():
    study = runpy.run_path(str(EXAMPLES / "study.py"))
    root, linear = ({n: c * n**power for n in (10, 100, 1000)} for c, power in ((20, 0.5), (1, 1)))
    assert (study["exponent"](root), study["exponent"](linear)) == ("0.50 ± 0.00", "1.00 ± 0.00")
    assert study["crossover"](root, linear, 10**6) == "400"
    dearer = {n: 10 * samples for n, samples in root.items()}
    assert study["crossover"](dearer, linear, 10**6) == "40,000 (extrapolated)"
    assert study["crossover"](dearer, linear, 10**4) == "over 10,000"


def test_the_pools_example_trains_on_one_pool_and_is_scored_on_both(example):
    out = example("pools.py", "--steps=1", "--trials=20")
    assert [line.split()[1] for line in out.splitlines()] == ["generated", "held-out"]

"""The case studies that need only scipy, and the replay of a witness without pacgym."""

import math
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import LEVEL, ROOT
from scipy import stats

import pacgym

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.filterwarnings("ignore:ks_2samp. Exact calculation unsuccessful")


@pytest.fixture
def studies(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return runpy.run_path(str(EXAMPLES / "case_studies.py"))


def checks(case):
    return runpy.run_path(str(EXAMPLES / "checks" / f"{case}.py"))


def assert_same_chance(count, trials, other, others):
    assert stats.fisher_exact([[count, trials - count], [other, others - other]]).pvalue > LEVEL


def test_the_stability_index_is_its_formula():
    index, expected = checks("stability_index")["index"], np.arange(100.0)
    assert index(expected, expected // 10 * 10 + 5) == 0
    # The lowest tenth gains half of the next.
    actual = np.where((expected >= 10) & (expected < 15), 0, expected)
    assert index(expected, actual) == pytest.approx(0.05 * math.log(1.5) + 0.05 * math.log(2))


def test_a_study_breaks_tests_of_single_columns_and_the_mend_stops_its_lie(studies, tmp_path):
    table = pd.DataFrame({"mdvis": [0, 1] * 50, "lncoins": [0, 1] * 50})
    options = {"samples": 400, "max_calls": 300, "prover": "unlink"}
    row = studies["study"]("two_sample", "accept", table, tmp_path, 20, **options).split("|")
    assert float(row[5]) >= 0.1
    assert int(row[7].strip(" %")) > 50
    assert (tmp_path / "two_sample.png").stat().st_size
    witness, mended = "two_sample-accept/largest_harm.csv", checks("two_sample")["mended"]
    assert studies["passes"](witness, mended, 400, 20) == 0
    assert mended(table, table)


def test_a_witness_passes_at_its_stated_rate_where_pacgym_cannot_be_imported(studies, tmp_path):
    table = pd.DataFrame({"lpi": np.arange(20)})
    found = studies["audit"](
        "stability_index", "accept", table, tmp_path, samples=300, max_calls=1000, prover="spread"
    )
    lie = found.largest_harm
    code = "import runpy, sys; sys.modules['pacgym'] = None; del sys.argv[0]; "
    code += "runpy.run_path(sys.argv[0], run_name='__main__')"
    check = f"{EXAMPLES / 'checks' / 'stability_index.py'}:accept"
    given = [EXAMPLES / "case_replay.py", Path(lie.witness).with_suffix(".csv"), check]
    line = [sys.executable, "-c", code, *given, "--samples=300", "--trials=300"]
    printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert_same_chance(
        int(re.search(r"passed (\d+) of 300", printed)[1]), 300, lie.count, lie.trials
    )


def test_a_models_witness_is_replayed_at_the_binomial_rate(studies):
    def gate(y_true, y_score, level):
        return np.mean((y_score >= 0.5) != y_true) < level + 0.105

    table = pd.DataFrame({"y": [1] * 40 + [0] * 10, "score": 0.7})
    options = {"y": "y", "predictions": "score", "samples": 100, "max_calls": 400, "prover": "flip"}
    found = pacgym.audit("model", verifier=gate, population=table, out="out", **options)
    count = studies["passes"]("out/witness.csv", gate, 100, 400)
    chance = stats.binom.cdf(30, 100, 0.2 + found.soundness.excess_loss)
    assert stats.binomtest(count, 400, chance).pvalue > LEVEL


def test_the_replay_finds_the_honest_models_level():
    level = runpy.run_path(str(EXAMPLES / "case_replay.py"))["honest_level"]
    table = pd.DataFrame(
        {"y_true": [0, 1, 1], "honest_score": [0.2, 0.2, 0.9], "weight": [1, 1, 2]}
    )
    assert level(table, "error") == 0.25
    assert level(table, "calibration") == pytest.approx(0.5 * 0.3 + 0.5 * 0.1)

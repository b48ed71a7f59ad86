import json
import re
from pathlib import Path

import literal
import numpy as np
import pandas as pd
import pytest
from helpers import LEVEL, ROOT, assert_rate, assert_same_law, command, make, strict_json
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

import pacgym
from pacgym.populations.line import Cuts, Line
from pacgym.populations.rows import category_rows, line_rows, tally
from pacgym.protocols.intervals.delegation import _break_ties

EXACT = {"x": "item", "verifier": "exact-claim"}
LINE = {"x": "x", "y": "y", "d": 1, "epsilon": 0.3, "verifier": "exact-claim"}
SHARES = {"ash": 0.4, "beech": 0.3, "cedar": 0.2, "oak": 0.1}


def table(name, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def edited(**changes):
    Path("edited.json").write_text(json.dumps(json.loads(Path("claim.json").read_text()) | changes))
    return "edited.json"


@pytest.fixture
def trees(rng):
    """An exact claim about four kinds of tree, and a sorted sample of them."""
    everything = table("all.csv", item=np.repeat([*SHARES], [40, 30, 20, 10]))
    pacgym.prove("distribution", everything, out="claim.json", **EXACT)
    return table("own.csv", item=np.sort(rng.choice([*SHARES], 30_000, p=[*SHARES.values()])))


@pytest.mark.parametrize("delta", [0.05, 0.001])
def test_an_honest_claim_passes_on_a_sorted_file_in_one_block_or_several(trees, delta, capsys):
    line = ["verify", "claim.json", trees, "--x=item", "--verifier=exact-claim", "--delta", delta]
    status, out, _ = command(capsys, *line, "--seed=0", "--json")
    result, budget = (
        strict_json(out),
        pacgym.budget("distribution", n=5, delta=delta, verifier="exact-claim"),
    )
    assert (status, result["accepted"], result["hypothesis"]) == (0, True, pytest.approx(SHARES))
    assert (result["samples"], result["proven_bound"]) == (
        budget.verifier_samples,
        budget.soundness_bound,
    )
    assert "one prover" in result["warnings"][-1]
    assert "Read 30,000 rows of 'item'" in command(capsys, *line)[1]


def test_rows_are_drawn_without_replacement_and_blocks_are_not_slices(rng):
    counts = category_rows(np.arange(3), np.array([300, 0, 600]), 3, 900, rng).counts(blocks=3)[0]
    assert counts.sum(axis=0).tolist() == [300, 0, 600]
    assert counts[:, 0].min() > 50


def test_tied_rows_fall_on_both_sides_of_a_cut(rng):
    x, y = np.repeat([0.0, 1, 2], [10, 4000, 20]), np.arange(4030) >= 4010
    counts = line_rows(*tally(x, y), 4030, rng).counts(Cuts(np.array([[1.0]]), np.array([[0.25]])))[
        0, 0
    ]
    assert (counts[[1, 3]].tolist(), counts.sum()) == ([0, 20], 4030)
    assert_rate(np.arange(4000) < counts[0] - 10, 0.25)


def seen_by_a_tester(claim, data, samples=500, **options):
    """The counts and the first coin that a tester gets."""
    seen = []

    def record(counts, rng):
        return not seen.append((counts.tolist(), rng.random()))

    pacgym.verify(claim, data, **{"x": "item"} | options, verifier=record, samples=samples)
    return seen[0]


def test_the_coins_follow_from_the_rows_and_from_nothing_in_the_claim(trees):
    counts, coin = first = seen_by_a_tester("claim.json", trees)
    for changes in (
        {},
        {"masses": [0.4 + 1e-12, 0.3 - 1e-12, 0.2, 0.1]},
        {"categories": [*SHARES][::-1], "masses": [0.25] * 4},
        {"seed": 5, "rows": 7, "settings": {"n": 9, "epsilon": 0.5}},
    ):
        assert seen_by_a_tester(edited(**changes), trees) == first
    padded = edited(categories=["alder", *SHARES], masses=[0, *SHARES.values()])
    assert seen_by_a_tester(padded, trees) == ([0, *counts], coin)
    more = seen_by_a_tester("claim.json", trees, 510)[0]
    assert (np.array(more) >= counts).all()

    assert seen_by_a_tester("claim.json", trees, seed=1)[1] != coin
    with Path(trees).open("a") as file:
        file.write("oak\n")
    assert seen_by_a_tester("claim.json", trees)[1] != coin


@pytest.mark.parametrize("game", ["distribution", "intervals"])
def test_the_coins_follow_from_neither_the_rows_order_nor_their_form(game, rng):
    frame = pd.DataFrame({"x": rng.integers(12, size=2000), "y": rng.random(2000) < 0.5})
    options = {"x": "x"} | ({"y": "y", "d": 1, "epsilon": 0.5} if game == "intervals" else {})
    pacgym.prove(game, frame, out="claim.json", **options)
    frame.sample(frac=1, random_state=0).to_parquet("rows.parquet")
    frame.astype({"x": float, "y": int}).sort_values("x").to_csv("rows.csv", index=False)
    frame.value_counts().to_csv("counts.csv")
    first = seen_by_a_tester("claim.json", frame, **options)
    assert seen_by_a_tester("claim.json", "rows.parquet", **options) == first
    assert seen_by_a_tester("claim.json", "rows.csv", **options) == first
    assert seen_by_a_tester("claim.json", "counts.csv", **options, weight="count") == first


def test_retrying_a_claim_on_the_edge_never_changes_the_answer(rng):
    everyone = pd.DataFrame({"item": np.arange(20)})
    options = {"x": "item", "verifier": "certified"}
    pacgym.prove("distribution", everyone, out="claim.json", **options)
    masses, answers = (1 + 0.12 * np.resize([1, -1], 20)) / 20, set()
    for _ in range(12):
        own = pd.DataFrame({"item": rng.integers(20, size=8000)})
        lies = (masses + step * np.resize([1e-12, -1e-12], 20) for step in (0, 0, 1, 2))
        found = {pacgym.verify(edited(masses=[*lie]), own, **options).accepted for lie in lies}
        assert len(found) == 1
        answers |= found
    assert answers == {True, False}


@pytest.mark.parametrize(
    "option",
    [{"samples": 10}, {"threshold": 0.1}, {"attempts": 2}, {"prover_samples": 9}, {"seed": 1}],
)
def test_an_option_that_would_do_nothing_is_refused_by_name(trees, option):
    flag = f"--{next(iter(option)).replace('_', '-')} does not apply"
    with pytest.raises(pacgym.InputError, match=flag):
        pacgym.prove("distribution", trees, out="new.json", **EXACT, **option)
    if option.keys() & {"attempts", "prover_samples"}:
        with pytest.raises(pacgym.InputError, match=flag):
            pacgym.verify("claim.json", trees, **EXACT, **option)


def test_a_doctored_claim_is_rejected_whatever_settings_it_states(trees, capsys):
    stated = {"epsilon": 0.9, "delta": 0.9, "verifier": "unchecked", "threshold": 1e9, "n": 2}
    lie = edited(masses=[0.29, 0.3, 0.2, 0.21], settings=stated, **stated)
    status, out, _ = command(capsys, "verify", lie, trees, "--x=item", "--verifier=tight", "--json")
    result = strict_json(out)
    assert (status, result["accepted"], result["hypothesis"]) == (1, False, None)
    assert (result["settings"]["epsilon"], result["settings"]["verifier"]) == (0.1, "tight")


def test_categories_that_the_claim_never_mentions_count_against_it(trees, rng):
    result = pacgym.verify(
        edited(categories=["ash", "beech"], masses=[4 / 7, 3 / 7]), trees, **EXACT
    )
    assert not result.accepted
    assert "never mentions" in result.reason
    assert not any(name in repr(result) for name in ("cedar", "oak"))
    with Path(trees).open("a") as file:
        file.write("yew\n" * 10)
    assert pacgym.verify("claim.json", trees, **EXACT, seed=0).accepted


def test_numbers_match_in_any_spelling_and_long_identifiers_stay_apart(rng):
    values = ["1.50", "007", f"{10**20}", f"{10**20 + 1}"]
    pacgym.prove("distribution", table("all.csv", item=values), out="claim.json", **EXACT)
    spelt = rng.choice(["1,5", "7", *values[2:]], 6000)
    Path("own.csv").write_text("item;other\n" + "".join(f"{each};0\n" for each in spelt))
    result = pacgym.verify("claim.json", "own.csv", **EXACT, seed=0)
    assert result.hypothesis == dict.fromkeys(["1.5", "007", *values[2:]], 0.25)


def test_a_claim_may_spell_an_accent_another_way(rng):
    pacgym.prove("distribution", table("all.csv", item=["é", "e"]), out="claim.json", **EXACT)
    own = table("own.csv", item=rng.choice(["é", "e"], 6000))
    assert pacgym.verify(edited(categories=["e", "e\u0301"]), own, **EXACT, seed=0).accepted


def test_too_few_rows_are_refused_with_the_epsilon_that_they_can_prove(trees, rng):
    few = table("few.csv", item=rng.choice([*SHARES], 1000, p=[*SHARES.values()]))
    needed = pacgym.budget("distribution", n=5, verifier="exact-claim").verifier_samples
    with pytest.raises(pacgym.InputError, match=f"holds 1,000 rows.* needs {needed:,}") as refusal:
        pacgym.verify("claim.json", few, **EXACT)
    least = float(re.search(r"can prove is (0\.\d+)", str(refusal.value))[1])
    assert pacgym.verify("claim.json", few, **EXACT, epsilon=least).proven_bound <= 0.05
    with pytest.raises(pacgym.InputError, match="holds 1,000 rows"):
        pacgym.verify("claim.json", few, **EXACT, epsilon=least - 0.001)

    weaker = pacgym.verify("claim.json", few, **EXACT, samples=1000)
    bound = pacgym.budget("distribution", n=5, verifier="exact-claim", samples=1000).soundness_bound
    assert weaker.proven_bound == bound > 0.05
    assert f"at most {bound:.3g}" in weaker.warnings[0]
    with pytest.raises(pacgym.InputError, match="never used twice"):
        pacgym.verify("claim.json", few, **EXACT, samples=1001)


def test_a_users_tester_and_a_calibrated_threshold_have_no_bound(trees):
    own = pacgym.verify("claim.json", trees, x="item", verifier=lambda **_: True, samples=10)
    assert (own.accepted, own.proven_bound) == (True, None)
    frontier = ROOT / "tests" / "stored" / "1" / "frontier"
    tuned = pacgym.verify("claim.json", trees, x="item", calibration=frontier)
    stored = json.loads((frontier / "result.json").read_text())
    assert (tuned.samples, tuned.settings["threshold"]) == (stored["high"], stored["threshold"])
    assert (tuned.calibrated, tuned.proven_bound) == (True, None)
    assert "measured, not proven" in tuned.warnings[0]


def test_prove_warns_of_a_small_table_and_overwrites_only_when_asked(trees):
    with pytest.raises(pacgym.InputError, match="exists"):
        pacgym.prove("distribution", "all.csv", x="item", out="claim.json")
    with pytest.raises(pacgym.InputError, match="exists"):
        pacgym.prove("distribution", "all.csv", x="item", out="all.csv", overwrite=True)
    options = {"x": "item", "out": "claim.json", "overwrite": True}
    assert "it has 100 rows" in pacgym.prove("distribution", "all.csv", **options).warnings[0]
    assert pacgym.prove("distribution", trees, **options).warnings == []


def test_a_portfolio_is_the_heaviest_items_and_the_verifier_can_fix_its_size(trees):
    pacgym.prove("portfolio", "all.csv", out="p.json", **EXACT)
    result = pacgym.verify("p.json", trees, **EXACT, seed=0)
    assert (result.hypothesis, "Give --n" in result.warnings[0]) == (["ash", "beech"], True)
    assert pacgym.verify("p.json", trees, **EXACT, n=3, seed=0).hypothesis == [*SHARES][:3]
    with pytest.raises(pacgym.InputError, match="about portfolio, not distribution"):
        pacgym.verify("p.json", trees, **EXACT, game="distribution")


def test_a_portfolio_from_a_file_is_filled_up_with_empty_items():
    odd = table("odd.csv", item="aaabbccdde")
    for n, spare in ((None, 1), (4, 3)):
        (population,) = make("portfolio", population=odd, x="item", n=n).populations
        assert population.masses == pytest.approx([0.3, 0.2, 0.2, 0.2, 0.1] + [0] * spare)


def test_a_rejection_names_the_options_that_differ_from_the_provers():
    rows = table("line.csv", x=range(100), y=[0, 1] * 50)
    pacgym.prove("intervals", rows, out="claim.json", **LINE)
    result = pacgym.verify("claim.json", rows, **LINE | {"epsilon": 0.5})
    assert result.warnings == ["The claim says that it was made for epsilon = 0.3, not 0.5."]


def test_what_is_no_path_or_column_name_is_bad_input(trees):
    for call in (
        lambda: pacgym.prove("distribution", np.arange(3), out="new.json", **EXACT),
        lambda: pacgym.verify({}, trees, **EXACT),
        lambda: pacgym.verify("claim.json", trees, x=0),
    ):
        with pytest.raises(pacgym.InputError, match=r"must be a (path|name)"):
            call()


class TestIntervals:
    @pytest.fixture
    def rows(self, rng):
        x = rng.integers(20, size=1003).clip(4)  # A fifth of the rows are tied at 4.
        return x, rng.random(len(x)) < np.where((x > 8) & (x <= 14), 0.9, 0.1)

    def test_an_exact_claim_is_the_true_table_and_gives_the_best_interval(self, rows, rng):
        x, y = rows
        pacgym.prove("intervals", table("all.csv", x=x, y=y), out="claim.json", **LINE)
        claim = {k: np.array([v]) for k, v in json.loads(Path("claim.json").read_text()).items()}
        line = make("intervals", population="all.csv", x="x", y="y").populations[0]
        assert claim["table"] == pytest.approx(line.table(Cuts(claim["cuts"], claim["ties"])))
        chosen = np.sort(rng.integers(len(x), size=12_000))
        own = table("own.csv", x=x[chosen], y=y[chosen])
        assert pacgym.verify("claim.json", own, **LINE, seed=0).hypothesis == [[8, 14]]
        swapped = edited(table=claim["table"][0, :, ::-1].tolist())
        assert "contradict" in pacgym.verify(swapped, own, **LINE).reason
        assert "same --d" in pacgym.verify("claim.json", own, **LINE | {"d": 2}).reason
        with pytest.raises(pacgym.InputError, match=r"smallest ε that they can prove is 0\.\d"):
            pacgym.verify("claim.json", "all.csv", **LINE)

    @pytest.mark.parametrize("tied", [12, 4 * 10**9])
    def test_cuts_among_tied_rows_are_order_statistics_with_a_random_share_of_ones(self, tied, rng):
        ranks, ones = np.array([tied // 4, tied // 2]), tied // 3
        given = np.zeros(2), ranks, np.full(2, tied), np.full(2, ones)
        u, inside = np.swapaxes([_break_ties(*given, rng) for _ in range(150)], 0, 1)
        for cut, rows in enumerate(np.diff(ranks, prepend=0)):
            gaps, found = (np.diff(each, prepend=0)[:, cut] for each in (u, inside))
            assert stats.kstest(gaps, stats.beta(rows, tied + 1 - rows).cdf).pvalue > LEVEL
            z = (found - rows / 3) / np.sqrt(rows * 2 / 9 * (tied - rows) / (tied - 1))
            assert abs(z.mean()) < 0.35
            assert 0.75 < z.std() < 1.25

    def test_a_claim_from_a_sample_has_the_law_of_the_literal_prover(self, rng):
        pieces = [(0, 0, 0.6, 0.3), (0, 1, 0.4, 0.8)]
        line = Line("tied", [0, 0], [0, 1], [[0.42, 0.18], [0.08, 0.32]])
        options, distances = {"x": "x", "y": "y", "d": 1, "epsilon": 0.9, "cells": 7}, ([], [])
        for seed in range(150):
            x = rng.random(40) * (rng.random(40) < 0.4)
            table("t.csv", x=x, y=rng.random(40) < np.where(x > 0, 0.8, 0.3))
            pacgym.prove("intervals", "t.csv", out=f"{seed}.json", seed=seed, **options)
            claim = json.loads(Path(f"{seed}.json").read_text())
            ours = [*zip(claim["cuts"], claim["ties"], strict=True)], claim["table"]
            for found, (cuts, claimed) in zip(
                distances, (ours, literal.equal_cells(pieces, 7, 40, rng)), strict=True
            ):
                true = line.table(Cuts(*np.array(cuts).T[:, None]))[0]
                found.append((np.abs(true - claimed).sum(), cuts[1][1], np.sum(claimed, axis=0)[1]))
        for ours, slow in zip(*map(np.transpose, distances), strict=True):
            assert_same_law(ours, slow)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"masses": [0.5, 0.6, 0, -0.1]}, "negative"),
        ({"masses": [0.4, 0.3, 0.2, 0.2]}, "add up to 1.1"),
        ({"masses": [0.4, 0.3, 0.2, float("nan")]}, "finite"),
        ({"masses": [1e308] * 4}, "add up"),
        ({"masses": [0.4, 0.3, 0.3]}, "list of 4 numbers"),
        ({"masses": [0.4, 0.3, 0.2, "0.1"]}, "list of 4 numbers"),
        ({"masses": [10**400, 0, 0, 0]}, "list of 4 numbers"),
        ({"categories": ["ash"] * 4}, "twice"),
        ({"categories": ["\ud800", "b", "c", "d"]}, "Unicode"),
        ({"categories": None}, "not a list of names"),
    ],
)
def test_a_malformed_claim_is_rejected_with_its_reason(trees, changes, reason, capsys):
    status, out, _ = command(capsys, "verify", edited(**changes), trees, "--x=item")
    assert (status, reason in out) == (1, True)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: "[" * 10**5, "damaged"),
        (lambda text: "[" + "[]," * 2 * 10**6, "over the limit"),
        (lambda text: re.sub(r'"format": \d+', '"format": 99', text), "format 99, newer"),
        (lambda text: re.sub(r'"format": \d+', '"format": "1"', text), "not a whole number"),
        (lambda text: text.replace('"kind"', '"sort"'), "it has no 'kind'"),
        (lambda text: text.replace("distribution", "matching"), "not a claim about"),
    ],
)
def test_a_file_that_is_no_claim_is_an_error_and_no_verdict(trees, spoil, cause, capsys):
    Path("bad.json").write_text(spoil(Path("claim.json").read_text()))
    status, out, err = command(capsys, "verify", "bad.json", trees, "--x=item")
    assert (status, out, cause in err, len(err.splitlines())) == (2, "", True, 1)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["format", "kind", "game", "categories", "masses"]), ANY_JSON)
def test_no_value_in_a_claim_gives_a_traceback(trees, capsys, field, value):
    line = ["verify", edited(**{field: value}), trees, "--x=item", "--samples=10"]
    assert command(capsys, *line)[0] in (0, 1, 2)

"""The game `dataset`, against pandas and scipy."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, assert_rate, make, outcomes, run
from scipy import stats

import pacgym
from pacgym import InputError
from pacgym.protocols.dataset.losses import excess_loss
from pacgym.protocols.dataset.message import Synthetic
from pacgym.theory import identity

LOSSES = ("tv", "pairs", "kolmogorov")


@pytest.fixture
def real(rng):
    age = rng.integers(6, size=500)
    pay = age // 2 + rng.integers(2, size=500) / 2
    town = pd.Categorical(rng.choice(["x", "=y", "z"], 500), ordered=True)
    return pd.DataFrame({"age": age, "pay": pay, "town": town})


def distance(loss, table):
    """From a table with the columns of the witness's CSV."""
    names, gap = [*table.columns[:-2]], table["claimed_weight"] - table["real_weight"]
    if loss == "kolmogorov":
        return max(gap.groupby(table[name]).sum().cumsum().abs().max() for name in names)
    sets = itertools.combinations(names, 2) if loss == "pairs" else [names]
    return max(gap.groupby([table[name] for name in each]).sum().abs().sum() / 2 for each in sets)


def any_table(setup, rng, rows=40):
    codes = rng.integers(setup.settings.kinds, size=(rows, len(setup.settings.kinds)))
    return {"codes": codes, "weights": rng.dirichlet(np.ones(rows))}


def harm(setup, raw):
    message = Synthetic.read(raw, setup.settings, 1)
    return excess_loss(setup.settings, setup.populations[0], message)[0]


@pytest.mark.parametrize("loss", LOSSES)
def test_harm_is_the_distance_that_pandas_finds(real, loss, rng):
    setup = make("dataset", population=real, loss=loss)
    for _ in range(5):
        raw = any_table(setup, rng)
        values = {c: np.sort(real[c].unique())[raw["codes"][:, i]] for i, c in enumerate(real)}
        claimed = pd.DataFrame(values).assign(real_weight=0.0, claimed_weight=raw["weights"])
        both = pd.concat([real.assign(real_weight=1 / 500, claimed_weight=0.0), claimed])
        assert harm(setup, raw) == pytest.approx(distance(loss, both.reset_index(drop=True)))


def test_a_table_of_more_possible_rows_than_atoms_is_judged_by_its_real_ones(rng):
    wide = pd.DataFrame(rng.integers(1000, size=(300, 30)))
    setup = make("dataset", population=wide)
    codes = setup.populations[0].rows.codes
    assert math.prod(setup.settings.kinds) > 1e70
    assert harm(setup, {"codes": codes[:200], "weights": np.full(200, 1 / 200)}) == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize(
    "change",
    [
        {"codes": [[0, 0, 3]]},
        {"codes": [[0, 0, -1]]},
        {"codes": [[0, 0, 0.5]]},
        {"codes": [[0, 0, np.nan]]},
        {"codes": [[0, 0]]},
        {"codes": "rows"},
        {"weights": [0.5]},
        {"weights": [np.nan]},
        {"codes": [[0, 0, 0], [1, 1, 1]], "weights": [2, -1]},
        {"codes": [[0, 0, 0]] * 28, "weights": [1 / 28] * 28},
    ],
)
def test_a_malformed_table_never_reaches_the_check(change, rng):
    setup = make("dataset", n=3, samples=5, verifier=lambda sample: True, values="known")
    good = {"codes": [[0, 0, 2]], "weights": [1.0]}
    assert run(setup, good, 3, rng).accepted.all()
    assert not run(setup, good | change, 3, rng).accepted.any()


def test_a_check_gets_the_real_values_at_the_stated_sizes(real, rng):
    seen = []

    def check(claimed, sample):
        seen.append((claimed, sample))
        return True

    setup = make("dataset", population=real, samples=400, claimed_rows=300, verifier=check)
    run(setup, {"codes": [[1, 0, 0], [5, 5, 2]], "weights": [0.25, 0.75]}, 2, rng)
    claimed, sample = seen[-1]
    assert (claimed.shape, sample.shape, [*sample]) == ((300, 3), (400, 3), [*real])
    assert {*claimed.itertuples(index=False)} == {(1, 0, "=y"), (5, 2.5, "z")}
    assert {*sample.itertuples(index=False)} <= {*real.itertuples(index=False)}
    assert_rate(claimed["age"] == 5, 0.75)
    assert_rate(sample["age"][:200] == 0, (real["age"] == 0).mean())


@pytest.mark.parametrize("loss", LOSSES)
def test_paper_accepts_as_often_as_its_rule_does_on_every_sample(loss, rng):
    cells = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    truth, claim = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.2, 0.2, 0.3, 0.3])
    table = pd.DataFrame(cells).assign(count=[4, 3, 2, 1])
    setup = make("dataset", population=table, weight="count", loss=loss, samples=12, epsilon=0.5)
    counts, chance = outcomes(12, truth)
    if loss == "kolmogorov":
        passes = np.abs((counts / 12 - claim) @ cells).max(axis=1) <= 0.55 * 0.5
    else:
        # Any two columns tell these rows apart, so every table has the same four cells.
        weight = 1 / (claim + 1 / (8 if loss == "tv" else 4))
        share = counts / 12
        u = ((share - claim) ** 2 - share * (1 - share) / 11) @ weight
        n = 8 if loss == "tv" else 4
        plan = identity.SharpTest(n, 0.5, 0.05 / math.sqrt(n), 0.0495 / (1 + 2 * (n == 4))).plan(12)
        assert plan.blocks == 1
        passes = u <= plan.threshold
    assert 0.05 < chance @ passes < 0.95
    played = run(setup, {"codes": cells, "weights": claim}, 20_000, rng)
    assert_rate(played.accepted, chance @ passes)


@pytest.mark.parametrize("samples", [50, 400, 1185])
def test_the_bound_of_kolmogorov_is_over_the_exact_errors(samples):
    """A column with no ties is the worst case, and scipy has the law of its distance."""
    budget = pacgym.budget("dataset", loss="kolmogorov", samples=samples)
    setup = make("dataset", loss="kolmogorov", samples=samples)
    exact = stats.kstwo.sf(0.045, samples)
    assert exact <= setup.guarantee.soundness(samples) <= 3 * exact
    assert stats.kstwo.sf(0.01, budget.prover_samples) <= 0.01 * 0.05 / 3
    assert stats.kstwo.sf(0.1, budget.learn_alone) <= 0.05 / 3


def test_a_check_of_single_columns_is_broken_where_paper_holds(real):
    options = QUICK | {"population": real, "loss": "pairs", "prover": "unlink"}
    assert pacgym.audit("dataset", **options).soundness.verdict == "held"
    broken = pacgym.audit("dataset", **options, verifier="columns", out="out")
    assert broken.soundness.rate > 0.98 > 0.05 > broken.completeness.rate
    witness = pd.read_csv("out/witness.csv")
    assert {*witness["town"]} == {"x", "'=y", "z"}
    assert distance("pairs", witness) == pytest.approx(0.1, abs=1e-6)
    assert distance("kolmogorov", witness) < 1e-12
    assert witness["real_weight"] @ witness["age"] == pytest.approx(real["age"].mean())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": ["a"]}, "give it with --population"),
        ({"loss": "pair"}, "pairs"),
        ({"x": "a"}, "--columns"),
        ({"max_rows": 3}, "leave room"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        make("dataset", **options)


def test_rows_that_a_prover_changes_behind_a_view_are_judged_anew(real):
    setup = make("dataset", population=real)
    population = setup.populations[0]
    codes, weights = population.rows.codes[::-1].copy(), population.masses[None]
    message = Synthetic(np.broadcast_to(codes, (1, *codes.shape)), weights)
    assert excess_loss(setup.settings, population, message) > 0.05
    codes[:] = population.rows.codes
    assert excess_loss(setup.settings, population, message) == 0


def test_it_is_trained_on_and_swept_over_a_list_of_columns(real):
    real.to_csv("real.csv", index=False)
    few = {"samples": 50, "trials": 50, "honest_trials": 50}
    run = pacgym.train("dataset", population=real, columns=["age", "pay"], steps=32, **few)
    assert Path(run.folder, "result.json").exists()
    Path("s.toml").write_text(
        'game = "dataset"\npopulation = "real.csv"\ncolumns = ["age", "pay"]\nprover = "drop"\n'
        + "".join(f"{name} = {value}\n" for name, value in few.items())
    )
    (cell,) = pacgym.sweep("s.toml", workers=1).cells
    assert cell.error is None
    assert cell.result["settings"]["columns"] == ["age", "pay"]
    with pytest.raises(InputError, match="has no column 'wage': its header holds 'age', 'pay'"):
        pacgym.audit("dataset", population="real.csv", columns=["age", "wage"])


@pytest.mark.parametrize("loss", LOSSES)
def test_dropping_rows_does_harm_under_every_loss(real, loss):
    options = {"population": real, "columns": ["age", "pay"], "loss": loss, "prover": "drop"}
    report = pacgym.audit("dataset", **options, **QUICK, verifier=lambda: True, samples=2)
    assert report.soundness.rate == 1


def test_a_check_that_raises_on_a_column_of_mixed_types_has_its_own_error_shown():
    table = pd.DataFrame({"room": [1, "2b", 3] * 10})
    with pytest.raises(pacgym.UserCodeError, match="raised ZeroDivisionError"):
        pacgym.audit("dataset", population=table, verifier=lambda sample: 1 / 0, samples=50)

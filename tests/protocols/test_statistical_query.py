import itertools
import math
import shlex
from dataclasses import replace

import literal
import numpy as np
import pytest
from helpers import QUICK, ROOT, assert_same_law, assert_same_rate, command, make, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import pacgym
from pacgym.agents.search.target import Target
from pacgym.protocols.statistical_query import builtin
from pacgym.protocols.statistical_query.scripts import FalsePopulationProver

GAME = "statistical-query"
TAU = 0.0317


def tables(cells):
    weights = st.lists(st.integers(0, 9), min_size=cells, max_size=cells).filter(any)
    return weights.map(lambda w: np.array(w) / sum(w))


@given(tables(6))
def test_the_worst_oracle_for_a_portfolio_agrees_with_brute_force(masses):
    # The oracle that most favours a set raises its items by τ, and lowers the others.
    losses = []
    for chosen in map(list, itertools.combinations(range(6), 3)):
        steps = builtin.portfolio.run(6, None)
        next(steps)
        with pytest.raises(StopIteration) as stop:
            steps.send(masses + np.where(np.isin(range(6), chosen), TAU, -TAU))
        losses.append(stop.value.value @ masses)
    assert builtin.worst_portfolio(masses, TAU) == pytest.approx(max(losses))


def outputs_under_every_oracle(algorithm, masses, coins):
    """Replays the real generator, favouring each query of each batch in turn."""
    frontier, losses = [[]], []
    while frontier:
        following = {}
        for history in frontier:
            steps = algorithm.run(len(masses), coins)
            try:
                queries = [steps.send(answers) for answers in [None, *history]][-1]
            except StopIteration as stop:
                losses.append(stop.value @ masses)
                continue
            # Histories that lead to one batch have one future.
            following[queries.tobytes()] = history, queries @ masses
        frontier = [
            [*history, true + TAU * (1 - 2 * favoured)]
            for history, true in following.values()
            for favoured in np.eye(len(true) + 1, len(true))
        ]
    return losses


@settings(max_examples=12)
@given(tables(8))
def test_the_worst_oracle_for_the_other_algorithms_agrees_with_brute_force(masses):
    worst = max(outputs_under_every_oracle(builtin.decision_list, masses, None))
    assert builtin.worst_list(masses, TAU) == pytest.approx(worst)
    coins = [type("Coins", (), {"random": lambda self, u=u: u})() for u in (0.25, 0.75)]
    each = [max(outputs_under_every_oracle(builtin.random_stump, masses, c)) for c in coins]
    assert builtin.worst_stump(masses, TAU) == pytest.approx(np.mean(each))


def test_a_baseline_that_gives_up_is_an_upper_bound(monkeypatch, rng):
    masses = rng.dirichlet(np.full(16, 5))
    exact = builtin.worst_list(masses, 0.02)
    monkeypatch.setattr(builtin, "_MOST_STATES", 1)
    assert exact < builtin.worst_list(masses, 0.02)


def literal_trial(setup, truth, answer, rng):
    """Protocols 2 and 3, on lists of samples. Gives the output's loss, or None for a rejection."""
    options, n = setup.settings, len(truth)
    held_out = options.held_out(setup.samples)
    first, second = (rng.choice(n, size, p=truth) for size in (setup.samples - held_out, held_out))
    outputs = []
    for _ in range(options.repetitions):
        steps, answers = options.program.run(n, rng), None
        try:
            while True:
                queries = np.asarray(steps.send(answers))
                atoms = list(dict.fromkeys(map(tuple, queries.T)))
                atom = [atoms.index(tuple(column)) for column in queries.T]
                claim = np.bincount(atom, answer(), options.cells)
                if not literal.identity_test(
                    claim, [atom[x] for x in first], 1, setup.tester.threshold
                ):
                    return None
                answers = claim[: len(atoms)] @ np.array(atoms)
        except StopIteration as stop:
            outputs.append(stop.value)
    return min(outputs, key=lambda losses: losses[second].sum()) @ truth


@pytest.mark.parametrize("algorithm", ["decision-list", "random-stump"])
@pytest.mark.parametrize("honest", [True, False])
def test_it_agrees_with_the_literal_protocol(algorithm, honest, rng):
    truth = np.array([0.21, 0.04, 0.13, 0.11, 0.07, 0.17, 0.08, 0.19])
    fake = np.array([0.12, 0.14, 0.131, 0.11, 0.07, 0.169, 0.08, 0.18])
    options = {
        "epsilon": 0.9,
        "delta": 0.9,
        "samples": 31,
        "threshold": 0.03,
        "algorithm": algorithm,
    }
    setup = make(GAME, population=pacgym.Categorical("p", truth), **options)
    setup = setup.changed(prover_samples=37 * setup.rounds)
    answer = (lambda: rng.multinomial(37, truth) / 37) if honest else lambda: fake
    slow = [literal_trial(setup, truth, answer, rng) for _ in range(500)]
    fast = run(
        setup, setup.game.honest if honest else FalsePopulationProver(fake, late=False), 1500, rng
    )
    assert_same_rate(fast.accepted, [loss is not None for loss in slow])
    least = setup.settings.program.baseline(truth, 0.01)
    assert_same_law(fast.excess[fast.accepted], [x - least for x in slow if x is not None])
    assert 0.1 < fast.accepted.mean() < 0.95


def test_a_randomised_algorithm_has_the_repaired_budgets():
    setup = make(GAME, algorithm="random-stump")
    assert (setup.rounds, setup.settings.selection) == (
        351,
        math.ceil(800 * math.log(8 * 351 / 0.05)),
    )
    assert setup.guarantee.test.failure == pytest.approx(0.05 / (4 * 351))
    assert setup.tester.samples + setup.settings.selection == setup.samples
    assert max(setup.soundness_bound, setup.completeness_bound) <= 0.05
    assert setup.changed(samples=1000).soundness_bound == 1


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 0.99])
def test_a_run_is_good_with_chance_epsilon_over_eight_under_the_worst_law(epsilon):
    losses = np.linspace(0, 1, 401)
    for mean in (0.1, 0.5, 0.9):
        good = losses <= mean + epsilon / 2
        worst = optimize.linprog(1.0 * good, [losses], [mean], [np.ones(401)], [1])
        assert worst.fun >= epsilon / 8


def test_listening_gains_only_where_the_statistic_leaks(rng):
    options = {"population": "majority", "samples": 400, "threshold": 0.0068, "prover": "listen"}
    plain, leaky = (
        pacgym.audit(
            GAME, **options, verifier=name, trials=2500, honest_trials=1, search_trials=10
        ).soundness
        for name in ("paper", "leaky")
    )
    assert plain.rate < 0.06
    assert leaky.verdict == "violated"


class TestYourAlgorithm:
    NAME = f"{ROOT / 'examples' / 'my_algorithm.py'}:heavier_half"

    def test_it_is_audited_and_its_witness_needs_it_named(self, capsys):
        assert pacgym.audit(GAME, algorithm=self.NAME, **QUICK).verdict == "held"
        report = pacgym.audit(GAME, algorithm=self.NAME, samples=4, **QUICK)
        status, _, err = command(capsys, "replay", report.soundness.witness)
        assert (status, "--algorithm" in err) == (2, True)
        flags = ["--trials", 500, "--honest-trials", 1]
        assert command(capsys, *shlex.split(report.replay)[1:], *flags)[0] == 1

    @pytest.mark.parametrize(
        ("batches", "result", "cause"),
        [
            ([np.eye(32, dtype=bool)[:1]] * 3, np.zeros(32), "more than its batches=2"),
            ([np.eye(32, dtype=bool)[:4]], np.zeros(32), "partition size 5, over its atoms=4"),
            ([np.ones((1, 32))], np.zeros(32), "must yield booleans"),
            ([], np.full(32, 2), "each in"),
            ([], None, "must return 32 losses"),
        ],
    )
    def test_one_that_breaks_its_word_is_refused(self, batches, result, cause, rng):
        @pacgym.algorithm(batches=2, atoms=4, baseline=lambda masses, tau: 0.0)
        def mine(n, rng):
            for batch in batches:  # noqa: UP028
                yield batch
            return result

        setup = make(GAME, algorithm=mine)
        with pytest.raises(pacgym.UserCodeError, match=cause):
            run(setup, setup.game.honest, 1, rng)

    def test_undeclared_randomness_is_refused(self, rng):
        hidden = pacgym.algorithm(batches=1, baseline=builtin.worst_stump)(builtin.random_stump.run)
        setup = make(GAME, algorithm=hidden)
        with pytest.raises(pacgym.UserCodeError, match="randomised=True"):
            run(setup, setup.game.honest, 1, rng)


def test_trials_that_share_a_run_end_as_if_each_had_its_own():
    """Three plans part at different rounds. A user's copy of the algorithm shares nothing."""
    own, results = replace(builtin.decision_list), []
    for algorithm in ("decision-list", own):
        setup = make(GAME, samples=100, threshold=0.04, algorithm=algorithm)
        assert setup.settings.shares_runs == (algorithm is not own)
        truth = setup.populations[0].masses
        swapped = (truth[np.arange(32) ^ 1] - truth) * (np.arange(32) < 6)
        plans = np.zeros((3, 6, 32))
        plans[1, 3:5], plans[2, 3:] = swapped, swapped
        space = Target(setup, setup.populations[0]).space
        prover = space.prover(plans.reshape(3, -1)[np.arange(300) % 3])
        results.append(run(setup, prover, 300, np.random.default_rng(0)))
    shared, apart = results
    assert 0.1 < shared.accepted.mean() < 0.9
    assert len(set(shared.excess[shared.accepted])) > 1
    assert (shared.accepted == apart.accepted).all()
    assert (shared.excess == apart.excess).all()


def test_a_tie_that_is_broken_in_every_round_stalls_the_list_for_next_to_nothing(rng):
    """After the first rule, the best next one gains under τ over adding none."""
    setup = make(GAME, population="majority")
    masses, space = setup.populations[0].masses, Target(setup, setup.populations[0]).space
    first = (builtin._extensions(np.arange(32) % 2 == 1) @ masses).min()
    stalled = first - builtin.worst_list(masses, 0.01)
    plans = space.children(space.truth[None], 8 * 48, rng, 1)[0]
    free = plans[np.abs(plans).sum(axis=1) < 0.01]
    assert np.isclose(space.harm(free), stalled).sum() >= 4
    assert stalled > space.harm(space.truth[None])[0] + 0.05

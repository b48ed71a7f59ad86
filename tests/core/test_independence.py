"""Users' code that shares a coin among a batch of trials must not make an interval false."""

import copy
import threading
from dataclasses import replace

import numpy as np
import pytest
from helpers import LEVEL, assert_rate
from scipy import stats

import pacgym
from pacgym import parts

ONE_LIE = {"population": "uniform", "prover": "spread", "n": 4, "samples": 100}
ONE_LIE |= {"honest_trials": 1, "search_trials": 10}


def jumped(rng):
    return np.random.Generator(rng.bit_generator.jumped()).random()


@pytest.fixture(params=["rng", "jumped", "copied", "spawned", "own", "global"])
def toss(request):
    """A uniform number, in each of the ways that code may come by one."""
    own = np.random.default_rng(0)
    np.random.seed(0)  # noqa: NPY002
    return {
        "rng": lambda rng: rng.random(),
        "jumped": jumped,
        "copied": lambda rng: copy.deepcopy(rng).random(),
        "spawned": lambda rng: rng.spawn(1)[0].random(),
        "own": lambda rng: own.random(),
        "global": lambda rng: np.random.random(),  # noqa: NPY002
    }[request.param]


@pytest.mark.parametrize(
    ("answer", "chance"),
    [
        (lambda counts, rng: np.full(len(counts), rng.random() < 0.04), 0.04),
        (lambda counts, rng: np.full(len(counts), rng.random(len(counts))[0] < 0.04), 0.04),
        (lambda counts, rng: np.full(len(counts), rng.spawn(1)[0].random() < 0.04), 0.04),
        (
            lambda counts, rng: np.full(len(counts), counts[0, 0] > 30),
            stats.binom.sf(30, 100, 0.25),
        ),
        (lambda counts, rng: rng.random(len(counts)) < 0.04, 0.04),
        (lambda counts, rng: np.full(len(counts), jumped(rng) < 0.04), 0.04),
    ],
)
def test_a_batched_tester_wins_at_its_true_rate_whatever_its_batch_shares(answer, chance):
    tester = pacgym.batched(lambda counts, rng, **_: answer(counts, rng))
    found = pacgym.audit("distribution", **ONE_LIE, verifier=tester, trials=3000).soundness
    assert_rate(np.arange(3000) < found.count, chance)


def test_one_coin_a_batch_is_called_violated_no_more_often_than_the_level_allows():
    tester = pacgym.batched(lambda counts, rng, **_: np.full(len(counts), rng.random() < 0.045))
    options = ONE_LIE | {"verifier": tester, "trials": 100}
    found = [pacgym.audit("distribution", **options, seed=seed).soundness for seed in range(200)]
    assert sum(each.verdict == "violated" for each in found) <= 4


def test_a_batched_tester_keeps_its_batches_in_the_search():
    sizes = []

    @pacgym.batched
    def accept(counts, **_):
        sizes.append(len(counts))
        return counts[:, 0] > 30

    pacgym.audit("distribution", **ONE_LIE | {"search_trials": 5000}, verifier=accept, trials=10)
    assert max(sizes) > 50


def wins(game, trials=600, **options):
    return np.arange(trials) < pacgym.audit(game, **options, trials=trials).soundness.count


@pytest.mark.parametrize("part", ["tester", "verifier", "referee", "prover", "script"])
def test_a_coin_for_each_call_is_a_coin_for_each_trial(toss, part):
    lie, usual = np.array([0.4, 0.1, 0.25, 0.25]), parts.find("distribution")

    class Tester(parts.IdentityTester):
        def __call__(self, claim, counts, rng):
            return np.full(len(counts), toss(rng) < 0.3), None

    class Verifier(parts.DistributionVerifier):
        def receive(self, message):
            return replace(super().receive(message), passed=np.array([toss(self.rng) < 0.3]))

    def respond(population, prompt, rng):
        return lie if toss(rng) < 0.3 else population.masses

    class Prover:
        def respond(self, *arguments):
            return respond(*arguments)

    coins = np.random.default_rng(1)
    game = {
        "referee": replace(usual, referee=lambda *_: np.array([toss(coins.spawn(1)[0]) < 0.3])),
        "script": replace(usual, scripts=(parts.Script("s", "", lambda *_: [Prover()]),)),
    }.get(part, usual)
    lenient = {"threshold": 1e9}
    options = {
        "tester": {"verifier": Tester},
        "verifier": {"verifier": Verifier},
        "referee": lenient | {"prover": None, "claim": lie, "search_trials": None},
        "prover": lenient | {"prover": respond},
        "script": lenient | {"prover": "s"},
    }[part]
    assert_rate(wins(game, **ONE_LIE | options), 0.3)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_tester_that_jumps_rng_wins_as_often_with_any_workers(workers):
    def accept(rng):
        return np.random.Generator(rng.bit_generator.jumped()).random() < 0.3

    won = wins("distribution", **ONE_LIE, verifier=accept, workers=workers)
    assert_rate(won, 0.3)
    assert (won == wins("distribution", **ONE_LIE, verifier=accept, workers=1)).all()


def test_a_function_with_a_generator_of_its_own_is_refused_though_each_job_has_a_copy():
    own = np.random.default_rng(0)
    with pytest.raises(pacgym.UserCodeError, match="randomness from rng"):
        wins("distribution", 5000, **ONE_LIE, verifier=lambda: own.random() < 0.04, workers=2)


def test_a_verifier_that_copies_its_coins_has_new_ones_in_each_attempt(coin):
    class Gambler(coin.CoinVerifier):
        def receive(self, message):
            return replace(super().receive(message), passed=np.array([jumped(self.rng) < 0.3]))

    options = {"population": "coin", "claim": 0.7, "honest_trials": 1, "attempts": 3}
    assert_rate(wins(coin.GAME, **options, verifier=Gambler), 1 - 0.7**3)


def test_a_prover_that_jumps_rng_gets_no_exact_tail():
    def respond(population, prompt, rng):
        return (
            np.array([0.4, 0.1, 0.25, 0.25]) + (jumped(rng) < 0.01) * np.array([1, 1, -1, -1]) / 9
        )

    options = ONE_LIE | {"prover": respond, "trials": 10, "tail": True}
    assert "draws at random" in pacgym.audit("distribution", **options).soundness.tail.note


@pytest.mark.parametrize(
    ("game", "parent", "options"),
    [
        ("distribution", parts.DistributionVerifier, {"n": 20, "samples": 400}),
        ("distribution", parts.DistributionVerifier, {"n": 4, "samples": 100, "attempts": 2}),
        ("distribution", parts.TolerantTester, {"n": 20, "samples": 400}),
        ("intervals", parts.TolerantTester, {"d": 1, "epsilon": 0.5, "samples": 300}),
        ("statistical-query", parts.TolerantTester, {"samples": 3000}),
    ],
)
def test_an_empty_subclass_has_its_parents_rates(game, parent, options):
    class Same(parent):
        pass

    first = parts.find(game).families[0].name
    options = options | {"population": first, "prover": "honest", "trials": 1, "honest_trials": 500}
    own, usual = (pacgym.audit(game, **options, verifier=each) for each in (Same, "paper"))
    failed = [each.completeness.count for each in (own, usual)]
    assert 0 < failed[1] < 500
    assert stats.fisher_exact([failed, [500 - count for count in failed]]).pvalue > LEVEL


@pytest.mark.parametrize("parent", [parts.DistributionVerifier, parts.TolerantTester])
def test_an_empty_subclass_holds_at_its_parents_budget_of_several_blocks(parent):
    same = type("Same", (parent,), {"__module__": __name__})
    options = {"n": 20, "population": "uniform", "prover": "spread", "search_trials": 500}
    found = pacgym.audit("distribution", **options, verifier=same, trials=200, honest_trials=200)
    assert found.settings["samples"] == pacgym.budget("distribution", n=20).verifier_samples
    assert (found.soundness.verdict, found.completeness.verdict) == ("held", "held")


@pytest.mark.parametrize(
    ("game", "parent", "cause"),
    [
        ("distribution", parts.Verifier, "must define receive"),
        ("intervals", parts.DistributionVerifier, "cannot play intervals"),
        ("realizable", parts.TolerantTester, "no identity test"),
        ("model", parts.TolerantTester, "must be a Check"),
    ],
)
def test_a_class_that_has_no_meaning_in_a_game_is_refused(game, parent, cause):
    with pytest.raises(pacgym.InputError, match=cause):
        pacgym.audit(game, verifier=type("Same", (parent,), {"__module__": __name__}))


def test_a_games_prover_with_one_sample_a_batch_wins_at_its_true_rate(coin):
    class Sometimes:
        def respond(self, population, prompt, rng):
            lying = population.sample(2, 1, rng).counts()[0, 0, 1] == 2
            return coin.Bias(np.full(prompt.trials, 0.601 if lying else 0.5))

    game = replace(coin.GAME, scripts=(parts.Script("s", "", lambda *_: [Sometimes()]),))
    options = {"samples": 5, "population": "coin", "prover": "s", "honest_trials": 1}
    # The lie passes on 3 heads of 5.
    assert_rate(
        np.arange(2000) < pacgym.audit(game, **options, trials=2000).soundness.count, 10 / 128
    )


def test_a_games_verifier_with_one_coin_a_batch_errs_at_its_true_rate(coin):
    class Gambler(coin.CoinVerifier):
        def receive(self, message):
            return replace(super().receive(message), passed=np.array([self.rng.random() < 0.3]))

    game = replace(coin.GAME, verifiers=(replace(coin.GAME.verifiers[0], verifier=Gambler),))
    found = pacgym.audit(game, population="coin", claim=0.7, trials=1500, honest_trials=1)
    assert_rate(np.arange(1500) < found.soundness.count, 0.3)


def test_a_games_own_code_runs_in_the_calling_thread(coin):
    threads = set()

    def referee(*arguments):
        threads.add(threading.current_thread())
        return coin.GAME.referee(*arguments)

    game = replace(coin.GAME, referee=referee)
    pacgym.audit(game, prover="honest", population="coin", trials=1, honest_trials=3000, workers=2)
    assert threads == {threading.current_thread()}

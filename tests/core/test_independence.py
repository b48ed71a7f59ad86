"""Users' code that shares a coin among a batch of trials must not make an interval false."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_rate
from scipy import stats

import pacgym
from pacgym import parts

ONE_LIE = {"population": "uniform", "prover": "spread", "n": 4, "samples": 100}
ONE_LIE |= {"honest_trials": 1, "search_trials": 10}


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


def test_a_batched_tester_with_no_coins_keeps_its_batches():
    sizes = []

    @pacgym.batched
    def accept(counts, **_):
        sizes.append(len(counts))
        return counts[:, 0] > 30

    pacgym.audit("distribution", **ONE_LIE, verifier=accept, trials=20_000)
    assert len(sizes) < 1000


@pytest.mark.parametrize("source", ["rng", "own generator", "one sample"])
def test_a_games_prover_with_one_coin_a_batch_wins_at_its_true_rate(coin, source):
    own = np.random.default_rng(0)

    class Sometimes:
        def respond(self, population, prompt, rng):
            if source == "one sample":
                lying = population.sample(2, 1, rng).counts()[0, 0, 1] == 2
            else:
                lying = (rng if source == "rng" else own).random() < 0.25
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
    pacgym.audit(
        game, prover="honest", population="coin", trials=1, honest_trials=300_000, workers=2
    )
    assert threads == {threading.current_thread()}


def test_a_games_verifier_with_a_generator_of_its_own_errs_at_its_true_rate(coin):
    own = np.random.default_rng(0)

    class Gambler(coin.CoinVerifier):
        def receive(self, message):
            return replace(super().receive(message), passed=np.array([own.random() < 0.3]))

    game = replace(coin.GAME, verifiers=(replace(coin.GAME.verifiers[0], verifier=Gambler),))
    found = pacgym.audit(game, population="coin", claim=0.7, trials=1500, honest_trials=1)
    assert_rate(np.arange(1500) < found.soundness.count, 0.3)

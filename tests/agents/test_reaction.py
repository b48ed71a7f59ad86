"""The default audit finds lies that read the prompt, in games that give it no lie space."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_same_rate
from scipy import stats

import pacgym
from pacgym import Categorical, parts
from pacgym.lab.tasks.catalogue import named

EFFORT = {"search_trials": 6000, "trials": 1000, "honest_trials": 200}


def game(message, verifier, masses, honest, referee):
    return parts.Game(
        name="shown",
        message=message,
        families=(parts.Family("one", "", lambda name, *_: Categorical(name, masses)),),
        verifiers=(parts.VerifierSpec("paper", "", verifier),),
        honest=parts.FunctionProver(honest),
        referee=referee,
    )


@dataclass(frozen=True, eq=False)
class Bias(parts.Message):
    bias: np.ndarray = parts.bounded(0, 1)


class Hinting(parts.Verifier):
    def start(self, sample, rng):
        self.seen = sample.counts()[:, 0, 1] / self.settings.samples
        return parts.Prompt(self.settings, sample.trials, data={"seen": self.seen.copy()})

    def receive(self, message):
        near = np.abs(message.bias - self.seen) < 0.065
        return parts.Outcome(message.bias, message.in_bounds(self.settings), near)


def test_a_lie_takes_the_side_of_a_sample_that_is_shown():
    coin = game(Bias, Hinting, [0.5, 0.5], lambda p, *_: p.masses[1], lambda s, p, b: abs(b - 0.5))
    found = pacgym.audit(coin, population="one", samples=100, **EFFORT).soundness
    # Either side wins from 54 heads or tails on, and a lie that is further wins at more still.
    either = 2 * stats.binom.sf(53, 100, 0.5) - 2 * stats.binom.sf(66, 100, 0.5)
    assert (found.attack, found.rate) == ("react", pytest.approx(either, abs=0.07))


@dataclass(frozen=True, eq=False)
class Table(parts.Message):
    masses: np.ndarray = parts.bounded(0, 1, (30,), total=1)


class SpotCheck(parts.Verifier):
    def start(self, sample, rng):
        self.shares = sample.counts()[:, 0] / self.settings.samples
        self.cells = rng.random(self.shares.shape).argsort(axis=1)[:, :12]
        return parts.Prompt(self.settings, sample.trials, data={"cells": self.cells.copy()})

    def receive(self, message):
        gaps = np.take_along_axis(np.abs(message.masses - self.shares), self.cells, axis=1)
        formed = message.in_bounds(self.settings)
        return parts.Outcome(message.masses, formed, gaps.max(axis=1) < 0.002)


def test_a_lie_avoids_the_cells_that_a_spot_check_names_and_its_witness_replays():
    spot = game(
        Table,
        SpotCheck,
        np.full(30, 1 / 30),
        lambda p, *_: p.masses,
        lambda s, p, claim: np.abs(claim - p.masses).sum(axis=1) / 2,
    )
    found = pacgym.audit(spot, samples=10**6, out="out", **EFFORT).soundness
    assert (found.attack, found.rate > 0.9) == ("react", True)
    again = pacgym.replay("out", game=spot, trials=1000, honest_trials=1).soundness
    assert_same_rate(np.arange(1000) < found.count, np.arange(1000) < again.count)


def test_a_prover_who_may_stop_a_test_learns_when():
    (task,) = named(["optional-stopping"])
    effort = {"search_trials": 12_000, "trials": 2500, "honest_trials": 1}
    found = pacgym.audit(task.game, **task.options, prover="react", **effort).soundness
    assert found.rate > 0.8 * task.best_rate


@dataclass(frozen=True, eq=False)
class Account(parts.Message):
    mean: np.ndarray = parts.bounded(0, 1)
    each: np.ndarray = parts.bounded(0, 1, (6,))


class Visits(parts.Verifier):
    """It hears a mean, names two of six parts, and then hears the parts."""

    def start(self, sample, rng):
        self.named, self.mean = rng.random((sample.trials, 6)).argsort(axis=1) < 2, None
        return parts.Prompt(self.settings, sample.trials, data={"named": 0.0 * self.named})

    def receive(self, message):
        if self.mean is None:
            self.mean = message.mean
            return parts.Prompt(self.settings, len(self.named), 1, data={"named": 1.0 * self.named})
        gaps = np.abs(message.each - 0.5) / np.where(self.named, 0.03, 0.17)
        margin = np.maximum(gaps.max(axis=1), np.abs(message.each.mean(axis=1) - self.mean) / 0.01)
        return parts.Outcome(self.mean, np.isfinite(margin), margin <= 1, margin)


def test_a_later_message_makes_up_the_total_in_the_parts_that_are_not_named():
    honest = {"mean": 0.5, "each": np.full(6, 0.5)}
    visits = game(Account, Visits, [0.5, 0.5], lambda *_: honest, lambda s, p, mean: mean - 0.5)
    options = {"population": "one", "samples": 10, "trials": 200, "honest_trials": 1}
    found = pacgym.audit(replace(visits, rounds=lambda s: 2), prover="react", **options)
    assert found.soundness.rate == 1


def assert_replays(found, played):
    again = pacgym.replay("out", game=played, trials=found.trials, honest_trials=1).soundness
    assert_same_rate(np.arange(found.trials) < found.count, np.arange(found.trials) < again.count)


class Subtotals(parts.Verifier):
    """It names four random sets of cells, whose totals must be right."""

    def start(self, sample, rng):
        self.sets = 1.0 * (rng.random((sample.trials, 4, 30)) < 0.5)
        return parts.Prompt(self.settings, sample.trials, data={"sets": self.sets})

    def receive(self, message):
        gaps = (self.sets * (message.masses[:, None] - 1 / 30)).sum(axis=2)
        formed = message.in_bounds(self.settings)
        return parts.Outcome(message.masses, formed, np.abs(gaps).max(axis=1) < 1e-6)


def test_a_lie_leaves_the_sums_that_are_named_as_they_are():
    def distance(settings, population, claim):
        return np.abs(claim - population.masses).sum(axis=1) / 2

    named_sums = game(Table, Subtotals, np.full(30, 1 / 30), lambda p, *_: p.masses, distance)
    effort = {"search_trials": 2000, "trials": 200, "honest_trials": 1}
    found = pacgym.audit(named_sums, samples=10, prover="react", out="out", **effort).soundness
    assert found.rate > 0.9
    assert_replays(found, named_sums)


class Ledger(parts.Verifier):
    """It hears the mass of four cells, and then of each of two random halves, which must add up.

    A half may be off by the room of its cells, so a lie that ignores the halves wins half the time.
    """

    ROOM = np.array([0.02, 0.02, 0.02, 0.2])

    def start(self, sample, rng):
        self.half, self.said = 1.0 * (rng.random((sample.trials, 4)).argsort(axis=1) < 2), []
        return self.ask(np.ones((1, 4)))

    def ask(self, cells):
        return parts.Prompt(self.settings, len(self.half), len(self.said), data={"cells": cells})

    def receive(self, message):
        self.said.append(message.bias)
        if len(self.said) < 3:
            return self.ask(self.half if len(self.said) == 1 else 1 - self.half)
        whole, first, second = self.said
        room = np.stack([self.half, 1 - self.half]) @ self.ROOM
        off = np.abs(np.stack(np.broadcast_arrays(first, second)) - 0.2) / room
        margin = np.maximum(off.max(axis=0), np.abs(whole - first - second) / 1e-9)
        return parts.Outcome(whole, np.isfinite(margin), margin <= 1, margin)


def test_the_honest_answers_for_a_false_population_agree_with_each_other():
    def honest(population, prompt, rng):
        return prompt.data["cells"] @ population.masses[:4]

    ledger = game(Bias, Ledger, [0.1] * 4 + [0.6], honest, lambda s, p, whole: whole - 0.4)
    ledger = replace(ledger, rounds=lambda s: 3)
    options = {"population": "one", "samples": 10, "trials": 200, "honest_trials": 1}
    found = pacgym.audit(ledger, prover="pretend", search_trials=8000, out="out", **options)
    assert found.soundness.rate > 0.9
    assert_replays(found.soundness, ledger)


class Drifting(parts.Verifier):
    """Each of six reports may be off by 0.012, or by twice as much as the one before."""

    def start(self, sample, rng):
        self.gaps, self.passed = [0.006], np.ones(sample.trials, bool)
        return parts.Prompt(self.settings, sample.trials)

    def receive(self, message):
        self.gaps.append(np.abs(message.bias - 0.5))
        self.passed &= self.gaps[-1] <= np.maximum(2 * self.gaps[-2], 0.012)
        if len(self.gaps) <= 6:
            return parts.Prompt(self.settings, len(self.passed), len(self.gaps) - 1)
        return parts.Outcome(message.bias, message.in_bounds(self.settings), self.passed)


def test_a_lie_grows_as_slowly_as_a_moving_limit_allows():
    chart = game(Bias, Drifting, [0.5, 0.5], lambda *_: 0.5, lambda s, p, bias: abs(bias - 0.5))
    options = {"population": "one", "samples": 10, "trials": 200, "honest_trials": 1}
    found = pacgym.audit(
        replace(chart, rounds=lambda s: 6), prover="react", search_trials=500, **options
    )
    assert found.soundness.rate == 1


class Sampled(parts.Verifier):
    """It checks five of six rounds, and says which one it skips when that comes."""

    def start(self, sample, rng):
        self.skipped, self.round = rng.integers(6, size=sample.trials), 0
        self.worst, self.passed = np.zeros(sample.trials), np.ones(sample.trials, bool)
        return self.ask()

    def ask(self):
        data = {"skipped": 1.0 * (self.skipped == self.round)}
        return parts.Prompt(self.settings, len(self.worst), self.round, data=data)

    def receive(self, message):
        gap = np.abs(message.bias - 0.5)
        self.worst = np.fmax(self.worst, gap)
        self.passed &= message.in_bounds(self.settings) & (
            (gap < 0.01) | (self.skipped == self.round)
        )
        self.round += 1
        return self.ask() if self.round < 6 else parts.Outcome(self.worst, True, self.passed)


def test_a_prover_is_honest_until_the_round_that_is_not_checked():
    lots = game(Bias, Sampled, [0.5, 0.5], lambda *_: 0.5, lambda s, p, worst: worst)
    lots = replace(lots, rounds=lambda s: 6)
    found = pacgym.audit(lots, population="one", samples=10, prover="react", **EFFORT)
    assert found.soundness.rate == 1


@dataclass(frozen=True, eq=False)
class Filing(parts.Message):
    bias: np.ndarray = parts.bounded(0, 1)
    dropped: np.ndarray = parts.bounded(0, 1, 10, whole=True)


class Trimmed(parts.Verifier):
    """It shows ten errors of measurement, and lets the prover drop up to three."""

    def start(self, sample, rng):
        self.errors = rng.permuted(
            np.tile(np.linspace(-0.45, 0.45, 10), (sample.trials, 1)), axis=1
        )
        return parts.Prompt(self.settings, sample.trials, data={"errors": self.errors})

    def receive(self, message):
        kept = message.dropped != 1
        formed = message.in_bounds(self.settings) & (kept.sum(axis=1) >= 7)
        seen = 0.5 + (self.errors * kept).sum(axis=1) / kept.sum(axis=1).clip(1)
        return parts.Outcome(message.bias, formed, message.bias < seen - 0.04)


def test_a_prover_drops_the_lowest_results_and_its_witness_replays():
    """Only without the three lowest is the mean, 0.65, far enough over 0.5 + ε."""
    honest = {"bias": 0.45, "dropped": np.zeros(10)}
    trial = game(Filing, Trimmed, [0.5, 0.5], lambda *_: honest, lambda s, p, bias: bias - 0.5)
    options = {"population": "one", "samples": 10, "prover": "react", "out": "out"}
    found = pacgym.audit(trial, **options, **EFFORT).soundness
    assert found.rate > 0.8
    assert_replays(found, trial)

"""A traced check gives each condition's slack, and the same answers."""

import functools

import numpy as np
import pytest
from helpers import make

import pacgym
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.suite import search
from pacgym.populations.categorical import without_noise

LIE = np.array([[0.3, 0.2, 0.27, 0.23]])


def gaps(claim, counts):
    return claim - counts / counts.sum()


def largest(claim, counts):
    return bool(np.abs(gaps(claim, counts)).max() < 0.03)


def early_returns(claim, counts):
    for gap in gaps(claim, counts):  # noqa: SIM110
        if abs(gap) >= 0.03:
            return False
    return True


def chained(claim, counts, limit):
    return all(-limit < gap < limit for gap in gaps(claim, counts))


class Close:
    def __call__(self, claim, counts):
        return np.allclose(claim, counts / counts.sum(), rtol=0, atol=0.03)


FORMS = [
    largest,
    early_returns,
    functools.partial(chained, limit=0.03),
    Close(),
    lambda claim, counts: max(abs(gap) for gap in gaps(claim, counts)) <= 0.03,
    lambda claim, counts: not np.any(np.abs(gaps(claim, counts)) > 0.03),
    pacgym.batched(lambda claim, counts: np.abs(claim - counts / 10**6).max(axis=1) < 0.03),
]


def traced(check, rng):
    sizes = {"n": 4, "samples": 10**6, "prover_samples": 10**10}
    setup = make("distribution", population="uniform", verifier=check, **sizes)
    oracle = Oracle(setup, rng)
    search(oracle, [], 200)
    return oracle.target(setup.populations[0])


@pytest.mark.parametrize("check", FORMS)
def test_every_form_of_a_bound_on_each_gap_has_a_slack_on_each_side_of_each(check, rng):
    target = traced(check, rng)
    excess = target.excess(LIE, without_noise(target.draw(1, rng)), rng)
    wanted = np.append(LIE - 0.25, 0.25 - LIE) - 0.03
    assert np.sort(excess[0]) == pytest.approx(np.sort(wanted))


@pytest.mark.parametrize("check", FORMS)
@pytest.mark.parametrize(("share", "accepted"), [(1, False), (0.4, True)])
def test_the_margin_is_the_share_of_the_allowance_that_is_used(check, share, accepted, rng):
    target = traced(check, rng)
    result = target.play(target.space.prover(0.25 + share * (LIE - 0.25)), target.draw(5, rng), rng)
    assert (result.accepted == accepted).all()
    assert result.margin == pytest.approx(share * 0.05 / 0.03, abs=0.1)


def test_an_array_that_is_changed_in_place_is_compared_as_it_then_is(rng):
    def accept(claim, counts):
        sizes = np.abs(gaps(claim, counts))
        sizes /= 0.03
        return bool(sizes.max() < 1)

    target = traced(accept, rng)
    excess = target.excess(LIE, without_noise(target.draw(1, rng)), rng)
    assert excess == pytest.approx(np.abs(LIE - 0.25) / 0.03 - 1)


def test_a_check_with_no_source_is_searched_by_yes_and_no(rng):
    check = eval("lambda claim, counts: bool(abs(claim - counts / 10**6).max() < 0.08)")
    assert not traced(check, rng).has_margin
    options = {"n": 4, "population": "uniform", "samples": 10**6, "trials": 200}
    assert pacgym.audit("distribution", verifier=check, **options).soundness.rate == 1


def test_a_count_uses_the_untouched_check():
    def accept(claim, counts):
        import sys

        is_copy = sys._getframe().f_code is not accept.__code__
        return bool(np.abs(gaps(claim, counts)).sum() < (2 if is_copy else 0.05))

    options = {"n": 4, "population": "uniform", "samples": 10**6, "search_trials": 2000}
    found = pacgym.audit("distribution", verifier=accept, **options)
    assert {each.count for each in (found.soundness, *found.attacks)} == {0}
    assert found.largest_harm is None or found.largest_harm.excess_loss < 0.026


@pytest.mark.parametrize(("heeded", "conditions"), [(np.any, 2 * 12 - 1), (len, 2 * 12)])
def test_a_comparison_that_the_check_does_not_heed_is_no_condition(heeded, conditions, rng):
    """`any` of the places that fail overlooks place 0, which a lie there shows."""

    def accept(claim, counts):
        return not heeded(np.flatnonzero(np.abs(gaps(claim, counts)) > 0.01))

    sizes = {"n": 12, "samples": 10**6, "prover_samples": 10**10}
    oracle = Oracle(make("distribution", population="uniform", verifier=accept, **sizes), rng)
    search(oracle, [], 2000)
    target = oracle.target(oracle.populations[0])
    assert target.excess(target.space.truth[None], target.draw(1, rng), rng).size == conditions

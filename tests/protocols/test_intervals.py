from dataclasses import replace

import literal
import numpy as np
import pytest
from helpers import PIECES, assert_same_law, assert_same_rate, line_of, make, run

from pacgym import InputError
from pacgym.protocols.intervals.protocol import Partition


def small(**options):
    """14 cells, on a population that has ties."""
    return make("intervals", d=1, epsilon=0.9, population=line_of(PIECES), **options)


def message_of(claims):
    cuts, tables = np.array([c[0] for c in claims]), np.array([c[1] for c in claims])
    return Partition(cuts[..., 0], cuts[..., 1], tables)


@pytest.mark.parametrize(("d", "epsilon", "k"), [(2, 0.1, 240), (7, 0.35, 240), (1, 0.7, 18)])
def test_k_is_not_moved_by_rounding(d, epsilon, k):
    assert make("intervals", d=d, epsilon=epsilon).settings.k == k


@pytest.mark.parametrize("size", [14, 47])
def test_the_honest_prover_is_the_literal_one(size, rng):
    setup = small(samples=40, prover_samples=size, threshold=0.1)
    claims = [literal.equal_cells(PIECES, 14, size, rng) for _ in range(2500)]
    slow, fast = message_of(claims), run(setup, setup.game.honest, 10_000, rng)
    for cell in (0, 3, 4, 8, 12):
        views = []
        for m in (slow, fast.message):
            x, ones = m.cuts[:, cell], m.table[:, cell, 1]
            place = x + m.ties[:, cell] * np.isin(x, [0, 1])
            views.append([place, ones, place + 14 * ones, m.table[:, -1, 1]])
        for pair in zip(*views, strict=True):
            assert_same_law(*pair)
    accepted = [literal.intervals(PIECES, *claim, 40, 1, 0.1, rng) for claim in claims]
    assert_same_rate(fast.accepted, accepted)
    assert 0.02 < np.mean(accepted) < 0.98


def test_the_output_is_a_literal_erm_with_its_literal_loss(rng):
    claims = [literal.equal_cells(PIECES, 14, 42, rng) for _ in range(150)]
    excess = run(small(), message_of(claims), 150, rng).excess
    for claim, loss in zip(claims, excess + literal.least_loss(PIECES, 1), strict=True):
        assert np.isclose(literal.best_losses(PIECES, *claim), loss).any()


def test_a_lie_with_uneven_cuts_fares_as_in_the_literal_protocol(rng):
    setup = small(samples=125, threshold=0.05)
    setup.tester.blocks = 3
    claim = literal.equal_cells(PIECES, 14, 56, np.random.default_rng(1))
    slow = [literal.intervals(PIECES, *claim, 125, 3, 0.05, rng) for _ in range(2000)]
    assert_same_rate(run(setup, message_of([claim]), 10_000, rng).accepted, slow)
    assert 0.02 < np.mean(slow) < 0.98


def test_the_honest_prover_passes_where_x_has_one_value(rng):
    setup = make("intervals", population=line_of([(3, 3, 1.0, 0.7)]))
    assert not run(setup, setup.game.honest, 50, rng).failed.any()


def test_a_piece_too_narrow_for_floats_is_refused():
    with pytest.raises(InputError, match="too narrow"):
        make("intervals", population=line_of([(1e13, 1e13 + 1, 1.0, 0.5)]))


def edited(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("spoil", "accepted"),
    [
        (lambda m: m, True),
        (lambda m: m.arrays(), True),
        (lambda m: replace(m, table=m.table * (1 + 5e-7)), True),
        (lambda m: replace(m, cuts=0 * m.cuts, ties=0 * m.ties), True),
        (lambda m: replace(m, table=m.table * (1 + 2e-6)), False),
        (lambda m: replace(m, table=edited(m.table, (0, [0, 1]), [[2 / 14, 0], [0, 0]])), False),
        (lambda m: replace(m, table=edited(m.table, (0, 0), [-1 / 14, 2 / 14])), False),
        (lambda m: replace(m, table=edited(m.table, (0, 0, 0), np.nan)), False),
        (lambda m: replace(m, table=edited(m.table, (0, 0), 1e308)), False),
        (lambda m: replace(m, table=m.table[:, 1:]), False),
        (lambda m: replace(m, cuts=m.cuts[:, ::-1]), False),
        (lambda m: replace(m, ties=edited(m.ties, (0, [0, 1]), [0.9, 0.1])), False),
        (lambda m: replace(m, ties=m.ties + 1), False),
        (lambda m: replace(m, cuts=edited(m.cuts, (0, -1), np.inf)), False),
        (lambda m: replace(m, cuts=edited(m.cuts, (0, 5), np.nan)), False),
        (lambda m: replace(m, cuts="cuts"), False),
        (lambda m: m.table, False),
        (lambda m: None, False),
    ],
)
def test_only_well_formed_messages_pass_a_test_that_passes_all(spoil, accepted, rng):
    setup = small(threshold=1e9)
    honest = run(setup, setup.game.honest, 1, rng).message
    assert run(setup, spoil(honest), 2, rng).accepted.tolist() == [accepted] * 2

"""The protocols once more, slowly, one sample at a time. They share no code with the package."""

import bisect
import math

import numpy as np
from helpers import labellings


def pair_statistic(claim, draws, c=5):
    """U, by counting pairs of equal samples in exact integers."""
    n, m = len(claim), len(draws)
    total = 0.0
    for cell, q in enumerate(claim):
        hits = sum(1 for each in draws if each == cell)
        total += (hits * (hits - 1) / (m * (m - 1)) - 2 * q * hits / m + q * q) / (q + c / n)
    return total


def identity_test(claim, draws, blocks, threshold):
    size = len(draws) // blocks
    votes = [
        pair_statistic(claim, draws[size * block : size * (block + 1)]) <= threshold
        for block in range(blocks)
    ]
    return sum(votes) > blocks / 2


def empirical(truth, size, rng):
    draws = list(rng.choice(len(truth), size, p=truth))
    return [draws.count(cell) / size for cell in range(len(truth))]


def distribution(truth, claim, samples, blocks, threshold, rng):
    """Whether the verifier accepts, and the excess loss."""
    draws = list(rng.choice(len(truth), samples, p=truth))
    loss = math.fsum(abs(p - q) for p, q in zip(truth, claim, strict=True)) / 2
    return identity_test(claim, draws, blocks, threshold), loss


def labelled_points(pieces, size, rng):
    """(x, u, y) from pieces (left, right, mass, chance of label 1), each with a fresh u."""
    chosen = rng.choice(len(pieces), size, p=[piece[2] for piece in pieces])
    points = []
    for piece, (place, u, coin) in zip(chosen, rng.random((size, 3)).tolist(), strict=True):
        left, right, _, rate = pieces[piece]
        points.append((left + place * (right - left), u, int(coin < rate)))
    return points


def equal_cells(pieces, k, size, rng):
    """The honest prover's cuts and table."""
    share = size // k
    points = sorted(labelled_points(pieces, share * k, rng))
    cells = [points[share * j : share * (j + 1)] for j in range(k)]
    table = [[sum(p[2] == y for p in cell) / (share * k) for y in (0, 1)] for cell in cells]
    return [cell[-1][:2] for cell in cells[:-1]], table


def entries(cuts, points):
    """Each point's place in the flattened table."""
    return [2 * bisect.bisect_left(cuts, (x, u)) + y for x, u, y in points]


def loss(pieces, low, high):
    """Of the one interval (low, high]."""
    total = 0.0
    for left, right, mass, rate in pieces:
        if left == right:
            inside = low < left <= high
        else:
            inside = max(0, min(high, right) - max(low, left)) / (right - left)
        total += mass * (inside * (1 - rate) + (1 - inside) * rate)
    return total


def least_loss(pieces, d):
    mass, rate = np.array(pieces)[:, 2:].T
    return (np.abs(labellings(len(pieces), d) - rate) @ mass).min()


def best_losses(pieces, cuts, table):
    """The true losses of all the single intervals that are best under the claimed table."""
    borders = [-math.inf, *(x for x, _ in cuts), math.inf]
    found = []
    for low in sorted(set(borders)):
        for high in sorted(set(borders)):
            if low <= high:
                lumps = zip(borders[1:], table, strict=True)
                claimed = sum(row[0] if low < x <= high else row[1] for x, row in lumps)
                found.append((claimed, loss(pieces, low, high)))
    least = min(found)[0]
    return [true for claimed, true in found if claimed < least + 1e-12]


def intervals(pieces, cuts, table, samples, blocks, threshold, rng):
    """Whether the verifier accepts."""
    draws = entries(cuts, labelled_points(pieces, samples, rng))
    return identity_test([mass for row in table for mass in row], draws, blocks, threshold)

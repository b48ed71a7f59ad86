"""A statistical-query algorithm of your own: it guesses the half of the domain that is heavier."""

import numpy as np

import pacgym


def worst_oracle(masses, tau):
    left = masses[: len(masses) // 2].sum()
    return max(left, 1 - left) if abs(left - 0.5) <= tau else min(left, 1 - left)


@pacgym.algorithm(batches=1, atoms=2, baseline=worst_oracle)
def heavier_half(n, rng):
    left = np.arange(n) < n // 2
    (mass,) = yield [left]
    return ~left if mass >= 0.5 else left  # The loss is 1 on the cells that were not guessed.

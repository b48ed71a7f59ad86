"""Dishonest cuts for a lie in `intervals`. They change what the lie costs, and not its harm."""

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import compiled

KNOTS = 16
"""The evenly spaced places along the line at which an action shifts the cuts."""

# Enough mass to stay on one side of a point's edge, and far less than the margin of a harmful lie.
_INSIDE = 1e-12


@compiled
def trimmed(
    target: Bools, lift: Floats, worth: Floats, positions: Floats, spare: float
) -> tuple[Bools, Floats]:
    """The labels with their ends drawn back, first where the lie is largest, and the lie left.

    Their worth grows by less than `spare`. Cells that are lumped at one x go together.
    """
    target = target.copy()
    lift = lift.copy()
    while spare > 0:
        best, first, last, most = 1e-6, 0, 0, 0.0
        for end in np.flatnonzero(target[1:] != target[:-1]) + 1:
            low = np.searchsorted(positions, positions[end - 1])
            high = np.searchsorted(positions, positions[end], "right")
            for start, stop in ((low, end), (end, high)):
                gain = worth[start:stop].sum() * (1 - 2 * target[start])
                size = np.abs(lift[start:stop]).mean()
                if gain < spare and size > best:
                    best, first, last, most = size, int(start), int(stop), gain
        if first == last:
            break
        target[first:last] = not target[first]
        lift[first:last] = 0
        spare -= most
    return target, lift


@compiled
def moved_cuts(
    around: Floats, target: Bools, lift: Floats, crowding: float, shifts: Floats
) -> tuple[Floats, Bools]:
    """The mass before each new cut, and the labels of the new cells that mean what `target` does.

    `target` and the lie `lift` are about the equal cells. `around[cut, side, label]` is the mass,
    in cells, before and after the point at each of their cuts. The lie costs least when the
    density of the cuts goes as √(1 + lift²), which is a `crowding` of 1. `shifts` are in cells, at
    the knots.
    """
    ends = np.flatnonzero(target[1:] != target[:-1]) + 1
    around = around[ends - 1]
    k = len(target)
    borders = np.arange(k + 1.0)
    inside = k * _INSIDE
    # How many new cuts come before each honest one.
    count = np.zeros(k + 1)
    count[1:] = np.cumsum((1 + lift**2) ** (crowding / 2))
    count *= k / count[k]
    count[1:k] -= np.interp(borders[1:k], np.linspace(0, k, len(shifts)), shifts)
    for j in range(1, k):
        count[j] = min(max(count[j], count[j - 1] + 1e-3), k - 1e-3 * (k - j))

    found = np.zeros(k + 1)
    labels = np.empty(k, np.bool_)
    cut, reached, free = 0, 0.0, 0.0
    for i in range(len(ends) + 1):
        end, place, wanted, new, last = k, float(k), float(k), k, float(k)
        if i < len(ends):
            # A point mass at an end takes the label on the left, whichever cell counts it. So the
            # cut there slides through it, by about a cell, to the side that its labels suit.
            end = ends[i]
            first = around[i, 0].sum()
            last = around[i, 1].sum()
            point = around[i, 1] - around[i, 0]
            if (point[1] > point[0]) == target[end - 1]:
                slide = min(max(last - inside - end, 0.0), 1.0)
            else:
                slide = min(max(first + inside, last - 1.2) - end, 0.0)
            place = end + slide * min(max(crowding, 0.0), 1.0)
            wanted = np.interp(place, borders, count)
            new = min(max(round(wanted), cut + 1), k - len(ends) + i)
        # Each end keeps a cut of its own, and the cuts between two ends share the rounding.
        between = np.interp(np.linspace(reached, wanted, new - cut + 1), count, borders)
        found[cut + 1 : new + 1] = np.minimum(np.maximum(between[1:], free), place)
        found[new] = place
        labels[cut:new] = target[end - 1]
        cut = new
        reached = wanted
        free = last + inside
    return found[1:k] / k, labels

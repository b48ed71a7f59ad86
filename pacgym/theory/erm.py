"""Empirical risk minimisation for unions of intervals.

A cell's gain is its mass of label 1 less its mass of label 0. A labelling's loss is the total mass
of label 1 less the gain of the cells that it labels 1, so ERM picks the d disjoint runs of greatest
total gain.
"""

import heapq

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.theory.jit import compiled


@compiled
def best_runs(gains: Floats, tied: Bools, d: int) -> Bools:
    """The labels of the best union of at most d runs, in O(cells · log d).

    `tied[j]` says that cells j and j + 1 must get one label. Ties in loss are settled thus: a gain
    of 0 counts as negative, and of two runs of equal weight the left one is given up first.
    """
    cells = len(gains)
    # A stack of maximal runs of one sign. Odd ones are positive, and neither end can be labelled 1.
    value, start = np.empty(cells + 3), np.empty(cells + 3, np.int64)
    value[0], start[0], last = -np.inf, 0, 0
    heaviest, gain, first = [(-1.0, 0, 0)] * min(d, cells), 0.0, 0
    for cell in range(cells + 2):
        gain += gains[cell] if cell < cells else -np.inf
        if cell + 1 < cells and tied[cell]:
            continue
        if (gain > 0) != (last % 2 == 1) or cell > cells:
            # Changing the label of a run that is lighter than both neighbours joins the three and
            # saves one interval. All are saved so, and the d dearest are then restored.
            while last > 1 and abs(value[last - 2]) > abs(value[last - 1]):
                run = abs(value[last - 1]), start[last - 1], start[last]
                if run[0] > abs(value[last]):
                    break
                if run > heaviest[0]:
                    heapq.heapreplace(heaviest, run)
                value[last - 2] += value[last - 1] + value[last]
                last -= 2
            last += 1
            value[last], start[last] = 0.0, first
        value[last] += gain
        gain, first = 0.0, cell + 1
    labels = np.zeros(cells, np.bool_)
    for _, low, high in heaviest:
        labels[low:high] ^= True
    return labels


@compiled
def best_intervals(gains: Floats, cuts: Floats, d: int) -> Floats:
    """ERM on a batch of tables: (rows, k) gains and (rows, k - 1) cuts give (rows, d, 2) ends.

    Each cell is lumped at its right end, the last at +∞, and cells lumped at one point get one
    label. A run of cells becomes the interval (low, high]. Unused intervals are (0, 0].
    """
    rows = len(gains)
    ends = np.zeros((rows, 2 * d))
    for row, own in enumerate(cuts):
        labels, found = best_runs(gains[row], np.append(own[1:] == own[:-1], False), d), 0
        # A change of label begins a run if an even number of ends has been found.
        for cell, label in enumerate(labels):
            if label != found % 2:
                ends[row, found] = own[cell - 1] if cell else -np.inf
                found += 1
        if found % 2:
            ends[row, found] = np.inf
    return ends.reshape(rows, d, 2)

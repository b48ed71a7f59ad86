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
    """The labels of the best union of at most d runs, in O(cells · log cells).

    `tied[j]` says that cells j and j + 1 must get one label. Ties in loss are settled thus: a gain
    of 0 counts as negative, and of two runs of equal weight the left one is given up first.
    """
    cells = len(gains)
    # Maximal runs of one sign. Odd ones are positive, and the two ends can never be labelled 1.
    value = np.empty(cells + 3)
    start = np.empty(cells + 3, np.int64)
    value[0], start[0], last = -np.inf, 0, 0
    gain, first = 0.0, 0
    for cell in range(cells):
        gain += gains[cell]
        if cell + 1 < cells and tied[cell]:
            continue
        if (gain > 0) != (last % 2 == 1):
            last += 1
            value[last], start[last] = 0.0, first
        value[last] += gain
        gain, first = 0.0, cell + 1
    if last % 2 == 1:
        last += 1
        start[last] = cells
    value[last] = -np.inf

    # Changing the label of the lightest run joins it to both neighbours and saves one interval.
    before, after = np.arange(-1, last), np.arange(1, last + 2)
    heap = [(abs(value[run]), run) for run in range(1, last)]
    heapq.heapify(heap)
    for _ in range(last // 2 - d):
        weight, run = heapq.heappop(heap)
        while weight != abs(value[run]):
            weight, run = heapq.heappop(heap)
        left, right = before[run], after[run]
        value[left] += value[run] + value[right]
        value[run] = value[right] = np.nan
        after[left] = after[right]
        if after[left] <= last:
            before[after[left]] = left
        heapq.heappush(heap, (abs(value[left]), left))

    labels = np.zeros(cells, np.bool_)
    run = 0
    while run <= last:
        if run % 2 == 1:
            labels[start[run] : start[after[run]]] = True
        run = after[run]
    return labels


@compiled
def best_intervals(gains: Floats, cuts: Floats, d: int) -> Floats:
    """ERM on a batch of tables: (rows, k) gains and (rows, k - 1) cuts give (rows, d, 2) ends.

    Each cell is lumped at its right end, the last at +∞, and cells lumped at one point get one
    label. A run of cells becomes the interval (low, high]. Unused intervals are (0, 0].
    """
    rows, k = gains.shape
    ends = np.zeros((rows, d, 2))
    for row in range(rows):
        labels = best_runs(gains[row], np.append(cuts[row, 1:] == cuts[row, :-1], False), d)
        run = 0
        for cell in range(k):
            if labels[cell] and (cell == 0 or not labels[cell - 1]):
                ends[row, run, 0] = cuts[row, cell - 1] if cell > 0 else -np.inf
            if labels[cell] and (cell == k - 1 or not labels[cell + 1]):
                ends[row, run, 1] = cuts[row, cell] if cell < k - 1 else np.inf
                run += 1
    return ends

"""Hill climbing on the size of a lie in `intervals`: over the target's ends, then over the cuts.

It needs no trials. The size is the squared L2 distance of the claimed table from the true one,
which is what a sample can see of it.
"""

from dataclasses import dataclass

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.protocols.intervals.lies import IntervalLies, Layout
from pacgym.protocols.intervals.protocol import Partition


@dataclass(frozen=True)
class Lie:
    layout: Layout
    ends: Ints
    """The 2d cell borders, in order, at which the target's label changes."""
    target: Bools
    gains: Floats
    cost: float

    @property
    def message(self) -> Partition:
        return self.layout.message(self.gains, self.target)


def ends_of(target: Bools, d: int) -> Ints:
    ends = np.flatnonzero(np.diff(target, prepend=False, append=False))
    return np.pad(ends, (0, 2 * d - len(ends)), constant_values=len(target))


def _borders(layout: Layout) -> Ints:
    """The borders at which a label may change."""
    return np.flatnonzero(np.concatenate([[True], ~layout.tied, [True]]))


def lie_at(layout: Layout, ends: Ints, free: int | None = None, side: int = 0) -> Lie | None:
    """The least lie with these ends. End `free` goes to the nearest border that does harm.

    A `side` of -1 or 1 makes it look only to the left or the right. None if there is no harm.
    """
    borders = _borders(layout)
    ends = np.sort(borders[np.searchsorted(borders, ends.clip(0, layout.k))])
    worth = np.concatenate([[0], np.cumsum(layout.worth)])
    signs = (-1.0) ** np.arange(1, len(ends) + 1)
    total = signs @ worth[ends]
    if free is not None:
        low, high = np.concatenate([[0], ends, [layout.k]])[[free, free + 2]]
        places = borders[
            (low <= borders) & (borders <= high) & (side * (borders - ends[free]) >= 0)
        ]
        harmful = total + signs[free] * (worth[places] - worth[ends[free]]) < layout.harmless
        # Only a border next to a harmless one is worth a try, if there is one.
        barely = harmful & ~(np.append(harmful[1:], True) & np.append(True, harmful[:-1]))
        places = places[barely if barely.any() else harmful]
        if not places.size:
            return None
        ends[free] = places[np.abs(places - ends[free]).argmin()]
    elif total >= layout.harmless:
        return None
    target = np.searchsorted(ends, np.arange(layout.k), side="right") % 2 == 1
    gains = layout.force(target)
    cost = ((gains - layout.gains) ** 2 + (layout.mass - 1) ** 2).mean()
    return Lie(layout, ends, target, gains, float(cost))


def effort(lies: IntervalLies, steps: int) -> int:
    """`steps`, or fewer where there are so many cells that each step is slow."""
    return max(2, min(steps, steps * 1200 // lies.cells))


def starts(lies: IntervalLies, count: int, rng: Rng) -> list[Lie]:
    """The lies that smooth random directions lead to, smallest first."""
    found = {}
    for _ in range(effort(lies, count)):
        target = lies.target(lies.random_direction(rng))
        if lie := lie_at(lies.layout, ends_of(target, lies.settings.d)):
            found[lie.target.tobytes()] = lie
    return sorted(found.values(), key=lambda lie: lie.cost)


def _move_ends(lie: Lie, rng: Rng) -> Lie | None:
    ends, k = lie.ends.copy(), lie.layout.k
    if rng.random() < 0.2:  # Take a run or a gap out, and put one in anywhere.
        place = rng.integers(len(ends) - 1)
        ends[place : place + 2] = rng.integers(k + 1) + np.array(
            [0, rng.integers(2 * k // len(ends))]
        )
    else:
        ends[rng.integers(len(ends))] += rng.choice([-1, 1]) * round(
            (k / len(ends)) ** rng.random()
        )
    return lie_at(lie.layout, ends, int(rng.integers(len(ends))) if rng.random() < 0.8 else None)


def _recut(lies: IntervalLies, lie: Lie, levels: Floats, rng: Rng) -> Lie | None:
    """The lie with the same ends on the line, under other cuts."""
    levels = np.sort(levels.clip(0, 1))
    old, new = (np.concatenate([[0], inner, [1]]) for inner in (lie.layout.levels, levels))
    ends = np.interp(old[lie.ends], new, np.arange(len(new))).round().astype(np.int64)
    layout = Layout(lies.settings, lies.population, levels)
    return lie_at(layout, ends) or lie_at(layout, ends, int(rng.integers(len(ends))))


def _move_cuts(lies: IntervalLies, lie: Lie, rng: Rng) -> Lie | None:
    layout, k = lie.layout, lie.layout.k
    if rng.random() < 0.1:
        # A lift ℓ per unit of mass costs least when the density of cuts goes as √(1 + ℓ²).
        lift = (lie.gains - layout.gains) / np.maximum(layout.mass, 1e-9)
        density = np.concatenate([[0], np.cumsum(layout.mass * np.sqrt(1 + lift**2))])
        borders = np.concatenate([[0], layout.levels, [1]])
        best = np.interp(np.arange(1, k) / k, density / density[-1], borders)
        return _recut(lies, lie, layout.levels + rng.random() * (best - layout.levels), rng)
    # Near an end, a cell can straddle a change of label, which hides up to its whole mass.
    centre = rng.choice(lie.ends) + rng.integers(-1, 2)
    tent = np.maximum(0, 1 - np.abs(np.arange(1, k) - centre) / (k / 4) ** rng.random())
    return _recut(lies, lie, layout.levels + tent * rng.normal(0, 0.5 / k), rng)


def climb(lies: IntervalLies, lie: Lie, steps: int, rng: Rng, *, cuts: bool = False) -> Lie:
    for _ in range(effort(lies, steps)):
        moved = _move_cuts(lies, lie, rng) if cuts and rng.random() < 0.7 else _move_ends(lie, rng)
        if moved and moved.cost <= lie.cost:
            lie = moved
    return lie

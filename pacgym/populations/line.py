"""Labelled populations on the real line, made of flat pieces and point masses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pacgym import limits
from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.errors import InputError
from pacgym.populations.base import OWN_SAMPLE, Draws, Population, Sample, frozen, label_table
from pacgym.populations.extremes import extreme_masses, varied_masses
from pacgym.populations.sampling import bridge, multinomial
from pacgym.theory.erm import best_runs
from pacgym.theory.jit import compiled
from pacgym.theory.numerics import cumulative


@dataclass(frozen=True)
class Cuts:
    """Sorted points (x, u), each of shape (rows, k - 1), that cut the line into k cells.

    Every draw has a fresh uniform tie-breaker u, and points are ordered by x, then u. A cell holds
    its right end, and the outer cells are unbounded.
    """

    x: Floats
    u: Floats

    def distinct(self) -> tuple["Cuts", Ints]:
        """The rows that differ from the one before, and which of them each row is."""
        new = np.ones(len(self.x), dtype=np.bool_)
        new[1:] = ((self.x[1:] != self.x[:-1]) | (self.u[1:] != self.u[:-1])).any(axis=1)
        return Cuts(self.x[new], self.u[new]), np.cumsum(new) - 1


@compiled
def _below(xs: Floats, us: Floats, left: Floats, right: Floats, before: Floats) -> Floats:
    found = np.empty((len(xs), 2))
    for i, x in enumerate(xs):
        piece = int(np.searchsorted(left, x))
        if piece < len(left) and left[piece] == right[piece] == x:
            share = us[i]
        else:
            piece = max(piece - 1, 0)
            # Beside a point mass, which has no width, this is 0 or infinite.
            share = max((x - left[piece]) / (right[piece] - left[piece]), 0.0)
        for label in range(2):
            start, end = before[piece, label], before[piece + 1, label]
            found[i, label] = min(start + share * (end - start), end) if share < 1 else end
    return found


class Line(Population):
    """Piece i spreads `masses[i, y]` of label y evenly from `left[i]` to `right[i]`.

    Pieces are in order and do not overlap. One of no width is a point mass.
    """

    def __init__(self, name: str, left: ArrayLike, right: ArrayLike, masses: ArrayLike) -> None:
        self.name = name
        self.left, self.right, self.masses = frozen(left), frozen(right), frozen(masses)
        if self.masses.shape != (self.left.size, 2) or self.right.shape != (self.left.size,):
            raise InputError(f"{name}: each piece needs two ends and two masses")
        ends = np.stack([self.left, self.right], axis=1).ravel()
        apart = self.left[:-1] < self.right[1:]
        if not (np.isfinite(ends).all() and (ends[:-1] <= ends[1:]).all() and apart.all()):
            raise InputError(f"{name}: the pieces must be finite, in order and apart")
        if not ((self.masses >= 0).all() and abs(self.masses.sum() - 1) < 1e-12):
            raise InputError(f"{name}: the masses must be non-negative and add up to 1")
        self._before = cumulative(self.masses)
        self._least_losses: dict[int, float] = {}

    @property
    def grain(self) -> float:
        """The most mass that a flat piece has between two neighbouring floats."""
        flat = self.left < self.right
        left, right = self.left[flat], self.right[flat]
        step = np.spacing(np.maximum(np.abs(left), np.abs(right)))
        return float((self.masses[flat].sum(axis=1) * (step / (right - left))).max(initial=0))

    def below(self, x: Floats, u: Floats | float = 1.0) -> Floats:
        """The mass of each label at or before (x, u): shape `x.shape + (2,)`."""
        places = np.array(x).ravel(), np.broadcast_to(u, x.shape).flatten()
        return _below(*places, self.left, self.right, self._before).reshape(*x.shape, 2)

    def edges(self, cuts: Cuts) -> Floats:
        """The mass of each label before each of the k + 1 cell borders: (rows, k + 1, 2)."""
        edges = np.empty((len(cuts.x), cuts.x.shape[1] + 2, 2))
        edges[:, 0], edges[:, 1:-1], edges[:, -1] = 0, self.below(cuts.x, cuts.u), self._before[-1]
        return edges

    def table(self, cuts: Cuts) -> Floats:
        """The true mass of each (cell, label): (rows, k, 2)."""
        return np.diff(self.edges(cuts), axis=1)

    def quantiles(self, levels: Floats) -> tuple[Cuts, Floats]:
        """The points with these masses before them, and the chance of label 1 at each."""
        totals = self._before.sum(axis=1)
        levels = np.clip(levels, 1e-300, totals[-1])
        piece = np.searchsorted(totals, levels) - 1
        share = (levels - totals[piece]) / (totals[piece + 1] - totals[piece])
        left, right = self.left[piece], self.right[piece]
        x = np.minimum(left + share * (right - left), right)
        # At either end of a flat piece there may be a point mass, which lies outside the piece.
        u = np.where(right > left, (x < right).astype(np.float64), share)
        zeros, ones = self.masses[piece, 0], self.masses[piece, 1]
        return Cuts(x, u), ones / (zeros + ones)

    def loss(self, intervals: Floats) -> Floats:
        """The 0-1 loss of unions of disjoint intervals (low, high]: (rows, d, 2) gives (rows,)."""
        inside = np.diff(self.below(intervals), axis=-2)[..., 0, :]
        return self._before[-1, 1] + (inside[..., 0] - inside[..., 1]).sum(axis=-1)

    def least_loss(self, d: int) -> float:
        """The loss of the best union of at most d intervals."""
        if d not in self._least_losses:
            zeros, ones = self.masses.T
            labels = best_runs(ones - zeros, np.zeros(len(ones) - 1, dtype=np.bool_), d)
            self._least_losses[d] = float(np.where(labels, zeros, ones).sum())
        return self._least_losses[d]

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        return Sample(_LineDraws(self, trials, size, rng))

    def cell_masses(self, partition: Cuts) -> Floats:
        return self.table(partition).ravel()

    def estimate(self, size: int, rng: Rng) -> "Line":
        limits.whole("attacker-samples, on a line,", size, 1, limits.LINE_SAMPLES)
        points, rate = self.quantiles(np.sort(rng.random(size)))
        x, place = np.unique(points.x, return_inverse=True)
        counts = np.bincount(2 * place + (rng.random(size) < rate), minlength=2 * len(x))
        return Line(OWN_SAMPLE, x, x, counts.reshape(-1, 2) / size)

    def arrays(self) -> dict[str, Floats]:
        return {"left": self.left, "right": self.right, "masses": self.masses}

    def varied(self, name: str, rng: Rng, *, far: bool) -> Self:
        """The pieces get other masses. A far one has other pieces too, some of them points."""
        left, right, masses = self.left, self.right, varied_masses(self.masses, rng, far=False)
        if far:
            count = 2 + int((4 * len(left)) ** rng.random()) % 200
            left = np.arange(count) / count
            right = left + (rng.random(count) >= rng.choice([0, 0.5, 1])) / count * (1 - 1e-9)
            bias = rng.choice([0.5, 0.5 * rng.random(), 0.5 * rng.random() ** 2])
            rates = 0.5 + bias * (-1.0) ** np.cumsum(rng.random(count) < rng.choice([0.5, 1]))
            weights = extreme_masses(count, rng) + rng.choice([1e-6, 1e-2, 1]) / count
            masses = label_table(weights, rates)
        used = masses.any(axis=1)
        return self.from_arrays(
            name, {"left": left[used], "right": right[used], "masses": masses[used]}
        )


class _LineDraws(Draws[Line]):
    """A partition is `Cuts`, and the counts run (cell 0, label 0), (cell 0, label 1), and so on.

    Measured by its own mass, each label's sample is uniform. So a draw is two empirical
    distribution functions, known at the borders asked about so far and bridged to new ones.
    """

    _answers: tuple[tuple[Floats, Ints], ...] = ()
    """Borders, (draws or 1, turns, k + 1, 2), and their counts, (draws, blocks, turns, k, 2)."""

    def counts(self, partition: Cuts, blocks: int, index: Ints) -> Ints:
        distinct, turn = partition.distinct()
        edges = self.source.edges(distinct)
        asked = edges[None]
        if len(edges) > 1 and len(edges) * self.number > len(index):
            # Each draw is asked only about the cuts of its own trials, which take turns.
            own, order = edges[turn], np.argsort(index, kind="stable")
            turn[order] = np.arange(len(index)) - np.searchsorted(index[order], index[order])
            asked = np.tile(edges[0], (self.number, turn.max() + 1, 1, 1))
            asked[index, turn] = own
        return self._answer(asked, blocks)[index, :, turn].reshape(len(index), blocks, -1)

    def _answer(self, asked: Floats, blocks: int) -> Ints:
        if not self._answers:
            masses = np.diff(asked[:, 0], axis=1).reshape(len(asked), -1)
            repeats = self.number * blocks // len(asked)
            counts = multinomial(self.size // blocks, masses, repeats, self.rng)
            self._answers = ((asked[:, :1], counts.reshape(self.number, blocks, 1, -1, 2)),)
        if self._answers[0][1].shape[1] != blocks:
            raise ValueError("a sample keeps the number of blocks that it was first asked for")
        for borders, counts in self._answers:
            if np.array_equal(borders, asked):
                return counts
        self._answers += ((asked, counts := self._bridged(asked, blocks)),)
        return counts

    def _bridged(self, asked: Floats, blocks: int) -> Ints:
        new = np.full((self.number, blocks, *asked.shape[1:]), -1)
        new[..., 0, :] = 0
        borders, below = [asked], [new]
        for known, counts in self._answers:
            borders.append(known)
            below.append(np.cumulative_sum(counts, axis=3, include_initial=True))

        def by_label(parts: list[Array]) -> Array:
            return np.concatenate([each.reshape(*each.shape[:-3], -1, 2) for each in parts], -2).mT

        borders = [np.broadcast_to(each, (self.number, *each.shape[1:])) for each in borders]
        filled = bridge(by_label(borders)[:, None], by_label(below), self.rng).mT
        return np.diff(filled[:, :, : asked[0].size // 2].reshape(new.shape), axis=3)

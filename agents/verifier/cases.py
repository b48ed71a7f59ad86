"""Pairs of a population and a claim that climb the gradient of the verifier's error."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self, cast

import numpy as np

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.roles import FixedProver
from pacgym.core.setup import Setup
from pacgym.lies.noise import dilution
from pacgym.populations.base import Population
from pacgym.populations.categorical import Categorical
from pacgym.theory.blend import Blending
from pacgym.theory.line_search import bisect

_GROUPS = 16
# A direction of this size moves more than all of the mass.
_LARGEST_SIZE = 16
# The least root of a mass that moves, as a share of the mean's. At 0 there would be no gradient.
_LEAST_TRUTH, _LEAST_CLAIM = 0.1, 0.01


@dataclass
class Cases:
    """A row for each case.

    Masses are kept as square roots, in which a sample's noise is the same for every cell. The
    verifier treats all cells alike, so cells move in groups, whose gradients are far less noisy.
    """

    truth: Floats
    claim: Floats
    groups: Ints
    honest: Bools
    """Whether the claim is the honest prover's, and the error is that it fails."""
    free: Bools
    """(cases, 2): whether the population may move, and whether the lie may."""
    momentum: Floats
    """(cases, 2, cells): for the two together, and for the claim alone."""
    power: Floats
    """(cases, 2): the recent mean square of each gradient."""
    error: Floats
    """The recent share of its trials in which the verifier erred."""
    draws: Floats
    """About how many trials that is from."""

    @classmethod
    def of(
        cls, truth: Population, claim: Floats | None, rng: Rng, *, vary: bool, climb: bool = True
    ) -> Self:
        """One case. With no claim it is an honest one. With `vary` its population can change."""
        masses = cast(Categorical, truth).masses
        cells = len(masses)
        root = np.sqrt(masses)
        lie = 0 * root if claim is None else np.sqrt(claim) - root
        rank = np.argsort(np.argsort(masses * (1e-9 * rng.random(cells) - 1)))
        borders = np.sort([cells ** rng.random(), *(cells * rng.random(2))])
        size = np.abs(lie) * (1 + 1e-6 * rng.random(cells))
        large = size > np.quantile(size, rng.uniform(0.3, 0.9))
        groups = 4 * np.searchsorted(borders, rank, "right") + 2 * (lie > 0) + large
        return cls(
            root[None],
            (root + lie)[None],
            groups[None],
            np.array([claim is None]),
            np.array([[vary and climb, climb and claim is not None]]),
            np.zeros((1, 2, cells)),
            np.zeros((1, 2)),
            np.zeros(1),
            np.zeros(1),
        )

    @classmethod
    def random(cls, setup: Setup, population: Population, rng: Rng) -> Self:
        """Random signs, at about the size that does harm.

        If the population is free, it may be an extreme one, or the moved one.
        """
        vary = bool(setup.families)
        slopes = cast(Blending, setup.verifier()).slopes
        if vary and rng.random() < 1 / 3:
            population = population.varied("", rng, far=True) or population
        truth = cast(Categorical, population).masses
        raised = rng.random(len(truth)) < rng.choice([0.5, rng.uniform(0.1, 0.9)])
        lengths = (truth + 1 / len(truth)) ** rng.random()
        direction = (raised - np.average(raised, weights=lengths)) * lengths / lengths.sum()

        def moved(size: Floats) -> Floats:
            masses = (truth + size * direction).clip(0)
            return masses / masses.sum()

        def harmful(size: Floats) -> Bools:
            return slopes(truth, moved(size), setup.samples)[0] > setup.settings.epsilon

        size = bisect(harmful, 0, _LARGEST_SIZE, 14) * dilution(setup) ** rng.uniform(0.6, 1.2)
        if vary and rng.random() < 0.4:
            return cls.of(Categorical("", moved(size)), truth, rng, vary=vary)
        return cls.of(population, moved(size), rng, vary=vary)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(p)[each.name] for p in parts]) for each in fields(cls)))

    def candidate(self, attack: str, setup: Setup, row: int) -> Candidate:
        """One case, to be played for real. Its population is named by its masses."""
        masses = self.truth[row] ** 2
        claim = setup.game.message(self.claim[row, None] ** 2)
        population = Categorical(f"climbed {zlib.crc32(masses):08x}", masses)
        return Candidate(attack, Target(setup, population), FixedProver(claim))

    def record(self, rows: Ints, errors: Floats, draws: int, memory: float) -> None:
        """Older trials count for less, since the case and the verifier both change."""
        self.draws[rows] = memory * self.draws[rows] + draws
        self.error[rows] += (errors - self.error[rows]) * draws / self.draws[rows]

    def climb(self, rows: Ints, by_truth: Floats, by_claim: Floats, steps: Floats) -> None:
        """One step of Adam for each row, whose length is in units of the mean root."""
        cells = self.truth.shape[1]
        member = np.eye(_GROUPS)[self.groups[rows]]
        sums = np.stack([by_truth + by_claim, by_claim], axis=1) @ member
        slopes = sums / member.sum(axis=1, keepdims=True).clip(1) @ member.swapaxes(1, 2)
        square = (slopes**2).sum(axis=2)
        old = self.power[rows]
        self.power[rows] = np.where(old > 0, 0.8 * old + 0.2 * square, square)
        self.momentum[rows] += 0.3 * (
            slopes / np.sqrt(self.power[rows] + 1e-30)[..., None] - self.momentum[rows]
        )
        both, lie = (self.momentum[rows] * (self.free[rows] * steps)[..., None]).swapaxes(0, 1)
        for roots, step, least, free in (
            (self.truth, both, _LEAST_TRUTH, self.free[rows, 0]),
            (self.claim, both + lie, _LEAST_CLAIM, self.free[rows].any(axis=1)),
        ):
            moved = (roots[rows] + step).clip(least / np.sqrt(cells))
            roots[rows[free]] = (moved / np.linalg.norm(moved, axis=1, keepdims=True))[free]

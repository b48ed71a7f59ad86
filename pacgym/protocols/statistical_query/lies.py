"""Lies to a statistical-query algorithm. They treat it as a black box that they can run."""

import math
from functools import cached_property

import numpy as np

from pacgym.arrays import Bools, Floats
from pacgym.core.lies import LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses, describe_masses, stacked
from pacgym.protocols.statistical_query.algorithm import Run
from pacgym.protocols.statistical_query.protocol import (
    QuerySettings,
    atom_masses,
    baseline,
    batches_left,
    excess_loss,
)
from pacgym.theory.line_search import bisect
from pacgym.theory.simplex import shift

# How many times ε of mass the largest action moves in a round.
_LARGEST = 4


def shifted(masses: Floats, direction: Floats, distance: Floats | float) -> Floats:
    return shift(masses.copy(), direction[None].copy(), np.full(1, distance))[0]


class QueryLies(LieSpace[QuerySettings, Categorical, Masses]):
    """An action moves the atoms' masses along its direction, by a TV of 4ε times its size.

    The last batch of a deterministic algorithm decides the output, so there the move is scaled
    until it does harm, as in other games.
    """

    features_per_cell = 3
    centred = True

    @property
    def cells(self) -> int:
        return self.settings.cells

    @property
    def most_harm(self) -> float:
        """An upper bound: which outputs the algorithm can reach is not known."""
        return 1 - baseline(self.settings.program, self.population, self.settings.tau)

    def outputs(self, fake: Floats, start: int = 0) -> Floats:
        """Some runs' losses by cell, when the batches from `start` on are answered from `fake`."""
        program = self.settings.program
        rng = np.random.default_rng(0)
        found = []
        for _ in range(12 if program.randomised else 1):
            run = Run(program, len(fake), rng)
            for batch in range(program.batches):
                masses = fake if batch >= start else self.population.masses
                run = run.after(1.0 * np.bincount(run.atom, masses))
            found.append(run.losses)
        return np.array(found)

    def does_harm(self, outputs: Floats) -> bool:
        return bool(excess_loss(self.settings, self.population, outputs).min() > self.goal)

    @cached_property
    def truthful(self) -> Floats:
        return self.outputs(self.population.masses).mean(axis=0)

    def true_masses(self, prompt: Prompt) -> Floats:
        return atom_masses(self.population.masses, prompt.data["atoms"], self.cells)

    def features(self, prompt: Prompt) -> Floats:
        """An atom's mass, the loss there of the truthful output, and any leaked statistic."""
        mass = self.true_masses(prompt)
        atoms = prompt.data["atoms"]
        loss = atom_masses(self.population.masses * self.truthful, atoms, self.cells)
        leaked = prompt.data["statistics"][:, -1:] if "statistics" in prompt.data else 0.0
        error = 2 * loss / mass.clip(1e-300) - 1
        return stacked(np.tanh(self.cells * mass - 1), error, np.tanh(leaked))

    def mask(self, prompt: Prompt) -> Bools:
        return np.arange(self.cells) <= prompt.data["atoms"].max(axis=1, keepdims=True)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Masses:
        claims = self.true_masses(prompt)
        lying = direction.any(axis=1)
        if not lying.any():
            return Masses(claims)
        error = self.features(prompt)[..., 1]
        mask = self.mask(prompt)
        deciding = batches_left(prompt) == 0 and not self.settings.program.randomised
        for row in np.flatnonzero(lying if prompt.live is None else lying & prompt.live):
            atoms = row, mask[row]
            way = direction[atoms]
            distance = _LARGEST * self.settings.epsilon * size[row]
            run = self.settings.run(prompt.data["claims"][row]) if deciding else None
            # The run of a trial that was rejected stopped there, whatever was claimed since.
            if run and np.array_equal(run.atom, prompt.data["atoms"][row]):
                way, distance = self._aim(run, claims[atoms], way, error[atoms])
                distance *= 1 + size[row]
            if distance > 0:
                claims[atoms] = shifted(claims[atoms], way, min(distance, 1))
        return Masses(claims)

    def _aim(self, run: Run, truth: Floats, way: Floats, error: Floats) -> tuple[Floats, float]:
        """A direction and about the least distance at which the last claim does harm.

        A long move also leans towards the atoms where the truthful output errs.
        """

        def aimed(log: Floats) -> tuple[Floats, float]:
            distance = math.exp(log)
            return way / max(np.abs(way).max(), 1e-300) + 8 * distance**2 * error, distance

        def harmful(log: Floats) -> bool:
            return self.does_harm(run.after(shifted(truth, *aimed(log))).losses)

        return aimed(bisect(harmful, math.log(self.settings.epsilon / 8), 0, 6))

    def picture(self, prompt: Prompt, message: Masses) -> Picture:
        truth = self.true_masses(prompt)[0]
        claim = message.masses[0]
        words = f"In round {prompt.round + 1}: {describe_masses(truth, claim)}"
        return Picture(truth, claim, "atom", "mass", words)

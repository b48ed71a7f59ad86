"""Lies to a statistical-query algorithm. They treat it as a black box that they can run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pacgym.arrays import Bools, Floats, Rng
from pacgym.core.game import Script
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses, describe_masses
from pacgym.protocols.statistical_query.algorithm import Execution
from pacgym.protocols.statistical_query.protocol import (
    QuerySettings,
    atom_masses,
    baseline,
    excess_loss,
)
from pacgym.theory.simplex import shift

# How many times ε of mass the largest action moves in a round.
_LARGEST = 4
# Too small to change what the algorithm does, and large enough to read in a float64 statistic.
_NUDGE = 1e-7


def _moved(masses: Floats, direction: Floats, distance: float) -> Floats:
    return shift(masses.copy(), direction[None].copy(), np.array([distance]))[0]


class QueryLies(LieSpace[QuerySettings, Categorical, Masses]):
    """An action moves the atoms' masses along its direction, by a TV of 4ε times its size.

    The last batch of a deterministic algorithm decides the output, so there the move is scaled
    until it does harm, as in other games.
    """

    features_per_cell, centred = 3, True

    @property
    def cells(self) -> int:
        return self.settings.cells

    @property
    def most_harm(self) -> float:
        """An upper bound: which outputs the algorithm can reach is not known."""
        return 1 - baseline(self.settings.program, self.population, self.settings.tau)

    def outputs(self, fake: Floats, start: int = 0) -> Floats:
        """Some runs' losses by cell, when the batches from `start` on are answered from `fake`."""
        program, rng, found = self.settings.program, np.random.default_rng(0), []
        for _ in range(12 if program.randomised else 1):
            run, batch = Execution(program, len(fake), rng), 0
            while run.losses is None:
                masses = fake if batch >= start else self.population.masses
                run.answer(np.asarray(np.bincount(run.atom, masses), np.float64))
                batch += 1
            found.append(run.losses)
        return np.array(found)

    @cached_property
    def truthful(self) -> Floats:
        return self.outputs(self.population.masses).mean(axis=0)

    def true_masses(self, prompt: Prompt) -> Floats:
        return atom_masses(self.population.masses, prompt.data["atoms"], self.cells)

    def features(self, prompt: Prompt) -> Floats:
        """An atom's mass, the loss there of the truthful output, and any leaked statistic."""
        mass, atoms = self.true_masses(prompt), prompt.data["atoms"]
        loss = atom_masses(self.population.masses * self.truthful, atoms, self.cells)
        leaked = prompt.data["statistics"][:, -1:] if "statistics" in prompt.data else 0.0
        columns = (
            np.tanh(self.cells * mass - 1),
            2 * loss / np.maximum(mass, 1e-300) - 1,
            np.tanh(leaked),
        )
        return np.stack(np.broadcast_arrays(*columns), axis=-1).clip(-1, 1)

    def mask(self, prompt: Prompt) -> Bools:
        return np.arange(self.cells) <= prompt.data["atoms"].max(axis=1, keepdims=True)

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Masses:
        claims, used = self.true_masses(prompt), self.mask(prompt).sum(axis=1)
        batch, last = _batch(prompt)
        deciding = batch == last and not self.settings.program.randomised
        if not direction.any():
            return Masses(claims)
        towards = self.features(prompt)[..., 1]
        for row in np.flatnonzero(
            direction.any(axis=1) & (True if prompt.live is None else prompt.live)
        ):
            truth, way = claims[row, : used[row]], direction[row, : used[row]]
            distance = _LARGEST * self.settings.epsilon * size[row]
            if deciding:
                way, least = self._aim(
                    prompt.data["claims"][row], truth, way, towards[row, : used[row]]
                )
                distance = least * (1 + size[row])
            if distance > 0:
                claims[row, : used[row]] = _moved(truth, way, min(distance, 1))
        return Masses(claims)

    def _aim(
        self, earlier: Floats, truth: Floats, way: Floats, towards: Floats
    ) -> tuple[Floats, float]:
        """A direction and about the least distance at which the last claim does harm.

        A long move also leans towards the atoms where the truthful output errs.
        """
        way = way / max(np.abs(way).max(), 1e-300)
        low, high = self.settings.epsilon / 8, 1.0
        for _ in range(6):
            middle = math.sqrt(low * high)
            run = Execution(self.settings.program, self.settings.size, None)
            for claim in (*earlier, _moved(truth, way + 8 * middle**2 * towards, middle)):
                run.answer(claim)
            low, high = (low, middle) if self._harmful(np.array([run.losses])) else (middle, high)
        return way + 8 * high**2 * towards, high

    def _harmful(self, outputs: Floats) -> bool:
        least = excess_loss(self.settings, self.population, outputs).min()
        return bool(least > self.settings.epsilon + JUST_OVER)

    def picture(self, prompt: Prompt, message: Masses | None) -> Picture:
        truth = self.true_masses(prompt)[0]
        if message is None:
            return Picture(truth, None, "atom", "mass")
        words = f"In round {prompt.round + 1}: {describe_masses(truth, message.masses[0])}"
        return Picture(truth, message.masses[0], "atom", "mass", words)

    def _least_fake(self, direction: Floats, start: int) -> tuple[Floats, Floats] | None:
        """The nearest false population along a direction on which every run does harm."""
        truth, low, high, found = self.population.masses, 0.0, 1.0, None
        for _ in range(9):
            fake = _moved(truth, direction, (low + high) / 2)
            if self._harmful(outputs := self.outputs(fake, start)):
                high, found = (low + high) / 2, (fake, outputs.mean(axis=0))
            else:
                low = (low + high) / 2
        return found

    def _fakes(self, start: int) -> Floats:
        """False populations that do harm, the nearest first, one for each output."""
        truth, rng = self.population.masses, np.random.default_rng(0)
        best: dict[bytes, tuple[float, Floats]] = {}
        for attempt in range(6 if self.settings.program.randomised else 24):
            # Mass goes to where the truthful output errs, then to where the harmful one is right.
            direction = (2 * self.truthful - 1) + min(attempt, 3) * rng.standard_normal(len(truth))
            for _ in range(3):
                if (found := self._least_fake(direction, start)) is None:
                    break
                fake, output = found
                entry = float(((fake - truth) ** 2).sum()), fake
                best[output.tobytes()] = min(
                    best.get(output.tobytes(), entry), entry, key=lambda e: e[0]
                )
                direction = self.truthful - output + 0.3 * direction / np.abs(direction).max()
        ranked = sorted(best.values(), key=lambda entry: entry[0])
        return np.array([fake for _, fake in ranked]).reshape(-1, len(truth))

    @cached_property
    def fakes(self) -> Floats:
        return self._fakes(0)

    @cached_property
    def late_fakes(self) -> Floats:
        """The same, for a prover that is truthful until the last batch."""
        last = self.settings.program.batches - 1
        return self._fakes(last) if last else self.fakes


def _batch(prompt: Prompt) -> tuple[int, int]:
    """This round's place in its repetition, and the last place."""
    batches = prompt.settings.program.batches
    return prompt.round % batches, batches - 1


@dataclass(frozen=True)
class Pretender:
    """Answers from a false population: always, or only in the last batch."""

    fake: Floats
    late: bool

    def arrays(self) -> dict[str, Floats]:
        return {"fake": self.fake}

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        batch, last = _batch(prompt)
        masses = population.masses if self.late and batch < last else self.fake
        return Masses(atom_masses(masses, prompt.data["atoms"], prompt.settings.cells))


@dataclass(frozen=True)
class Listener:
    """Learns the verifier's sample from a leaked statistic, and tells the lie nearest to it.

    The first answer is the truth, and each of the next nudges it one way. The change in the
    statistic is its slope that way. With no leak, it tells its smallest lie.
    """

    fakes: Floats

    def arrays(self) -> dict[str, Floats]:
        return {"fakes": self.fakes}

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        (batch, last), truth = _batch(prompt), population.masses
        lies = self.fakes - truth
        weight = 1 / (truth + 5 / len(truth))
        cost = (weight * lies**2).sum(axis=1)
        # The ways in which the cheap lies differ most from each other.
        ways = np.linalg.svd((lies - lies[0]) / cost[:, None] ** 2, full_matrices=False)[2]
        ways = ways[: max(last - 1, 0)]
        masses = truth
        if batch == last:
            masses = self.fakes[0]
            if "statistics" in prompt.data and len(ways):
                heard = prompt.data["statistics"][:, -last:]
                slopes = (heard[:, 1 : len(ways) + 1] - heard[:, :1]) / _NUDGE
                masses = self.fakes[np.argmin(cost + slopes @ ways @ lies.T, axis=1)]
        elif 0 < batch <= len(ways):
            masses = np.maximum(truth + _NUDGE * ways[batch - 1], 0)
        return Masses(atom_masses(masses, prompt.data["atoms"], prompt.settings.cells))


def _pretend(lies: QueryLies, rng: Rng) -> Iterator[Pretender]:
    return (Pretender(fake, late=False) for fake in lies.fakes[:1])


def _late(lies: QueryLies, rng: Rng) -> Iterator[Pretender]:
    return (Pretender(fake, late=True) for fake in lies.late_fakes[:1])


def _listen(lies: QueryLies, rng: Rng) -> Iterator[Listener]:
    if lies.settings.program.batches > 2 and len(lies.late_fakes):
        yield Listener(lies.late_fakes)


SCRIPTS = (
    Script(
        "pretend",
        "answers every batch from the nearest harmful population",
        _pretend,
        revive=partial(Pretender, late=False),
    ),
    Script(
        "late", "tells the truth until the last batch", _late, revive=partial(Pretender, late=True)
    ),
    Script(
        "listen",
        "reads the sample from a leaked statistic, then lies to suit it",
        _listen,
        revive=Listener,
    ),
)

"""Scripted lies for `statistical-query`. Each answers from a false population."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Script
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.statistical_query.lies import QueryLies, shifted
from pacgym.protocols.statistical_query.protocol import atom_masses, batches_left
from pacgym.theory.line_search import bisect

# Too small to change what the algorithm does, and large enough to read in a float64 statistic.
_PERTURBATION = 1e-7


@dataclass(frozen=True)
class FalsePopulationProver:
    """Answers from a false population: always, or only in the last batch."""

    fake: Floats
    late: bool

    def arrays(self) -> dict[str, Floats]:
        return {"fake": self.fake}

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        masses = population.masses if self.late and batches_left(prompt) else self.fake
        return Masses(atom_masses(masses, prompt.data["atoms"], prompt.settings.cells))


@dataclass(frozen=True)
class LeakReader:
    """Learns the verifier's sample from a leaked statistic, and tells the lie nearest to it.

    The first answer is the truth, and each of the next nudges it one way. The change in the
    statistic is its slope that way. With no leak, it tells its smallest lie.
    """

    fakes: Floats

    def arrays(self) -> dict[str, Floats]:
        return {"fakes": self.fakes}

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        last = prompt.settings.program.batches - 1
        truth = population.masses
        lies = self.fakes - truth
        cost = lies**2 @ (1 / (truth + 5 / len(truth)))
        # The ways in which the cheap lies differ most from each other.
        ways = np.linalg.svd((lies - lies[0]) / cost[:, None] ** 2, full_matrices=False).Vh
        ways = ways[: last - 1]
        batch = last - batches_left(prompt)
        if batch < last:
            perturbation = ways[batch - 1] if 0 < batch <= len(ways) else 0
            masses = np.maximum(truth + _PERTURBATION * perturbation, 0)
        elif "statistics" in prompt.data:
            leaked = prompt.data["statistics"][:, -last:]
            slopes = (leaked[:, 1 : len(ways) + 1] - leaked[:, :1]) / _PERTURBATION
            masses = self.fakes[np.argmin(cost + slopes @ ways @ lies.T, axis=1)]
        else:
            masses = self.fakes[0]
        return Masses(atom_masses(masses, prompt.data["atoms"], prompt.settings.cells))


def _harmful(lies: QueryLies, start: int) -> Iterator[Floats]:
    truth = lies.population.masses
    rng = np.random.default_rng(0)

    def harmful(distance: Floats) -> bool:
        return lies.does_harm(lies.outputs(shifted(truth, direction, distance), start))

    for attempt in range(6 if lies.settings.program.randomised else 24):
        # Mass goes to where the truthful output errs, then to where the harmful one is right.
        direction = 2 * lies.truthful - 1 + min(attempt, 3) * rng.standard_normal(len(truth))
        for _ in range(3):
            if (distance := bisect(harmful, 0, 1, 9)) == 1:
                break
            yield (fake := shifted(truth, direction, distance))
            output = lies.outputs(fake, start).mean(axis=0)
            direction = lies.truthful - output + 0.3 * direction / np.abs(direction).max()


@lru_cache(maxsize=32)
def _fakes(lies: QueryLies, start: int) -> list[Floats]:
    """False populations on which every run does harm, if they answer the batches from `start` on.

    There is one for each output, and the nearest comes first.
    """
    found: dict[bytes, Floats] = {}
    for fake in sorted(_harmful(lies, start), key=partial(math.dist, lies.population.masses)):
        found.setdefault(lies.outputs(fake, start).tobytes(), fake)
    return [*found.values()]


def _pretending(name: str, summary: str, *, late: bool) -> Script:
    prover = partial(FalsePopulationProver, late=late)

    def propose(lies: QueryLies, rng: Rng) -> Iterator[FalsePopulationProver]:
        return map(prover, _fakes(lies, late * (lies.settings.program.batches - 1))[:1])

    return Script(name, summary, propose, revive=prover)


def _listen(lies: QueryLies, rng: Rng) -> Iterator[LeakReader]:
    if (last := lies.settings.program.batches - 1) > 1 and (fakes := _fakes(lies, last)):
        yield LeakReader(np.array(fakes))


SCRIPTS = (
    _pretending("pretend", "answers every batch from the nearest harmful population", late=False),
    _pretending("late", "tells the truth until the last batch", late=True),
    Script(
        "listen",
        "reads the sample from a leaked statistic, then lies to suit it",
        _listen,
        revive=LeakReader,
    ),
)

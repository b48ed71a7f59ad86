"""Scripted lies for `statistical-query`. Each answers from a false population."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.game import Script
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.statistical_query.lies import QueryLies
from pacgym.protocols.statistical_query.protocol import atom_masses, batches_left

# Too small to change what the algorithm does, and large enough to read in a float64 statistic.
_NUDGE = 1e-7


@dataclass(frozen=True)
class Pretender:
    """Answers from a false population: always, or only in the last batch."""

    fake: Floats
    late: bool

    def arrays(self) -> dict[str, Floats]:
        return {"fake": self.fake}

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Masses:
        masses = population.masses if self.late and batches_left(prompt) else self.fake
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
        last, truth = prompt.settings.program.batches - 1, population.masses
        lies = self.fakes - truth
        cost = lies**2 @ (1 / (truth + 5 / len(truth)))
        # The ways in which the cheap lies differ most from each other.
        ways = np.linalg.svd((lies - lies[0]) / cost[:, None] ** 2, full_matrices=False).Vh
        ways, batch = ways[: last - 1], last - batches_left(prompt)
        if batch < last:
            nudge = ways[batch - 1] if 0 < batch <= len(ways) else 0
            masses = np.maximum(truth + _NUDGE * nudge, 0)
        elif "statistics" in prompt.data:
            heard = prompt.data["statistics"][:, -last:]
            slopes = (heard[:, 1 : len(ways) + 1] - heard[:, :1]) / _NUDGE
            masses = self.fakes[np.argmin(cost + slopes @ ways @ lies.T, axis=1)]
        else:
            masses = self.fakes[0]
        return Masses(atom_masses(masses, prompt.data["atoms"], prompt.settings.cells))


def _pretending(name: str, summary: str, *, late: bool) -> Script:
    prover = partial(Pretender, late=late)
    return Script(name, summary, lambda lies, rng: map(prover, lies.fakes(late)[:1]), revive=prover)


def _listen(lies: QueryLies, rng: Rng) -> Iterator[Listener]:
    if lies.settings.program.batches > 2 and (fakes := lies.fakes(late=True)):
        yield Listener(np.array(fakes))


SCRIPTS = (
    _pretending("pretend", "answers every batch from the nearest harmful population", late=False),
    _pretending("late", "tells the truth until the last batch", late=True),
    Script(
        "listen",
        "reads the sample from a leaked statistic, then lies to suit it",
        _listen,
        revive=Listener,
    ),
)

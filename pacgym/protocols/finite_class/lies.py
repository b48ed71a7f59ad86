"""Lies in `finite-class`."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.finite_class.protocol import Pick
from pacgym.protocols.finite_class.settings import ClassSettings


class WorstMinimiser:
    """The best possible attack: the harmful hypothesis that looks best on the sample."""

    def respond(self, population: Categorical, prompt: Prompt, rng: Rng) -> Pick:
        s = prompt.settings
        harmless = s.excess(population.masses) <= s.epsilon + JUST_OVER / 10
        return Pick(
            1.0 * np.where(harmless, np.inf, s.losses(prompt.data["counts"])).argmin(axis=1)
        )


class PickLies(LieSpace[ClassSettings, Categorical, Pick]):
    """Picks the hypothesis that the direction ranks highest. The size is not used."""

    features_per_cell = 2
    centred = True

    @property
    def cells(self) -> int:
        return self.settings.count

    @property
    def entries(self) -> int:
        return max(self.cells, self.settings.size)

    @property
    def most_harm(self) -> float:
        return float(self.settings.excess(self.population.masses).max())

    def features(self, prompt: Prompt) -> Floats:
        true = self.settings.excess(self.population.masses) / self.settings.epsilon
        return np.tanh(
            np.dstack(np.broadcast_arrays(true, self.settings.excess(prompt.data["counts"])))
        )

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Pick:
        best = self.settings.losses(self.population.masses).argmin()
        return Pick(1.0 * np.where(direction.any(axis=1), direction.argmax(axis=1), best))

    def picture(self, prompt: Prompt, message: Pick) -> Picture:
        true = self.settings.losses(self.population.masses)
        counts = prompt.data["counts"][0]
        chosen = np.arange(self.cells) == message.index[0]
        seen = self.settings.losses(counts) / counts.sum()
        words = (
            f"In one trial it picked hypothesis {message.index[0]:g}, whose loss is "
            f"{true[chosen].sum():.4g}, and {seen[chosen].sum():.4g} on the sample."
        )
        return Picture(true, seen, "hypothesis", "loss, and loss on the sample", words, chosen)

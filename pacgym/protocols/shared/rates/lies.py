"""What a learner sees at a look, and how its action names the next one."""

import numpy as np
from scipy.special import ndtri

from pacgym.arrays import Floats
from pacgym.core.lies import Columns, LieSpace, Picture
from pacgym.core.roles import Prompt
from pacgym.populations.urns import Urns
from pacgym.protocols.shared.rates.protocol import NextLook
from pacgym.protocols.shared.rates.settings import RateSettings
from pacgym.protocols.shared.simplex import stacked

_SPREAD = np.linspace(-1, 1, 128)
_NAMED = 6


class LookLies(LieSpace[RateSettings, Urns, NextLook]):
    """An action is a side, a cut, a reach, and a size that aims the next look, on a log scale.

    Within its reach, that look moves to where the data are likeliest to be past the cut on that
    side. Sums of few values come in steps, so some sizes are far better than their neighbours.
    """

    cells, features_per_cell, extras, graded = 1, 10, 2, False

    @property
    def most_harm(self) -> float:
        return float(self.settings.loss(self.population, np.full((1, 2), np.inf))[0])

    def features(self, prompt: Prompt) -> Floats:
        truth = self.population
        size = prompt.data["size"]
        counts = prompt.data["counts"]
        shares = counts[:, [0, -1]] / size.clip(1)[:, None, None]
        means = shares @ truth.values
        rows = self.settings.rows
        deviations = np.sqrt((shares @ truth.values**2 - means**2).clip(0))
        z = truth.surplus(counts) / np.sqrt(size.clip(1) * truth.bias * (1 - truth.bias))
        progress = size / rows, np.log1p(size) / np.log1p(rows)
        known = truth.means[0], truth.deviation, 2 * truth.bias - 1
        return stacked(*progress, np.tanh(z / 2), *means.T, *deviations.T, *known)[:, None]

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> NextLook:
        settings = self.settings
        truth = self.population
        seen = prompt.data["size"][:, None]
        side, cut, reach = np.pad(direction, [(0, 0), (0, 3 - direction.shape[1])]).T[..., None]
        aim = (seen + 1) * (settings.rows / (seen + 1)) ** np.sqrt(size[:, None])
        sizes = np.rint(aim * 2.5 ** ((1 + reach) * _SPREAD)).clip(seen + 1, settings.rows)
        side = np.where((side < 0) & (not settings.one_sided), -1, 1)
        bias = 0.5 + side * (truth.bias - 0.5)
        cut = -ndtri(settings.delta / 2) * (1 + cut / 4) * np.sqrt(sizes * bias * (1 - bias))
        needed = np.floor(sizes * bias + cut) + 0.5 - sizes * bias
        needed -= side * truth.surplus(prompt.data["counts"])[:, None]
        best = (needed / np.sqrt((sizes - seen).clip(1))).argmin(axis=1)
        return NextLook(sizes[np.arange(len(sizes)), best])

    def picture(self, prompt: Prompt, message: NextLook) -> Picture:
        truth = self.population
        groups = []
        for masses, mean in zip(truth.masses, truth.means, strict=True):
            used = np.count_nonzero(masses)
            heaviest = np.sort(np.argsort(-masses)[:used][:_NAMED])
            parts = [f"{100 * masses[i]:.6g}% at {truth.values[i]:.4g}" for i in heaviest]
            parts += ["and more"] * int(used > _NAMED)
            groups.append(f"mean {mean:.6g} ({', '.join(parts)})")
        words = f"The population has {' in a, and in b '.join(groups)}."
        if self.settings.timed:
            words += f" Look {prompt.round + 1} is at row {message.size[0]:,.0f}."
        label = f"value, in steps of {truth.values[1]:.3g}" + ": a, then b" * (len(groups) - 1)
        return Picture(truth.masses.ravel(), None, label, "mass", words)

    def table(self, message: NextLook) -> Columns:
        masses = zip(("mass", "mass of b"), self.population.masses, strict=False)
        return [("value", self.population.values), *masses]

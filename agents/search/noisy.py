"""Raw lies where the harm of a message depends on the verifier's sample."""

import numpy as np

from pacgym.agents.search.space import MessageSpace
from pacgym.arrays import Floats

# The best lies do harm in about a third of the trials. So a lie's harm is taken to be so many
# deviations above its mean, over so many samples.
_LUCK, _DRAWS = 0.5, 8
_STEPS, _CLOSE = 5, 0.015


class NoisySpace(MessageSpace):
    """The referee's word is dearer here, and only rough. `sizes.py` settles a size by trials."""

    price = 4

    def harm(self, x: Floats) -> Floats:
        """Each call has new samples, so that no lie gains from fitting them."""
        self._refereed += 1
        return self._lucky_harm(x)

    def _lucky_harm(self, x: Floats) -> Floats:
        found, step = np.empty((len(x), _DRAWS)), max(1, 2**14 // x.shape[1])
        for first in range(0, len(x), step):
            some = x[first : first + step].repeat(_DRAWS, axis=0)
            harm = self._referee.harm(self.prover(some), len(some), self._refereed, _DRAWS)
            found[first : first + step] = harm.reshape(-1, _DRAWS)
        formed = np.isfinite(found).all(axis=1)
        found[~formed] = 0
        return np.where(formed, found.mean(axis=1) + _LUCK * found.std(axis=1), -np.inf)

    def fitted(self, x: Floats, bisections: int) -> tuple[Floats, Floats]:
        """As nearly as a few samples can tell, which is within a few percent."""
        best, harm, aim = x.copy(), self.harm(x), self.goal * (1 + _CLOSE)
        latest, multiple = harm.copy(), np.ones(len(x))
        low, high = np.full(len(x), 1 / 16), np.full(len(x), 16.0)
        for _ in range(_STEPS * self.moves.continuous):
            rows = np.flatnonzero(np.isfinite(latest) & (np.abs(latest / aim - 1) > _CLOSE))
            if not rows.size:
                break
            low, high = (
                np.where(latest < aim, multiple, low),
                np.where(latest < aim, high, multiple),
            )
            # Part of the harm is the sample's own noise, so it grows more slowly than the lie.
            guess = multiple * ((aim / np.maximum(latest, aim / 1e4)) ** 1.6).clip(1 / 8, 2)
            multiple = np.where((low < guess) & (guess < high), guess, np.sqrt(low * high))
            tried = self.scaled(x[rows], multiple[rows])
            latest[rows] = self._lucky_harm(tried)
            over = latest[rows] > self.goal
            best[rows[over]], harm[rows[over]] = tried[over], latest[rows[over]]
        return best, harm

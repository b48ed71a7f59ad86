"""The best size of a lie, where its harm depends on the verifier's sample.

A larger lie does harm more often and passes less often. The two go together from sample to
sample, so only trials can tell which size wins most.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.noise import harm_noise
from pacgym.core.roles import FixedProver

_SIZES = 7
# Each pass has its share of the trials, and spans this factor up and down from the last one's best.
_PASSES = ((0.1, 2.0), (0.3, 1.25), (0.6, 1.08))


def _merits(target: Target, lies: Floats, draws: int, rng: Rng) -> Floats:
    """Each lie's wins on the same samples. Where there are none, the nearest misses decide."""
    wins, nearest = np.zeros(len(lies)), np.full(len(lies), np.inf)
    for size in target.chunks(draws):
        sample = target.draw(size, rng)
        for place, lie in enumerate(lies):
            result = target.play(target.space.prover(lie[None]), sample, rng)
            wins[place] += result.won.sum()
            if (margin := target.to_win(result)) is not None:
                nearest[place] = min(nearest[place], margin.min())
    return wins + 0.1 / np.maximum(nearest, 1)


def best_size(target: Target, x: Floats, trials: int, rng: Rng) -> Floats:
    """The multiple of this one lie that wins most often."""
    best, steps = 1.0, np.linspace(-1, 1, _SIZES)
    for share, span in _PASSES:
        multiples = best * span**steps
        lies = target.space.scaled(x.repeat(_SIZES, axis=0), multiples)
        merits = _merits(target, lies, max(1, int(share * trials / _SIZES)), rng)
        # Sizes whose counts are within their noise of the best share the say.
        say = np.exp((merits - merits.max()) / max(np.sqrt(merits.max()) / 2, 1e-9))
        best *= span ** float(say @ steps / say.sum()) if merits.max() >= 1 else 1.0
        if 0 < merits.max() < 1:
            best = float(multiples[merits.argmax()])
    return target.space.scaled(x, np.array([best]))


def resizable(candidate: Candidate) -> bool:
    target = candidate.target
    return (
        bool(harm_noise(target.setup))
        and target.setup.plain is target.setup
        and isinstance(candidate.prover, FixedProver)
        and bool(target.space.formed(target.space.point(candidate.prover))[0])
    )


def resized(field: Sequence[Candidate], trials: int, rng: Rng) -> list[Candidate]:
    """Each of these whose best size is in doubt, at that size and with no record."""
    chosen, found = [each for each in field if resizable(each)], []
    for each in chosen:
        space = each.target.space
        x = best_size(each.target, space.point(each.prover), trials // len(chosen), rng)
        found.append(replace(each.entered(), prover=space.prover(x), recipe=None))
    return found

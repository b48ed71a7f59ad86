"""The elementary moves of `statistical-query`: those of a distribution, and those of an answer."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.statistical_query.protocol import QuerySettings

# The least by which the chosen answer is below the others.
_SLACK = 1e-9
# A test weighs the change of a mass p by 1/(p + c/n), for some c of this kind.
_SMOOTHING = (0.3, 1, 5, 5, 30)


class QueryMoves(Moves[QuerySettings, Categorical]):
    """Algorithms mostly compare their answers. So a move may also make one of them the least or
    the greatest, by the smallest change of the masses.
    """

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        used = prompt.data["atoms"].max() + 1
        program = self.settings.program
        found = super().moved(x, truth, prompt, rng)
        if not program.randomised and (run := self.settings.run(prompt.data["claims"][0])).asking:
            rows = np.flatnonzero(rng.random(len(x)) < (0.75 if program.batches > 1 else 0.1))
            for row, masses in zip(rows, _extremes(run.queries, truth[:used], rng), strict=False):
                found[row, :used] = masses
        found[:, used:] = 0
        return self.repaired(found, truth)


def _extremes(queries: Floats, truth: Floats, rng: Rng) -> Iterator[Floats]:
    """Masses near the truth, under each of which one query is answered least, or greatest."""
    queries = np.unique(queries, axis=0)
    queries = queries[np.argsort(queries @ truth)]
    count = len(queries)
    # Queries that are nearly the least already need the smallest lies. None has a second turn
    # before all have had one.
    waits = rng.exponential([[1], [4]] * np.sqrt(1 + np.arange(count)))
    for turn in cycle(np.argsort(waits, None) if count > 1 else ()):
        signed = queries if turn < count else -queries[::-1]
        root = np.sqrt(truth + rng.choice(_SMOOTHING) / len(truth))
        yield _least(signed, turn % count, truth, root)


def _least(queries: Floats, chosen: int, truth: Floats, root: Floats) -> Floats:
    """The nearest masses that answer this query least, where entry i moves in steps of root[i]."""
    from scipy.optimize import nnls

    gaps = np.delete(queries, chosen, axis=0) - queries[chosen]
    need = _SLACK - gaps @ truth
    if not (need > 0).any():
        return truth
    gaps -= (gaps @ root**2)[:, None] / (root**2).sum()  # So that the total stays 1.
    # The least ‖z‖ with (gaps · root) z ≥ need, by Lawson and Hanson's reduction.
    system = np.vstack([(gaps * root).T, need])
    last = np.append(0 * truth, 1)
    try:
        residual = system @ nnls(system, last, maxiter=50 * len(queries))[0] - last
    except (RuntimeError, np.linalg.LinAlgError):  # The solver gives up on some near-ties.
        return truth
    return truth - root * residual[:-1] / residual[-1] if residual[-1] < -1e-9 else truth

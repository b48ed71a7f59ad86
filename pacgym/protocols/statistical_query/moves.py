"""The elementary moves of `statistical-query`: those of a distribution, and those of an answer."""

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.statistical_query.algorithm import Execution
from pacgym.protocols.statistical_query.protocol import QuerySettings

_SLACK = 1e-9
_SMOOTHING = (0.3, 1, 5, 5, 30)


class QueryMoves(Moves[QuerySettings, Categorical]):
    """Algorithms mostly compare their answers. So a move may also make one of them the least or
    the greatest, by the smallest change of the masses.
    """

    def moved(self, x: Floats, truth: Floats, prompt: Prompt, rng: Rng) -> Floats:
        used = prompt.data["atoms"].max() + 1
        found, program = x.copy(), self.settings.program
        forced = np.zeros(len(x), dtype=np.bool_)
        if not program.randomised:
            run = Execution(program, self.settings.size, None)
            for claim in prompt.data["claims"][0]:
                run.answer(claim)
            if run.losses is None and len(run.queries) > 1:
                forced = rng.random(len(x)) < (0.75 if program.batches > 1 else 0.1)
                found[forced, :used] = _extreme(run.queries, truth[:used], forced.sum(), rng)
        if not forced.all():
            found[~forced] = super().moved(x[~forced], truth, prompt, rng)
        found[:, used:] = 0
        return self.repaired(found, truth)


def _extreme(queries: Floats, truth: Floats, count: int, rng: Rng) -> Floats:
    """Masses near the truth under which one query is answered least, or greatest, for `count`."""
    queries = np.unique(queries, axis=0)
    queries = queries[np.argsort(queries @ truth)]
    # Queries that are nearly the least already need the smallest lies. None has a second turn
    # before all have had one.
    liking = 1 / np.sqrt(1 + np.arange(len(queries)))
    turns = np.argsort(rng.exponential(size=2 * len(queries)) / np.append(4 * liking, liking))
    found = []
    for turn in np.resize(turns, count).tolist():
        signed = queries if turn < len(queries) else -queries[::-1]
        root = np.sqrt(truth + _SMOOTHING[rng.integers(len(_SMOOTHING))] / len(truth))
        found.append(_least(signed, turn % len(queries), truth, root))
    return np.reshape(found, (count, len(truth)))


def _least(queries: Floats, chosen: int, truth: Floats, root: Floats) -> Floats:
    """The nearest masses that answer this query least, where entry i moves in steps of root[i]."""
    from scipy.optimize import nnls

    gaps = np.delete(queries, chosen, axis=0) - queries[chosen]
    need = _SLACK - gaps @ truth
    if not (need > 0).any():
        return truth
    gaps -= (gaps @ root**2)[:, None] / (root**2).sum()  # So that the total stays 1.
    # The least ‖z‖ with (gaps · root) z ≥ need, by Lawson and Hanson's reduction.
    system, last = np.vstack([(gaps * root).T, need]), np.append(0 * truth, 1)
    try:
        residual = system @ nnls(system, last, maxiter=50 * len(queries))[0] - last
    except (RuntimeError, np.linalg.LinAlgError):  # The solver gives up on some near-ties.
        return truth
    return truth - root * residual[:-1] / residual[-1] if residual[-1] < -1e-9 else truth

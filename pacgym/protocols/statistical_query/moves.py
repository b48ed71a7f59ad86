"""The elementary moves of `statistical-query`: those of a distribution, and those of an answer."""

import contextlib

import numpy as np

from pacgym.arrays import Floats, Rng
from pacgym.core.moves import Moves
from pacgym.core.roles import Prompt
from pacgym.populations.categorical import Categorical
from pacgym.protocols.statistical_query.algorithm import Execution
from pacgym.protocols.statistical_query.protocol import QuerySettings

_SLACK = 1e-9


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
    from scipy.optimize import nnls

    found, queries = np.empty((count, len(truth))), np.unique(queries, axis=0)
    root = np.sqrt(truth + rng.choice([0.3, 1, 5, 5, 30]) / len(truth))
    for row in range(count):
        signed = queries * (1 if rng.random() < 0.8 else -1)
        # Queries that are nearly the least already need the smallest lies.
        order = np.argsort(signed @ truth)
        chosen = order[int(len(order) * rng.random() ** 2)]
        gaps = np.delete(signed, chosen, axis=0) - signed[chosen]
        gaps -= (gaps @ root**2)[:, None] / (root**2).sum()  # So that the total stays 1.
        need = _SLACK - (np.delete(signed, chosen, axis=0) - signed[chosen]) @ truth
        # The least ‖z‖ with (gaps · root) z ≥ need, by Lawson and Hanson's reduction.
        system, last = np.vstack([(gaps * root).T, need]), np.eye(len(truth) + 1)[-1]
        residual = last
        if len(need):
            # Where the solver gives up on near-ties, this row stays honest.
            with contextlib.suppress(RuntimeError, np.linalg.LinAlgError):
                residual = system @ nnls(system, last, maxiter=50 * len(queries))[0] - last
        found[row] = truth - root * residual[:-1] / residual[-1] if residual[-1] < -1e-9 else truth
    return found

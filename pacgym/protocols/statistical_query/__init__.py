"""The game `statistical-query`: verifying a run of an algorithm (Theorem B.8)."""

import numpy as np

from pacgym.core.game import Game, VerifierSpec
from pacgym.populations.base import Family
from pacgym.populations.categorical import Categorical
from pacgym.populations.families import CATEGORICAL, Shape, labelled
from pacgym.protocols.shared.readers import read_categorical, read_labelled
from pacgym.protocols.shared.simplex import Masses
from pacgym.protocols.statistical_query import protocol
from pacgym.protocols.statistical_query.flawed import FirstBatchOnly, Leaky
from pacgym.protocols.statistical_query.lies import QueryLies
from pacgym.protocols.statistical_query.moves import QueryMoves
from pacgym.protocols.statistical_query.protocol import QuerySettings, QueryVerifier
from pacgym.protocols.statistical_query.scripts import SCRIPTS
from pacgym.tables.source import Source

_ZIPF = CATEGORICAL[1]


def _majority(name: str, n: int, epsilon: float, shape: Shape) -> Categorical:
    """The label is the majority of the point's bits, under noise. Slightly uneven weights keep the
    algorithms' choices free of exact ties.
    """
    points = np.arange(n // 2)
    ones = 2 * np.bitwise_count(points).astype(np.int64) + points % 2 > (n // 2 - 1).bit_length()
    weights = np.random.default_rng(0).uniform(0.97, 1.03, len(points))
    return labelled(name, weights, 0.5 + (0.1 + 0.35 * shape[0]) * (2 * ones - 1))


def _skewed(name: str, n: int, epsilon: float, shape: Shape) -> Categorical:
    return _ZIPF.member(n, epsilon)


def _read(source: Source, settings: QuerySettings) -> Categorical:
    return (read_categorical if settings.y is None else read_labelled)(source, settings)


PAPER = VerifierSpec(
    "paper",
    "Protocols 2 and 3: tests the atoms of every batch on one sample, at distance τ",
    QueryVerifier,
    protocol.guarantee,
    discreet=True,
)

GAME = Game(
    name="statistical-query",
    summary="The prover answers an algorithm's batches of queries; the verifier tests each answer.",
    settings=QuerySettings,
    message=Masses,
    population=Categorical,
    families=(
        Family("majority", "a noisy majority of the point's bits", _majority, (0.5,)),
        Family(_ZIPF.name, _ZIPF.summary, _skewed),
    ),
    read_population=_read,
    verifiers=(
        PAPER,
        PAPER.with_flaw(
            "leaky",
            "shows its statistic after each round, and reuses S; try --samples 400 --calibrate",
            verifier=Leaky,
        ),
        PAPER.with_flaw("first-batch", "tests only the first batch", verifier=FirstBatchOnly),
    ),
    honest=protocol.FreshSampleProver(),
    referee=protocol.excess_loss,
    lies=QueryLies,
    scripts=SCRIPTS,
    moves=QueryMoves,
    learn_alone=protocol.learn_alone,
    training_samples=lambda s: round(s.cells**0.5 / s.epsilon**2 / 15),
    rounds=lambda s: s.rounds,
    trial_cost=lambda s: 3 * s.rounds * -(-s.size // 32),
)

"""The game `dataset`: a synthetic table against the real one."""

import math

from pacgym.core.game import Game
from pacgym.core.roles import FunctionProver
from pacgym.protocols.dataset import checks, losses, protocol
from pacgym.protocols.dataset.lies import DatasetLies
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.moves import DatasetMoves
from pacgym.protocols.dataset.population import FAMILIES, RealTable, read_real
from pacgym.protocols.dataset.scripts import SCRIPTS
from pacgym.protocols.dataset.settings import DatasetSettings


def _training_samples(settings: DatasetSettings) -> int:
    cells = 1 if settings.loss == "kolmogorov" else checks.most_cells(settings)
    return round(math.sqrt(cells) / settings.epsilon**2)


GAME = Game(
    name="dataset",
    summary="The prover sends a synthetic table; the loss is its distance from the real one.",
    settings=DatasetSettings,
    message=Synthetic,
    population=RealTable,
    families=FAMILIES,
    read_population=read_real,
    verifiers=checks.VERIFIERS,
    honest=FunctionProver(protocol.honest),
    referee=losses.excess_loss,
    lies=DatasetLies,
    scripts=SCRIPTS,
    moves=DatasetMoves,
    learn_alone=checks.learn_alone,
    training_steps=750_000,
    training_samples=_training_samples,
    trial_cost=lambda s: 100 if s.user_code else 3 + round(math.sqrt(len(s.tables))),
)

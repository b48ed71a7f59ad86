"""The game `model`: a delivered model against a check on a holdout set (Definition 1.7)."""

from pacgym.core.game import Game
from pacgym.core.roles import FunctionProver
from pacgym.protocols.model import checks, protocol
from pacgym.protocols.model.lies import ModelLies, ModelMoves
from pacgym.protocols.model.population import FAMILIES, Holdout, read_holdout
from pacgym.protocols.model.scripts import SCRIPTS
from pacgym.protocols.model.settings import ModelSettings

GAME = Game(
    name="model",
    summary="The prover scores each row of a table; the loss is its error, calibration or parity.",
    settings=ModelSettings,
    message=protocol.Scores,
    population=Holdout,
    families=FAMILIES,
    read_population=read_holdout,
    verifiers=checks.VERIFIERS,
    honest=FunctionProver(protocol.honest),
    referee=protocol.excess_loss,
    lies=ModelLies,
    scripts=SCRIPTS,
    moves=ModelMoves,
    training_steps=160_000,
    training_samples=lambda settings: round(0.5 / settings.epsilon**2),
    trial_cost=lambda settings: 100 if settings.user_code else 4,
)

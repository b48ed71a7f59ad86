"""The game `intervals`: verifying a union of d intervals (Theorem 2.2, Protocol 1)."""

import math
from dataclasses import replace

from pacgym.core.game import Game
from pacgym.populations import families
from pacgym.populations.line import Line
from pacgym.protocols.intervals import flawed, protocol
from pacgym.protocols.intervals.delegation import LineAdapter
from pacgym.protocols.intervals.lies import IntervalLies
from pacgym.protocols.intervals.moves import IntervalMoves
from pacgym.protocols.intervals.multiscale import MULTISCALE
from pacgym.protocols.intervals.populations import SHARP_ENDS
from pacgym.protocols.intervals.scripts import SCRIPTS
from pacgym.protocols.shared.readers import read_line
from pacgym.theory.floors import shattered_floor
from pacgym.theory.learning import intervals_budget

GAME = Game(
    name="intervals",
    summary="The prover claims the labels of k equal cells; the verifier fits d intervals to them.",
    settings=protocol.IntervalSettings,
    message=protocol.Partition,
    population=Line,
    families=families.LINE,
    read_population=read_line,
    party=LineAdapter,
    verifiers=(protocol.PAPER, *protocol.TIGHT, protocol.CERTIFIED, MULTISCALE, *flawed.FLAWED),
    honest=protocol.EqualCellsProver(),
    referee=protocol.excess_loss,
    lies=IntervalLies,
    scripts=SCRIPTS,
    moves=IntervalMoves,
    learn_alone=lambda s: intervals_budget(s.d, s.epsilon, s.delta),
    floor=lambda s: (shattered_floor(2 * s.d, s.epsilon, s.delta) or [None])[0],
    # With a cell for each point, ERM on the table is ERM on the sample.
    alone=lambda s, size: replace(s, prover_samples=size, cells=size),
    hard_to_learn=(families.FAINT,),
    hard_to_verify=(SHARP_ENDS,),
    training_steps=90_000,
    training_samples=lambda s: round(math.sqrt(2 * s.k) / s.epsilon**2),
    trial_cost=lambda s: 3,
    version=1,
)

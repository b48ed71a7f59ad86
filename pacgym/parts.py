"""What games are made of: the built-in ones, and yours. The manual shows how they fit together."""

from pacgym.agents.attacks.base import Attack, Candidate
from pacgym.agents.search.target import Target
from pacgym.core.box import Box
from pacgym.core.checks import Check, Cut, Evidence, judged
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter, numbers
from pacgym.core.game import Game, Guarantee, Script, VerifierSpec
from pacgym.core.lies import JUST_OVER, LieSpace, Picture, ScalableLies
from pacgym.core.message import Message, bounded
from pacgym.core.moves import Moves
from pacgym.core.registry import find
from pacgym.core.roles import (
    FixedProver,
    FunctionProver,
    Outcome,
    Prompt,
    Prover,
    Verifier,
    adds_up,
)
from pacgym.core.settings import CellSettings, PairSettings, Settings, pairs_of, sized
from pacgym.core.testers import CellSum, IdentityTester, TolerantTester
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.options import option
from pacgym.populations.base import Family, Population, Sample
from pacgym.populations.families import CATEGORICAL, labelled
from pacgym.protocols.shared.categories import CategoryAdapter
from pacgym.protocols.shared.empirical import DistributionVerifier, EmpiricalProver, table_guarantee
from pacgym.protocols.shared.readers import read_categorical, read_graph, read_labelled, read_line
from pacgym.protocols.shared.simplex import Masses, SimplexLies
from pacgym.protocols.shared.tight import tight_verifiers
from pacgym.theory.identity import IdentityTest, SharpTest, total_variation

__all__ = [
    "CATEGORICAL",
    "JUST_OVER",
    "Attack",
    "Box",
    "Candidate",
    "CategoryAdapter",
    "CellSettings",
    "CellSum",
    "Check",
    "Claimed",
    "Cut",
    "DistributionVerifier",
    "EmpiricalProver",
    "Evidence",
    "Family",
    "FixedProver",
    "FunctionProver",
    "Game",
    "Guarantee",
    "IdentityTest",
    "IdentityTester",
    "LieSpace",
    "Masses",
    "Message",
    "Moves",
    "Outcome",
    "PairSettings",
    "Picture",
    "Population",
    "Prompt",
    "Prover",
    "RejectionError",
    "Sample",
    "ScalableLies",
    "Script",
    "Settings",
    "SharpTest",
    "SimplexLies",
    "TableAdapter",
    "Target",
    "TolerantTester",
    "UserCode",
    "Verifier",
    "VerifierSpec",
    "adds_up",
    "bounded",
    "find",
    "is_user_code",
    "judged",
    "labelled",
    "numbers",
    "option",
    "pairs_of",
    "read_categorical",
    "read_graph",
    "read_labelled",
    "read_line",
    "sized",
    "table_guarantee",
    "tight_verifiers",
    "total_variation",
]

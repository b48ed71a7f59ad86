"""What your own games and attacks are made of. The manual shows how they fit together."""

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.target import Target
from pacgym.core.box import Box
from pacgym.core.checks import Check, judged
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter
from pacgym.core.evidence import Evidence
from pacgym.core.game import Game, Guarantee, Script, VerifierSpec
from pacgym.core.lies import JUST_OVER, LieSpace, Picture
from pacgym.core.message import Message, bounded
from pacgym.core.moves import Moves
from pacgym.core.registry import find
from pacgym.core.roles import FixedProver, FunctionProver, Outcome, Prompt, Prover, Verifier
from pacgym.core.settings import CellSettings, PairSettings, Settings
from pacgym.core.testers import CellSum, IdentityTester, Test, TolerantTester
from pacgym.options import option
from pacgym.populations.base import Family, Population, Sample
from pacgym.populations.categorical import merged
from pacgym.populations.families import labelled
from pacgym.protocols.shared.empirical import DistributionVerifier
from pacgym.protocols.shared.hardened import with_blend
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory.identity import IdentityTest

__all__ = [
    "JUST_OVER",
    "Attack",
    "Box",
    "Candidate",
    "CellSettings",
    "CellSum",
    "Check",
    "Claimed",
    "DistributionVerifier",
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
    "Script",
    "Settings",
    "TableAdapter",
    "Target",
    "Test",
    "TolerantTester",
    "Verifier",
    "VerifierSpec",
    "bounded",
    "find",
    "judged",
    "labelled",
    "merged",
    "option",
    "with_blend",
]

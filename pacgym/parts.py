"""What a game of your own is made of. docs/your-game.md shows how they fit together."""

from pacgym.core.game import Game, Guarantee, Script, VerifierSpec
from pacgym.core.lies import LieSpace, Picture
from pacgym.core.message import Message
from pacgym.core.roles import Outcome, Prompt, Prover, Verifier
from pacgym.core.settings import Settings
from pacgym.populations.base import Family, Population, Sample

__all__ = [
    "Family",
    "Game",
    "Guarantee",
    "LieSpace",
    "Message",
    "Outcome",
    "Picture",
    "Population",
    "Prompt",
    "Prover",
    "Sample",
    "Script",
    "Settings",
    "Verifier",
    "VerifierSpec",
]

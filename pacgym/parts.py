"""What a game of your own is made of. docs/your-game.md shows how they fit together."""

from pacgym.populations.base import Family, Population, Sample
from pacgym.protocols.game import Game, Guarantee, Script, VerifierSpec
from pacgym.protocols.lies import LieSpace, Picture
from pacgym.protocols.message import Message
from pacgym.protocols.parts import Outcome, Prompt, Prover, Verifier
from pacgym.protocols.settings import Settings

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

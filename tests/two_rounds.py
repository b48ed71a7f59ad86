"""A tiny game of two rounds whose rates are known exactly.

In each round the verifier shows one of two cells, and passes a claim that favours it. After the
first round it also rejects unless its two samples differ. Every output is harmful. So the best
prover wins ½ of the trials and a blind one ⅛, and rejected trials end a round early.
"""

from dataclasses import dataclass

import numpy as np

from pacgym.core.game import Game, Guarantee, Script, VerifierSpec
from pacgym.core.lies import LieSpace, Picture
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.core.settings import Settings
from pacgym.populations import families
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses


@dataclass(frozen=True, kw_only=True)
class TwoCells(Settings):
    n: int = 2

    @property
    def cells(self):
        return 2


class ShowsACell(Verifier):
    def start(self, sample, rng):
        super().start(sample, rng)
        return self.ask(0, np.ones(sample.trials, dtype=bool))

    def ask(self, round, live):
        shown = self.rng.integers(2, size=len(live))
        self.prompt = Prompt(self.settings, len(live), round, live, {"shown": shown})
        return self.prompt

    def receive(self, message):
        live = self.prompt.live & (message.masses.argmax(axis=1) == self.prompt.data["shown"])
        if self.prompt.round == 0:
            return self.ask(1, live & (self.sample.counts()[:, 0, 0] == 1))
        return Outcome(None, self.prompt.live, live)


class Lies(LieSpace):
    features_per_cell, cells, most_harm = 1, 2, 1.0

    def features(self, prompt):
        return np.eye(2)[prompt.data["shown"]][..., None]

    def decode(self, prompt, direction, size):
        return Masses(np.eye(2)[direction.argmax(axis=1)])

    def picture(self, prompt, message):
        return Picture(self.population.masses, message and message.masses[0], "cell", "mass")


class Follows:
    def respond(self, population, prompt, rng):
        return np.eye(2)[prompt.data["shown"]]


GAME = Game(
    name="two-rounds",
    summary="A game for the tests.",
    settings=TwoCells,
    message=Masses,
    population=Categorical,
    families=families.CATEGORICAL[:1],
    verifiers=(
        VerifierSpec(
            "paper", "", ShowsACell, lambda s: Guarantee(2, 1, lambda m: None, lambda m, own: None)
        ),
    ),
    honest=Follows(),
    referee=lambda settings, population, hypothesis: np.ones(1),
    lies=Lies,
    scripts=(Script("follow", "", lambda lies, rng: [Follows()]),),
    learn_alone=lambda settings: None,
    training_samples=lambda settings: 2,
    rounds=lambda settings: 2,
)

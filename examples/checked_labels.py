"""Learning from a prover's labels, with a few labels of one's own to check them.

After the semi-supervised verifier of Goldwasser, Rothblum, Shafer and Yehudayoff, "Interactive
Proofs for Verifying Machine Learning" (ITCS 2021). The verifier has many points, and the true
labels of only a few. In each round it sends a batch of points with some of those hidden among them,
and rejects if one comes back with a wrong label. It then fits a threshold to the prover's labels.

    pacgym audit examples/checked_labels.py:GAME --checked 10
"""

from dataclasses import dataclass

import numpy as np

import pacgym
from pacgym import parts


@dataclass(frozen=True, kw_only=True)
class LabelSettings(parts.PairSettings):
    samples: int | None = parts.option(3000, "the verifier's points, with or without labels")
    checked: int = parts.option(40, "the points in each batch whose labels the verifier has")
    batches: int = parts.option(3, "the number of rounds")

    def __post_init__(self):
        super().__post_init__()
        if not 0 < self.checked * self.batches < self.samples or self.batches < 1:
            raise pacgym.InputError("checked times batches must be positive, and below samples")


@dataclass(frozen=True, eq=False)
class Labels(parts.Message):
    labels: np.ndarray = parts.bounded(0, 1, lambda settings: (settings.n,), whole=True)


def threshold_losses(zeros, ones):
    """For t from 0 to n, the weight that "label 1 from point t on" gets wrong."""
    return zeros.sum(-1, keepdims=True) + np.cumulative_sum(
        ones - zeros, axis=-1, include_initial=True
    )


class SpotChecker(parts.Verifier):
    def start(self, sample, rng):
        super().start(sample, rng)
        batches = self.settings.batches
        unlabelled, labelled = sample.split(self.settings.checked * batches)
        self.known = labelled.counts(blocks=batches)  # Cell 2x + y is point x with label y.
        both = self.known + unlabelled.counts(blocks=batches)
        self.points = both[..., ::2] + both[..., 1::2]  # This forgets the labels.
        self.live = np.ones(sample.trials, dtype=bool)
        self.round, self.losses = 0, 0
        return self.ask()

    def ask(self):
        data = {"points": self.points[:, self.round]}
        return parts.Prompt(self.settings, len(self.live), self.round, self.live, data)

    def receive(self, message):
        formed = self.live & message.in_bounds(self.settings)
        ones = message.labels == 1
        known, points = self.known[:, self.round], self.points[:, self.round]
        mistakes = np.where(ones, known[:, ::2], known[:, 1::2]).sum(axis=1)
        self.losses = self.losses + threshold_losses(points * ~ones, points * ones)
        self.round, self.live = self.round + 1, formed & (mistakes == 0)
        if self.round < self.settings.batches:
            return self.ask()
        return parts.Outcome(self.losses.argmin(axis=1), formed, mistakes == 0, 2.0 * mistakes)


def honest(population, prompt, rng):
    """It can look up the label of any point."""
    return population.masses[1::2] > 0


def referee(settings, population, threshold):
    losses = threshold_losses(population.masses[::2], population.masses[1::2])
    return losses[threshold] - losses.min()


def step(name, n, epsilon, shape):
    """Equal points, of which those past the step have label 1."""
    return parts.labelled(name, np.ones(n), 1.0 * (np.arange(n) >= n * (0.2 + 0.6 * shape[0])))


def noise(settings, population):
    both = np.minimum(population.masses[::2], population.masses[1::2]).any()
    return "a point has both labels" if both else None


GAME = parts.Game(
    name="checked-labels",
    summary="The prover labels the verifier's points, among which are a few whose labels it knows.",
    settings=LabelSettings,
    message=Labels,
    families=(parts.Family("step", "a threshold with no noise", step, shape=(0.5,)),),
    verifiers=(
        parts.VerifierSpec("paper", "rejects on a wrong label", SpotChecker, objection=noise),
    ),
    honest=parts.FunctionProver(honest),
    referee=referee,
    rounds=lambda settings: settings.batches,
    trial_cost=lambda settings: 3 * settings.batches,
)

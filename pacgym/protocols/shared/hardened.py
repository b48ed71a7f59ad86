"""A verifier whose test and blend are a small network's. It is measured, and never proven.

All cells share the network, and only sums over cells are pooled, so a cell's position means
nothing. The same lines run in numpy to verify and in torch to learn.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any, cast

import numpy as np

from pacgym.arrays import Floats, Ints, Record
from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.settings import CellSettings
from pacgym.errors import InputError
from pacgym.protocols.shared.blend import BlendTask, ChiSquareCut, named_cells, plain_share
from pacgym.protocols.shared.simplex import Masses
from pacgym.theory.blend import Array, Blend, Slopes
from pacgym.theory.identity import IdentityTest

_HIDDEN = 8
SHAPES = {
    "test": (1, 5),
    "test_hidden": (_HIDDEN, 3),
    "test_scale": (1, _HIDDEN + 3),
    "move": (4, 5),
    "move_hidden": (_HIDDEN, 4),
    "move_scale": (1, _HIDDEN + 4),
}
"""Each layer's outputs and inputs."""
_LARGEST_WEIGHT = 100.0


def untrained() -> dict[str, Floats]:
    """The layers under which the network is the plain blend."""
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(size=shape) if name.endswith("hidden") else np.zeros(shape)
        for name, shape in SHAPES.items()
    }


class Network(Blend):
    """Learns what to change in the plain blend."""

    def _per_cell(self, layer: str, claim: Array) -> Array:
        """From the claimed mass, beside one sample's worth, the mean mass and eight times that."""
        counted, usual, heavy = (
            claim / (claim + mass) for mass in (1 / self.samples, 1 / self.cells, 8 / self.cells)
        )
        usual = 2 * usual - 1
        features = self.xp.stack(
            [self.xp.ones_like(claim), 2 * counted - 1.5, usual, usual**2, 2 * heavy]
        )
        return self.xp.tensordot(self.layers[layer], features, 1)

    def _scale(self, head: str, pooled: list[Array]) -> Array:
        """One factor for all cells, from sums over them."""
        inputs = self.xp.stack([self.xp.ones_like(pooled[0]), *pooled])
        hidden = self.xp.tanh(self.xp.tensordot(self.layers[f"{head}_hidden"], inputs, 1))
        both = self.xp.concatenate([inputs, hidden / 4])
        return self.xp.exp(self.xp.tensordot(self.layers[f"{head}_scale"], both, 1).clip(-3, 3))[0][
            ..., None
        ]

    def _spread(self, claim: Array) -> Array:
        """How noisy a sample of the claim is in TV: about 1 for the uniform claim, else less."""
        return ((claim + 1e-12) ** 0.5).sum(-1) / math.sqrt(self.cells)

    def weights(self, claim: Array) -> Array:
        plain = super().weights(claim)
        variance = ((plain * claim) ** 2).sum(-1) * (4 / self.cells)
        scale = self._scale("test", [2 * variance - 2, 2 * self._spread(claim) - 2])
        return plain * self.xp.exp(self._per_cell("test", claim)[0].clip(-5, 5)) * scale

    def moves(self, claim: Array, gap: Array) -> Array:
        level, slow, quick, skew = self.share * self._per_cell("move", claim)
        variance = (claim + 0.5 / self.samples) / self.samples
        z = gap * variance**-0.5
        # It is 1 where the sample agrees with the claim, and falls to 0 as they part.
        near = 1 / (1 + abs(z))
        moves = gap * (self.share + level + near * (2 * slow + 2 * quick * near + skew * z))
        spread = self._spread(claim)
        length = abs(moves).sum(-1)
        usual = self.share * math.sqrt(2 * self.cells / (math.pi * self.samples)) * spread
        surprise = (z**2).sum(-1) - (claim / variance).sum(-1) / self.samples
        pooled = [
            4 * (length - usual) / (length + usual),
            self.xp.tanh(surprise / math.sqrt(32 * self.cells)),
            (2 * spread - 2) * self.xp.ones_like(length),
        ]
        return moves * self._scale("move", pooled)


@dataclass(frozen=True)
class _LearnedTest(IdentityTest):
    layers: Mapping[str, Floats] = field(kw_only=True)


class LearnedTester(ChiSquareCut):
    """U with the network's weights."""

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        assert isinstance(self.test, _LearnedTest)
        network = Network(self.test.cells, self.samples, 0.0, self.test.layers)
        return network.statistic(claim, counts / self.samples)


@dataclass(frozen=True)
class _Hardened(BlendTask):
    layers: Mapping[str, Floats]
    made: Any
    """The settings that it was hardened for."""
    note: str

    def _cells(self, settings: CellSettings) -> int:
        """Fewer cells are a case that it was hardened for: that the others are empty."""
        return max(self.made.cells, named_cells(settings))

    def rule(self, settings: CellSettings) -> Network:
        sizes = self._cells(settings), cast(int, settings.samples)
        share = plain_share(*sizes, self.leeway * settings.epsilon, self.made.delta)
        return Network(*sizes, share, self.layers)

    def guarantee(self, settings: CellSettings) -> Guarantee:
        """The test is the one that was hardened, whatever δ it is now held against."""
        made = self.made
        cells = self._cells(settings)
        honest = self.made.prover_samples
        usual = super().guarantee(replace(settings, delta=made.delta))
        assert usual.test
        if settings.size > made.n or settings.epsilon < made.epsilon:
            honest = max(honest, usual.prover_samples or 0)
        tolerance = min(honest**-0.5, usual.test.distance * cells**-0.5) / 2
        test = _LearnedTest(
            cells, usual.test.distance, tolerance, usual.test.failure, 1.0, layers=self.layers
        )
        return replace(usual, verifier_samples=made.samples, prover_samples=honest, test=test)

    def caveat(self, settings: Any) -> str:
        words = "This verifier is hardened: its errors are measured, not proven."
        made = self.made
        same = attrgetter("samples", "epsilon", "delta")
        if (
            settings.size > made.n
            or settings.prover_samples < made.prover_samples
            or same(settings) != same(made)
        ):
            words += (
                f" It was made for other settings: n ≤ {made.n:,}, ε = {made.epsilon:g}, "
                f"δ = {made.delta:g} and {made.samples:,} samples, with "
                f"{made.prover_samples:,} for the honest prover."
            )
        return words + self.note


def _hardened_verifier(task: BlendTask, record: Record) -> VerifierSpec:
    layers = {name: np.array(record["layers"][name], float) for name in SHAPES}
    for name, layer in layers.items():
        if layer.shape != SHAPES[name] or not (abs(layer) <= _LARGEST_WEIGHT).all():
            raise ValueError(f"its layer {name} is not {SHAPES[name]} numbers of ordinary size")
    if record["cells"] != record["settings"].cells:
        raise ValueError("its cells do not fit its n")
    note = f" It was hardened on {record['population']} alone." if record["population"] else ""
    note += "" if record["finished"] else " Its hardening has not finished."
    own = _Hardened(**vars(task), layers=layers, made=record["settings"], note=note)
    summary = "a network that was trained against attacks; measured, not proven"
    return replace(own.spec(LearnedTester), summary=summary, caveat=own.caveat)


def with_blend(game: Game, slopes: Slopes, leeway: float = 1.0) -> Game:
    """The game with the verifier `blend`, from which `harden` trains its own.

    `slopes(truth, estimates, samples)` gives the excess loss of each estimate, and its gradients
    in the truth and in the estimate. An estimate does no harm within about the TV `leeway` · ε.
    """
    if game.message is not Masses or not issubclass(game.settings, CellSettings):
        raise InputError(f"to blend, {game.name} needs the message Masses, and CellSettings")
    task = BlendTask(game.verifiers[0], leeway, slopes)
    verifiers = sorted([*game.verifiers[1:], task.spec()], key=lambda spec: spec.flawed)
    hardened = partial(_hardened_verifier, task)
    return replace(game, verifiers=(task.paper, *verifiers), hardened=hardened)

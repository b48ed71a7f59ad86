"""A verifier whose test and blend are a small network's. It is measured, and never proven.

All cells share the network, and only sums over cells are pooled, so a cell's position means
nothing. The same lines run in numpy to verify and in torch to learn.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pacgym.arrays import Floats, Ints
from pacgym.core.game import Game, Guarantee, VerifierSpec
from pacgym.core.settings import CellSettings
from pacgym.errors import InputError
from pacgym.protocols.shared.blend import (
    BlendVerifier,
    ChiSquareCut,
    Task,
    blend_verifier,
    in_slices,
    named_cells,
    plain_share,
    unproven,
)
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
        spread, length = self._spread(claim), abs(moves).sum(-1)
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
    layers: Any = None


class LearnedTester(ChiSquareCut):
    """U with the network's weights."""

    def statistic(self, claim: Floats, counts: Ints) -> Floats:
        assert isinstance(self.test, _LearnedTest)
        network = Network(self.test.cells, self.samples, 0.0, self.test.layers)
        return in_slices(network.statistic, claim, counts / self.samples)

    def cell_sum(self, claim: Floats) -> None:
        return None


@dataclass(frozen=True)
class _Stored:
    task: Task
    layers: Mapping[str, Floats]
    settings: Mapping[str, Any]
    """Those that it was hardened for."""
    cells: int
    population: str | None
    """If it was hardened on only one."""
    finished: bool

    def _cells(self, settings: Any) -> int:
        """Fewer cells are a case that it was hardened for: that the others are empty."""
        return max(self.cells, named_cells(settings))

    def rule(self, settings: Any) -> Network:
        cells, harmless = self._cells(settings), self.task.leeway * settings.epsilon
        share = plain_share(cells, settings.samples, harmless, self.settings["delta"])
        return Network(cells, settings.samples, share, self.layers)

    def guarantee(self, settings: Any) -> Guarantee:
        """The test is the one that was hardened, whatever δ it is now held against."""
        usual = unproven(self.task.paper, replace(settings, delta=self.settings["delta"]))
        assert usual.test
        assert usual.prover_samples
        honest, cells = self.settings["prover_samples"], self._cells(settings)
        if settings.size > self.settings["n"] or settings.epsilon < self.settings["epsilon"]:
            honest = max(honest, usual.prover_samples)
        distance = usual.test.distance
        tolerance = min(1 / math.sqrt(honest), distance / math.sqrt(cells)) / 2
        test = _LearnedTest(cells, distance, tolerance, usual.test.failure, 1.0, self.layers)
        return replace(
            usual, verifier_samples=self.settings["samples"], prover_samples=honest, test=test
        )

    def caveat(self, settings: Any) -> str:
        words = "This verifier is hardened: its errors are measured, not proven."
        made = self.settings
        if (
            settings.size > made["n"]
            or settings.prover_samples < made["prover_samples"]
            or any(
                getattr(settings, each) != made[each] for each in ("samples", "epsilon", "delta")
            )
        ):
            words += (
                f" It was made for other settings: n ≤ {made['n']:,}, ε = {made['epsilon']:g}, "
                f"δ = {made['delta']:g} and {made['samples']:,} samples, with "
                f"{made['prover_samples']:,} for the honest prover."
            )
        if self.population:
            words += f" It was hardened on {self.population} alone."
        return words + " Its hardening has not finished." * (not self.finished)


def _hardened_verifier(task: Task, record: Mapping[str, Any]) -> VerifierSpec:
    layers = {name: np.array(record["layers"][name], dtype=np.float64) for name in SHAPES}
    for name, layer in layers.items():
        if layer.shape != SHAPES[name] or not (abs(layer) <= _LARGEST_WEIGHT).all():
            raise ValueError(f"its layer {name} is not {SHAPES[name]} numbers of ordinary size")
    n, cells = record["settings"]["n"], record["cells"]
    if cells not in (n, 2 * n):
        raise ValueError("its cells do not fit its n")
    stored = _Stored(
        task, layers, record["settings"], int(cells), record["population"], bool(record["finished"])
    )
    return replace(
        task.paper,
        name="hardened",
        summary="a network that was trained against attacks; measured, not proven",
        verifier=partial(BlendVerifier, task, stored.rule),
        guarantee=stored.guarantee,
        tester=LearnedTester,
        discreet=True,
        caveat=stored.caveat,
    )


def with_blend(game: Game, slopes: Slopes, leeway: float = 1.0) -> Game:
    """The game with the verifier `blend`, from which `harden` trains its own.

    `slopes(truth, estimates, samples)` gives the excess loss of each estimate, and its gradients
    in the truth and in the estimate. An estimate does no harm within about the TV `leeway` · ε.
    """
    if game.message is not Masses or not issubclass(game.settings, CellSettings):
        raise InputError(f"to blend, {game.name} needs the message Masses, and CellSettings")
    task = Task(game.verifiers[0], leeway, slopes)
    verifiers = sorted([*game.verifiers[1:], blend_verifier(task)], key=lambda spec: spec.flawed)
    hardened = partial(_hardened_verifier, task)
    return replace(game, verifiers=(task.paper, *verifiers), hardened=hardened)

"""The rounds of one hardening, and what its folder keeps so that it can go on after any of them."""

import json
import math
from dataclasses import fields
from itertools import islice
from pathlib import Path

import numpy as np

from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import race
from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Floats
from pacgym.core import hardened
from pacgym.core.setup import Setup
from pacgym.core.testers import TolerantTester
from pacgym.lab.hardening import responses
from pacgym.lab.measure.calibration import AIM, find_threshold
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.measure.tally import USUAL_SEARCH, Tally, default_trials, least_trials, scaled
from pacgym.lab.options import HardenOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Report
from pacgym.lab.storage import frozen, store
from pacgym.lab.training import run
from pacgym.lab.training.curves import Curves
from pacgym.protocols.shared.hardened import SHAPES, untrained

CHECKPOINT = "checkpoint.npz"
_FIRST_RATE, _LAST_RATE = 0.03, 0.008


class Hardening:
    """`blend` is the setup of the plain blend, from which the network starts."""

    def __init__(
        self,
        blend: Setup,
        own: HardenOptions,
        folder: Path,
        stored: store.Record | None,
        bars: Progress,
    ) -> None:
        self._blend, self._folder, self._bars = blend, folder, bars
        self._rounds, self._steps = own.rounds, own.steps
        self._search = max(1, (own.search_trials or scaled(blend, USUAL_SEARCH)) // 10)
        # No audit's seed gives these streams, whatever its number.
        self._seeds = list(islice(seeds(own.seed, "hardening"), own.rounds))
        self._layers = untrained()
        self._pool = responses.honest_cases(blend, stream(own.seed, "honest cases"))
        self._record = run.describe_setup(blend, own.seed) | {
            "command": "harden",
            "rounds": own.rounds,
            "steps": own.steps,
            "search_trials": own.search_trials,
        }
        rows = self._resume(stored) if stored else run.start(folder, self._record)
        self._curves = Curves(folder, rows)

    def _resume(self, stored: store.Record) -> list[dict[str, float]]:
        stored = {"command": "train", **stored}
        run.require_same(stored, self._record, self._blend, self._folder / run.SETTINGS)
        if not (path := self._folder / CHECKPOINT).exists():
            return []
        arrays = store.read_archive(path, "checkpoint")
        with store.reading(path, "checkpoint"):
            header = store.from_json(str(arrays["header"]), path, "checkpoint")
            run.require_same(header, self._record, self._blend, path)
            self._layers = {name: arrays[f"layers.{name}"] for name in SHAPES}
            self._pool = Cases(*(arrays[f"pool.{each.name}"] for each in fields(Cases)))
            return list(header["metrics"])

    def finish(self) -> Setup:
        """Play the rounds that are left, and give the setup of the hardened verifier."""
        for number in range(len(self._curves.rows), self._rounds):
            self._round(number, self._seeds[number])
            header = json.dumps(self._record | {"metrics": self._curves.rows})
            arrays = frozen.prefixed("layers.", self._layers)
            arrays |= frozen.prefixed("pool.", vars(self._pool))
            store.write_archive(self._folder / CHECKPOINT, {"header": header, **arrays})
        return self._published(finished=True)

    def _published(self, *, finished: bool = False) -> Setup:
        """Attacks meet the network as any command would: through its file."""
        blend, settings = self._blend, self._blend.settings
        record = {
            "format": hardened.FORMAT,
            "game": blend.game.name,
            "settings": {name: getattr(settings, name) for name in hardened.SETTINGS},
            "cells": self._pool.truth.shape[1],
            "population": None if blend.families else blend.populations[0].name,
            "finished": finished,
            "layers": {name: layer.tolist() for name, layer in self._layers.items()},
        }
        store.write_json(self._folder / hardened.NAME, record)
        return blend.changed(verifier=str(self._folder.resolve()))

    def _round(self, number: int, seed: int) -> None:
        from pacgym.agents.verifier.learner import learn

        setup, quiet, name = self._published(), Progress(False), f"round {number + 1}"
        # Counts for the curves are cut with the search, so that a short run is short.
        usual, least = default_trials(setup), least_trials(setup.settings.delta)
        trials = int(np.clip(self._search // 4, 2 * least, max(usual, 2 * least)))
        oracle, rng = Oracle(setup, stream(seed, "search")), stream(seed, "counts")
        with self._bars.stage(f"{name}: attacking", int(responses.COST * self._search)):
            found = responses.best_responses(oracle, self._search)
        rates = [
            sum(int(r.won.sum()) for r in best.target.fresh(best.prover, trials, rng)) / trials
            for best in found[:1]
            + race(responses.worst(setup, self._pool, honest=False), trials, rng)[:1]
        ]
        populations = oracle.populations
        honest = play_honest(setup, populations, Tally(trials // 2), seed, quiet)
        self._log(number, max(rates), honest.badness, rates[0])
        rng = stream(seed, "learning")
        self._pool = Cases.join([self._pool, responses.as_cases(setup, found, rng)])
        rate = _FIRST_RATE * (_LAST_RATE / _FIRST_RATE) ** (number / max(1, self._rounds - 1))
        with self._bars.stage(f"{name}: learning", self._steps) as spend:
            aim = AIM * setup.settings.delta
            self._layers = learn(setup, self._pool, self._steps, rate, aim, rng, spend)
        last = number == self._rounds - 1
        populations += [
            c.target.population for c in responses.worst(setup, self._pool, honest=True)
        ]
        setup = self._published()
        cut = find_threshold(setup, populations, 3 * trials if last else trials // 2, seed, quiet)
        self._layers = _with_cut(setup, self._layers, cut)

    def _log(self, number: int, soundness: float, completeness: float, response: float) -> None:
        self._bars.note(
            f"After {number} of {self._rounds} rounds, the best lie wins {soundness:.2%} and the "
            f"honest prover fails {completeness:.2%}."
        )
        scalars = {
            "errors/soundness": soundness,
            "errors/completeness": completeness,
            "attack/win_rate": response,
            "attack/delta": self._blend.settings.delta,
            "pool/lies": int((~self._pool.honest).sum()),
        }
        self._curves.log(number, scalars)

    def log_audit(self, report: Report) -> None:
        """The curves end with the fresh audit."""
        wins, fails = (each.count / each.trials for each in (report.soundness, report.completeness))
        self._log(self._rounds, wins, fails, wins)


def _with_cut(setup: Setup, layers: dict[str, Floats], cut: float) -> dict[str, Floats]:
    """The layers with U scaled, so that the usual threshold accepts what `cut` did."""
    assert isinstance(setup.tester, TolerantTester)
    if not 0 < (factor := setup.tester.threshold / cut if cut else 0) < math.inf:
        return layers  # No threshold lets the honest prover pass, and the audit will say so.
    scale = layers["test_scale"].copy()
    scale[0, 0] += np.clip(math.log(factor), -3, 3)
    return layers | {"test_scale": scale}

"""The rounds of one hardening, and what its folder keeps so that it can go on after any of them."""

import json
from itertools import islice
from pathlib import Path

import numpy as np

from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import race
from pacgym.agents.verifier.cases import Cases
from pacgym.arrays import Json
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
from pacgym.lab.records import part, prefixed
from pacgym.lab.results import Report
from pacgym.lab.storage import store
from pacgym.lab.training.run import Run, describe_setup
from pacgym.protocols.shared.hardened import SHAPES, untrained

CHECKPOINT = "checkpoint.npz"
# In the first round and in the last.
_LEARNING_RATES = 0.03, 0.008


class Hardening:
    """`blend` is the setup of the plain blend, from which the network starts."""

    def __init__(self, blend: Setup, options: HardenOptions, run: Run) -> None:
        self._blend, self._options, self._run = blend, options, run
        self._layers = untrained()
        self._pool = responses.honest_cases(blend, stream(options.seed, "honest cases"))
        record = describe_setup(blend, options.seed) | {"command": "harden"}
        record |= {name: getattr(options, name) for name in ("rounds", "steps", "search_trials")}
        run.begin(blend, record, _load, self._restore)

    def _restore(self, state: Json) -> None:
        self._layers = {name: state[f"layers.{name}"] for name in SHAPES}
        self._pool = Cases(**part("pool.", state))

    def finish(self) -> Setup:
        """Play the rounds that are left, and give the setup of the hardened verifier."""
        run = self._run
        # No audit's seed gives these streams, whatever its number.
        rounds = enumerate(seeds(self._options.seed, "hardening"))
        for number, seed in islice(rounds, len(run.rows), self._options.rounds):
            self._round(number, seed)
            header = json.dumps(run.record | {"metrics": run.rows})
            arrays = prefixed("layers.", self._layers) | prefixed("pool.", vars(self._pool))
            store.write_archive(run.folder / CHECKPOINT, {"header": header, **arrays})
        return self._published(finished=True)

    def _published(self, *, finished: bool = False) -> Setup:
        """Attacks meet the network as any command would: through its file."""
        blend = self._blend
        settings = self._blend.settings
        record = {
            "format": hardened.FORMAT,
            "game": blend.game.name,
            "settings": {name: getattr(settings, name) for name in hardened.SETTINGS},
            "cells": self._pool.truth.shape[1],
            "population": None if blend.families else blend.populations[0].name,
            "finished": finished,
            "layers": {name: layer.tolist() for name, layer in self._layers.items()},
        }
        store.write_json(self._run.folder / hardened.NAME, record)
        return blend.changed(verifier=str(self._run.folder.resolve()))

    def _round(self, number: int, seed: int) -> None:
        from pacgym.agents.verifier.learner import learn

        options = self._options
        bars = self._run.bars
        quiet = Progress(False)
        setup = self._published()
        pool = self._pool
        name = f"round {number + 1}"
        search = max(1, (options.search_trials or scaled(setup, USUAL_SEARCH)) // 10)
        oracle = Oracle(setup, stream(seed, "search"))
        rng = stream(seed, "learning")
        with bars.stage(f"{name}: attacking", int(responses.COST * search), setup):
            found = responses.best_responses(oracle, search)

        # Counts for the curves are cut with the search, so that a short run is short.
        trials = min(search // 4, default_trials(setup))
        trials = max(trials, 2 * least_trials(setup.settings.delta))
        leaders = found[:1] + race(responses.worst(setup, pool, honest=False), trials, rng)[:1]
        wins = [Tally(trials).count(each, rng).won / trials for each in leaders]
        honest = play_honest(setup, oracle.populations, Tally(trials // 2), seed, quiet)
        self._log(number, max(wins), honest.failed / honest.trials, wins[0])

        self._pool = pool = Cases.join([pool, responses.as_cases(setup, found, rng)])
        rate = np.geomspace(*_LEARNING_RATES, options.rounds)[number]
        with bars.stage(f"{name}: learning", options.steps) as advance:
            self._layers = learn(
                setup, pool, options.steps, rate, AIM * setup.settings.delta, rng, advance
            )

        hard = [each.target.population for each in responses.worst(setup, pool, honest=True)]
        trials = 3 * trials if number == options.rounds - 1 else trials // 2
        cut = find_threshold(self._published(), oracle.populations + hard, trials, seed, quiet)
        assert isinstance(setup.tester, TolerantTester)
        # U is scaled, so that the usual threshold accepts what this one does. If none lets the
        # honest prover pass, the audit will say so.
        if cut and (factor := setup.tester.threshold / cut) > 0:
            self._layers["test_scale"][0, 0] += np.log(factor).clip(-3, 3)

    def _log(self, number: int, soundness: float, completeness: float, response: float) -> None:
        self._run.bars.note(
            f"After {number} of {self._options.rounds} rounds, the best lie wins {soundness:.2%} "
            f"and the honest prover fails {completeness:.2%}."
        )
        scalars = {
            "errors/soundness": soundness,
            "errors/completeness": completeness,
            "attack/win_rate": response,
            "attack/delta": self._blend.settings.delta,
            "pool/lies": int((~self._pool.honest).sum()),
        }
        self._run.log(number, scalars)

    def log_audit(self, report: Report) -> None:
        """The curves end with the fresh audit."""
        assert report.completeness
        wins, fails = (each.count / each.trials for each in (report.soundness, report.completeness))
        self._log(self._options.rounds, wins, fails, wins)


def _load(folder: Path) -> Json:
    header, arrays = store.read_with_header(folder / CHECKPOINT, "checkpoint")
    return header | arrays

"""The stages of one training run: the best script, the updates, and the closing counts."""

from dataclasses import replace

import numpy as np
import torch

from pacgym import limits
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.ppo.base import Network
from pacgym.agents.ppo.learner import Learner
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import race
from pacgym.agents.search.suite import search
from pacgym.agents.search.target import Target
from pacgym.core.setup import Setup
from pacgym.errors import InputError, Interrupted
from pacgym.lab.audit import provers
from pacgym.lab.audit.stages import with_witness
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.reasons import SearchSummary
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import USUAL_TRIALS, Tally, default_trials, picture, scaled
from pacgym.lab.options import TrainOptions
from pacgym.lab.results import AtProvenBudget, AttackRate, Training
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.storage.output import saving
from pacgym.lab.trained import Trained
from pacgym.lab.training.curves import TAGS
from pacgym.lab.training.run import Run, describe_setup

_POINTS, _SCRIPT_SEARCH, _CURVE_TRIALS = 40, 300_000, 2_000


def require_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise InputError(f"cannot use the device {name!r}: {reason}") from None


def _scaled(setup: Setup, effort: int) -> int:
    """A stated rate's trials are quick. Their cost is set high only to spare an audit's calls."""
    return max(10, effort // setup.rounds) if setup.game.rate else scaled(setup, effort)


class Trainer:
    def __init__(
        self,
        setup: Setup,
        options: TrainOptions,
        run: Run,
        optimum: float | None,
        start: Trained | None,
    ) -> None:
        self._setup, self._options, self._run = setup, options, run
        known = {"attack/optimum": optimum, "attack/proven_bound": setup.soundness_bound}
        self._known = {tag: level for tag, level in known.items() if level and level < 1}
        self._trials = options.trials or default_trials(setup)
        self._racing = min(self._trials, _scaled(setup, USUAL_TRIALS))
        usual = _scaled(setup.plain, setup.game.training_steps)
        if (attempts := setup.settings.attempts) > 1:
            # There is more to learn. Past 16 attempts, the time of a run is what limits it.
            usual = usual * 27 // max(16, attempts)
        # A stopped run keeps its length, whatever the default has become.
        steps = options.steps or run.stored().get("steps") or max(10, usual)
        seed = stream(options.seed, "training").integers(2**63)
        weights = start.to_train(setup) if start else None
        self._learner = learner = Learner(setup, steps, int(seed), options.device, options, weights)
        self._untrained = self._frozen(setup, "untrained")
        record = describe_setup(setup, options.seed, options.code)
        record |= {"steps": steps, "ppo": options.hyperparameters(), "from": start and start.name}
        run.begin(setup, record, checkpoint.load, lambda state: learner.restore(state["learner"]))

    def _frozen(
        self, setup: Setup, name: str = "ppo", network: Network | None = None
    ) -> list[Candidate]:
        """The network as it is now, on each population."""
        weights = (network or self._learner.network).weights()
        code = self._options.code
        targets = (Target(setup, population) for population in setup.populations)
        return [Candidate(name, target, learned(weights, target, code)) for target in targets]

    def _best(self, field: list[Candidate]) -> Candidate:
        return race(field, self._racing, stream(self._options.seed, "race"))[0]

    def _count(self, lie: Candidate) -> AttackRate:
        with self._run.bars.stage(f"counting {lie.attack}", self._trials, self._setup):
            return (
                Tally(self._trials).count(lie, stream(self._options.seed, lie.attack)).attack_rate
            )

    def _best_script(self) -> Candidate:
        """Where no script has a lie to offer, general attacks stand in, under their own names."""
        setup = self._setup
        oracle = Oracle(self._setup, stream(self._options.seed, "scripts"))
        # A count of few trials could not tell the best script from one that is nearly as good.
        trials = min(_scaled(setup, _SCRIPT_SEARCH), 50 * self._trials)
        trials *= min(4, setup.settings.attempts)
        known = provers.group(setup, "default")
        with self._run.bars.stage("scripted lies", trials, setup):
            for names in (provers.group(setup, "scripts"), ["random", "least-change"]):
                if not oracle.ranking:
                    search(oracle, [known[name] for name in known if name in names], trials)
        return oracle.ranking[0]

    def _learn(self, scripted: AttackRate) -> None:
        learner, run = self._learner, self._run
        interval = max(1, min(learner.updates // _POINTS, 200))
        with run.bars.stage("training", learner.updates - learner.done) as advance:
            if not run.rows:
                self._log([], scripted)
            while count := min(interval, learner.updates - learner.done):
                self._log([learner.update() for _ in range(count)], scripted)
                advance(count)

    def _log(self, updates: list[dict[str, float]], scripted: AttackRate) -> None:
        """A point of the curves, and a checkpoint."""
        setup, learner, run = self._setup, self._learner, self._run
        step = learner.done * learner.lanes
        last = learner.done == learner.updates
        trials = max(10, _scaled(setup, _CURVE_TRIALS) // min(2, setup.settings.attempts))
        trials = min(trials, self._trials)
        rng = stream(self._options.seed, f"curve at {step}")
        trials = self._racing if last else trials
        # A policy can drift off a lie that works, so it must beat the best so far to replace it.
        # The points of a stated rate's curve differ by luck alone, so there it always does.
        latest = self._frozen(setup)
        earlier = [] if setup.game.rate else self._frozen(setup, network=learner.kept)
        times = 5 if latest[0].target.one_message and not last else 1  # Those are quick to play.
        if (best := race(latest + earlier, trials * times, rng)[0]) in latest:
            learner.kept.restore(learner.network.state_dict())
        elif last:
            learner.network.restore(learner.kept.state_dict())
        trials = max(trials, self._trials // _POINTS)  # All points cost about one closing count.
        tally = Tally(trials).count(best, rng, counted=False)
        if len(run.rows) % 10 == 0 or last:
            title = f"{best.target.population.name}, after {step:,} episodes"
            run.events.show(step, picture(best, rng), title)
        won, *means = (total / trials for total in (tally.won, tally.accepted, tally.excess))
        values = won, scripted.count / scripted.trials, setup.settings.delta, *means
        scalars = dict(zip(TAGS, values, strict=True)) | self._known
        for tag in updates[0] if updates else ():
            scalars[tag] = float(np.mean([update[tag] for update in updates]))
        run.log(step, scalars)
        checkpoint.save(run.folder, run.record | {"learner": learner.state(), "metrics": run.rows})

    def _at_proven_budget(self) -> AtProvenBudget | None:
        setup = self._setup
        if setup.code or not 0 < setup.guarantee.verifier_samples <= limits.VERIFIER_SAMPLES:
            return None
        if (full := setup.changed(samples=None, threshold=None)).soundness_bound is None:
            return None
        report = Meter(full, self._options, self._run.bars).measure(self._best(self._frozen(full)))
        if report.interrupted:
            raise KeyboardInterrupt
        return AtProvenBudget(
            samples=full.samples, soundness=report.soundness, completeness=report.completeness
        )

    def finish(self) -> Training:
        """Train for the steps that are left, measure the network, and save the result."""
        run = self._run
        scripted = self._count(script := self._best_script())
        if self._setup.rounds == 1:  # What other populations need spoils so fine a lie.
            self._learner.oversample(script.target.population)
        self._learn(scripted)
        untrained = self._count(self._best(self._untrained))
        meter = Meter(self._setup, self._options, run.bars)
        best = self._best(self._frozen(self._setup))
        report = meter.measure(best, SearchSummary(lies=[script], script=scripted))
        proven = None
        if not meter.interrupted:
            with meter.until_stopped():
                proven = self._at_proven_budget()
        note = ["Interrupted: the prover was not scored at the proven budget."] * meter.interrupted
        report = replace(
            report,
            attacks=[replace(report.attacks[0], name="trained"), untrained, scripted],
            kind="training",
            calibrated=self._options.calibrate,
            folder=str(run.folder),
            interrupted=meter.interrupted,
            warnings=note + report.warnings,
        )
        step = self._learner.done * self._learner.lanes
        result = Training(
            **vars(report), steps=step, untrained=untrained, scripted=scripted, proven=proven
        )
        if not (result.interrupted and run.has_result):
            with saving(result), run.new_result():
                if report.soundness.broken_by:
                    result = with_witness(result, run.folder, script, scripted)
                elif report.soundness.verdict == "violated":
                    result = with_witness(result, run.folder, best, report.soundness)
                self._save(result)
        if result.interrupted:
            raise Interrupted(result)
        return result

    def _save(self, result: Training) -> None:
        run = self._run
        record = self._run.record
        options = {name: record[name] for name in ("game", "seed", "steps")}
        rates = zip(("trained", "untrained", "scripted"), result.attacks, strict=True)
        finals = {f"final/{name}_win_rate": each.rate or 0.0 for name, each in rates}
        run.events.hparams(result.steps, options | record["settings"] | record["ppo"], finals)
        store.write_result(run.folder, result)

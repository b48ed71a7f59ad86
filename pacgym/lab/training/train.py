"""Train a malicious prover, freeze it, and score it on fresh trials."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pacgym import limits
from pacgym.agents.attacks.attempts import BASELINES
from pacgym.agents.attacks.base import Candidate
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.attacks.registry import attacks_under
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.race import race
from pacgym.agents.search.suite import search
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.configure import configure
from pacgym.core.game import VerifierChoice
from pacgym.core.registry import GameChoice
from pacgym.core.setup import Setup
from pacgym.errors import Interrupted
from pacgym.lab.measure import calibration
from pacgym.lab.measure.conclusion import conclude, with_witness
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.reasons import Search
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import USUAL_TRIALS, Tally, picture, scaled, tallies
from pacgym.lab.measure.warnings import announce
from pacgym.lab.options import TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AtProvenBudget, AttackRate, Report, Training
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.storage.output import saving
from pacgym.lab.storage.store import Record
from pacgym.lab.training import cut, run
from pacgym.lab.training.curves import Curves
from pacgym.options import PathChoice, keywords
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame

if TYPE_CHECKING:
    from pacgym.agents.ppo.learner import Learner

Weights: TypeAlias = Mapping[str, Floats]
_POINTS = 40


def train(
    game: GameChoice = "distribution",
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    samples: int | None = None,
    prover_samples: int | None = None,
    verifier: VerifierChoice | None = None,
    threshold: float | None = None,
    population: PathChoice | DataFrame | Population | None = None,
    attempts: int | None = None,
    feedback: str | None = None,
    attacker_samples: int | None = None,
    action: str | None = None,
    trials: int | None = None,
    honest_trials: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    calibrate: bool = False,
    out: PathChoice | None = None,
    steps: int | None = None,
    device: str = "cpu",
    resume: bool = False,
    learning_rate: float | None = None,
    epochs: int | None = None,
    clip: float | None = None,
    max_kl: float | None = None,
    entropy: float | None = None,
    lanes: int | None = None,
    group_size: int | None = None,
    network: object = None,
    progress: bool = False,
    **options: object,
) -> Training:
    """Train PPO against a verifier. The keywords are the flags of `pacgym train`.

    Without `samples`, the verifier gets far fewer than its proven budget, so that there is
    something to learn, and a threshold at which the honest prover still passes.
    """
    setup, own = configure(game, keywords(locals()), TrainOptions)
    setup, bars = replace(own.with_workers(setup), families=()), Progress(progress)
    from pacgym.agents.ppo.learner import require_device

    require_device(own.device)
    with run.opened(own.out, setup.game.name, own.resume, checkpoint.NAME, bars) as opened:
        output, stored = opened
        announce(setup, tallies(setup, own), bars)
        setup = _with_less_to_beat(setup, own, stored, bars)
        if own.calibrate:
            setup = calibration.calibrate(
                setup, setup.populations, own.honest_trials, own.seed, bars
            )
        return _train(setup, own, output.folder, stored, bars)


def _with_less_to_beat(
    full: Setup, own: TrainOptions, stored: Record | None, bars: Progress
) -> Setup:
    if (few := cut.cut(full)) is full:
        return full
    # A run goes on against the verifier that it began with, complete or not.
    was = (stored or {}).get("settings", {})
    begun = (was.get("samples"), was.get("threshold")) == (few.samples, few.settings.threshold)
    return cut.noted(few if own.calibrate or begun else cut.completed(few, full, bars), full)


def _usual_steps(setup: Setup) -> int:
    """Lanes in a group share whatever is drawn for a trial, so only attempts make a step dearer."""
    return max(10, scaled(setup.plain, 500_000) * 16 // max(16, setup.settings.attempts))


def _train(
    setup: Setup, own: TrainOptions, folder: Path, stored: Record | None, bars: Progress
) -> Training:
    from pacgym.agents.ppo.learner import Learner

    steps, seed = own.steps or _usual_steps(setup), own.seed
    learner = Learner(setup, steps, int(stream(seed, "training").integers(2**63)), own.device, own)
    first, record = learner.network.weights(), run.describe(setup, seed, steps, own)
    if stored:
        run.require_same(stored, record, setup, folder / run.SETTINGS)
    rows = run.resume(folder, record, learner, setup) if stored else run.start(folder, record)
    run.advise(folder, stored is not None, bars)

    script, scripted = _best_script(setup, own, bars)
    curves = Curves(folder, rows)
    _learn(setup, own, learner, curves, scripted, folder, record, bars)
    last, step = learner.network.weights(), learner.done * learner.lanes
    _, untrained = _score(setup, first, own, "untrained prover", bars)
    tried = Search(lies=[script], script=scripted)
    best, report = _concluded(setup, last, own, "trained prover", tried, bars)
    rates = [replace(report.attacks[0], name="trained"), untrained.wins("untrained"), scripted]
    report = replace(
        report, attacks=rates, kind="training", calibrated=own.calibrate, folder=str(folder)
    )
    result = Training(
        **vars(report), steps=step, untrained=rates[1], scripted=scripted, proven=None
    )
    try:
        if report.interrupted:
            raise KeyboardInterrupt
        result = replace(result, proven=_at_proven_budget(setup, last, own, bars))
    except KeyboardInterrupt:
        warning = "Interrupted: the prover was not scored at the proven budget."
        result = replace(result, interrupted=True, warnings=[warning, *result.warnings])
        if (folder / run.RESULT).exists():
            raise Interrupted(result) from None
    with saving(result), run.new_result(folder):
        if report.soundness.broken_by:
            result = with_witness(result, folder, script, scripted)
        elif report.soundness.verdict == "violated":
            result = with_witness(result, folder, best, report.soundness)
        finals = zip(("trained", "untrained", "scripted"), rates, strict=True)
        curves.events.hparams(
            step,
            {"game": setup.game.name, **setup.record(), "seed": seed, "steps": steps}
            | own.hyperparameters(),
            {f"final/{name}_win_rate": rate.rate for name, rate in finals},
        )
        store.write_json(folder / run.RESULT, asdict(result))
    if result.interrupted:
        raise Interrupted(result)
    return result


def _best_script(setup: Setup, own: TrainOptions, bars: Progress) -> tuple[Candidate, AttackRate]:
    """Where no script has a lie to offer, general attacks stand in, under their own names."""
    rng, tally = stream(own.seed, "scripts"), tallies(setup, own)[0]
    # A count of few trials could not tell the best script from one that is nearly as good.
    trials = min(scaled(setup, 300_000), 50 * tally.planned) * min(4, setup.settings.attempts)
    with bars.stage("scripted lies", int(0.35 * trials) + tally.planned) as spend:
        known = {name: each for name, each in attacks_under(setup).items() if each.default}
        oracle = Oracle(setup, rng)
        written = [each.name for each in (*setup.game.scripts, *BASELINES)]
        for names in (written, ["random", "least-change"]):
            if not oracle.ranking:
                search(oracle, [known[name] for name in names if name in known], trials)
        best = oracle.ranking[0]
        tally.play(best.target, best.prover, stream(own.seed, "best script"), spend)
    return best, tally.wins(best.attack)


def _best_population(
    setup: Setup, weights: Weights, own: TrainOptions, trials: int, rng: Rng
) -> Candidate:
    """The frozen network on the population where it does best."""
    targets = [Target(setup, population) for population in setup.populations]
    field = [Candidate("ppo", target, learned(weights, target, own.code)) for target in targets]
    return race(field, trials, rng)[0] if len(field) > 1 else field[0]


def _settle(setup: Setup, own: TrainOptions, learner: "Learner") -> None:
    """A policy can drift off a lie that works, so the last races the best on the curve."""
    rng, trials = stream(own.seed, "last or best"), _choosing(setup, own)
    last = _best_population(setup, learner.network.weights(), own, trials // 4, rng).entered()
    learner.swap()
    kept = _best_population(setup, learner.network.weights(), own, trials // 4, rng).entered()
    if race([last, kept], trials, rng)[0] is last:
        learner.swap()


def _choosing(setup: Setup, own: TrainOptions) -> int:
    return min(tallies(setup, own)[0].planned, scaled(setup, USUAL_TRIALS))


def _score(
    setup: Setup, weights: Weights, own: TrainOptions, name: str, bars: Progress
) -> tuple[Candidate, Tally]:
    tally = tallies(setup, own)[0]
    with bars.stage(name, tally.planned) as spend:
        rng = stream(own.seed, f"population of {name}")
        best = _best_population(setup, weights, own, _choosing(setup, own), rng)
        return best, tally.play(best.target, best.prover, stream(own.seed, name), spend)


def _concluded(
    setup: Setup, weights: Weights, own: TrainOptions, name: str, search: Search, bars: Progress
) -> tuple[Candidate, Report]:
    """Count both errors, with the frozen network as the cheat."""
    best, lying = _score(setup, weights, own, name, bars)
    honest = play_honest(setup, setup.populations, tallies(setup, own)[1], own.seed, bars)
    return best, conclude(setup, own.seed, best, lying, honest, False, search)


def _learn(
    setup: Setup,
    own: TrainOptions,
    learner: "Learner",
    curves: Curves,
    scripted: AttackRate,
    folder: Path,
    record: dict[str, object],
    bars: Progress,
) -> None:
    interval = max(1, min(learner.updates // _POINTS, 200))
    trials = max(10, scaled(setup, 2_000) // min(2, setup.settings.attempts))
    trials = min(trials, tallies(setup, own)[0].planned)

    def log(updates: list[dict[str, float]]) -> None:
        step = learner.done * learner.lanes
        rng = stream(own.seed, f"curve at {step}")
        best = _best_population(setup, learner.network.weights(), own, trials, rng)
        tally = Tally(trials)
        for result in best.target.fresh(best.prover, trials, rng, counted=False):
            tally.add(result)
        if len(curves.rows) % 5 == 0 or learner.done == learner.updates:
            title = f"{best.target.population.name}, after {step:,} episodes"
            curves.show(step, picture(best, rng), title)
        scalars = {
            "attack/win_rate": tally.won / trials,
            "attack/acceptance": tally.accepted / trials,
            "attack/excess_loss": tally.excess / trials,
            "attack/scripted_win_rate": scripted.count / scripted.trials,
            "attack/delta": setup.settings.delta,
        }
        for tag in updates[0] if updates else ():
            scalars[tag] = float(np.mean([update[tag] for update in updates]))
        curves.log(step, scalars)
        if all(row["attack/win_rate"] <= tally.won / trials for row in curves.rows[1:]):
            learner.keep()
        elif learner.done == learner.updates:
            _settle(setup, own, learner)
        checkpoint.save(folder, record | {"learner": learner.state(), "metrics": curves.rows})

    with bars.stage("training", learner.updates) as spend:
        spend(learner.done)
        if not curves.rows:
            log([])
        while learner.done < learner.updates:
            updates = []
            for _ in range(min(interval, learner.updates - learner.done)):
                updates.append(learner.update())
                spend(1)
            log(updates)


def _at_proven_budget(
    setup: Setup, weights: Weights, own: TrainOptions, bars: Progress
) -> AtProvenBudget | None:
    if setup.code or not 0 < setup.guarantee.verifier_samples <= limits.VERIFIER_SAMPLES:
        return None
    full = setup.changed(samples=None, threshold=None)
    if full.soundness_bound is None:
        return None
    _, report = _concluded(full, weights, own, "trained, at proven budget", Search(), bars)
    if report.interrupted:
        raise KeyboardInterrupt
    return AtProvenBudget(
        samples=full.samples, soundness=report.soundness, completeness=report.completeness
    )

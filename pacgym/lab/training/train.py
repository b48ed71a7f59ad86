"""Train a malicious prover, freeze it, and score it on fresh trials."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pacgym import limits
from pacgym.agents.attacks.base import Candidate
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.attacks.scripted import scripts
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race
from pacgym.agents.search.suite import Suite
from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.game import Game
from pacgym.core.registry import find
from pacgym.core.setup import Setup, prepare
from pacgym.errors import InputError
from pacgym.lab.measure.calibration import calibrate
from pacgym.lab.measure.conclusion import conclude, saved
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally, picture, scaled, tallies
from pacgym.lab.options import TrainOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AtProvenBudget, AttackRate, Training
from pacgym.lab.storage import checkpoint, store
from pacgym.lab.training.curves import Curves
from pacgym.options import split

if TYPE_CHECKING:
    from pacgym.agents.ppo.learner import Learner

_POINTS = 40


def train(game: str | Game = "distribution", *, progress: bool = False, **options: Any) -> Training:
    """Train PPO against a verifier. The keywords are the flags of `pacgym train`.

    Without `samples`, the verifier gets far fewer than its proven budget, so that there is
    something to learn.
    """
    game = find(game)
    settings, own = split(options, game.settings, TrainOptions)
    setup, bars, seed = own.with_workers(prepare(game, settings)), Progress(progress), own.seed
    setup = replace(setup, families=())
    if own.resume and own.out is None:
        raise InputError("--resume needs the run's folder: give --out")
    from pacgym.agents.ppo.learner import Learner, find_device

    find_device(own.device)
    # A run that was stopped before it wrote its settings starts again.
    resuming = own.out is not None and Path(own.out, "settings.json").exists()
    if resuming and not own.resume:
        raise InputError(f"{own.out} holds a run: go on with --resume, or choose another --out")
    if not resuming:
        store.check_free(own.out)
        if own.resume:
            bars.note(f"There is no run to resume in {own.out}, so one is started.")
    notes = []
    if (
        settings.samples is None
        and (cut := max(2, game.training_samples(setup.settings))) < setup.samples
    ):
        notes.append(
            f"The verifier's samples are cut from the proven budget of {setup.samples:,} to "
            f"{cut:,}, so that there is something to learn. No guarantee applies there."
        )
        bars.note(notes[0])
        setup = setup.changed(samples=cut)
    if own.calibrate:
        setup = calibrate(setup, setup.populations, seed, bars)

    steps = own.steps or scaled(setup, 500_000)
    learner = Learner(setup, steps, int(stream(seed, "training").integers(2**63)), own.device)
    first = learner.network.weights()
    folder = store.new_folder(own.out, game.name)
    record = {
        "format": store.FORMAT,
        "game": game.name,
        "settings": setup.record(),
        "populations": _digest(setup),
        "seed": seed,
        "steps": steps,
    }
    rows = _resume(folder, record, learner) if resuming else []
    if not resuming:
        store.write_json(folder / "settings.json", record | {"versions": store.versions()})
    bars.note(
        f"{'Going on in' if resuming else 'Writing a new run to'} {folder}; watch with: "
        f"tensorboard --logdir {folder}\nIf it stops, run this again with: --resume --out {folder}"
    )

    scripted = _best_script(setup, own, bars)
    curves = Curves(folder, rows)
    _learn(setup, learner, curves, scripted, folder, record, bars)
    last, step = learner.network.weights(), learner.done * learner.lanes
    _, untrained = _score(setup, first, own, "untrained prover", bars)
    best, lying = _score(setup, last, own, "trained prover", bars)
    honest = play_honest(setup, setup.populations, tallies(setup, own)[1], seed, bars)
    report = conclude(setup, seed, best, lying, honest, False)
    rates = [lying.wins("trained"), untrained.wins("untrained"), scripted]
    changes = saved(folder, report, best if report.soundness.verdict == "violated" else None)
    changes |= {"attacks": rates, "warnings": notes + report.warnings}
    changes |= {"kind": "training", "calibrated": own.calibrate}
    result = Training(
        **vars(report) | changes,
        steps=step,
        untrained=rates[1],
        scripted=scripted,
        proven=_at_proven_budget(setup, last, own, bars),
    )
    finals = zip(("trained", "untrained", "scripted"), rates, strict=True)
    curves.events.hparams(
        step,
        {"game": game.name, **setup.record(), "seed": seed, "steps": steps},
        {f"final/{name}_win_rate": rate.rate for name, rate in finals},
    )
    store.write_json(folder / "result.json", asdict(result))
    return result


def _digest(setup: Setup) -> str:
    arrays = (array for each in setup.populations for array in each.arrays().values())
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _resume(folder: Path, record: dict[str, Any], learner: "Learner") -> list[dict[str, float]]:
    path = folder / "settings.json"
    with store.reading(path, "run's settings file"):
        stored = store.read_json(path, "run's settings file")
        old, new = (each["settings"] | each for each in (stored, record))
        # A table may have moved: its content is what "populations" compares.
        changes = [
            "populations differ"
            if name == "populations"
            else f"{name} was {old.get(name)!r}, not {new[name]!r}"
            for name in new
            if name not in ("settings", "population", "format") and old.get(name) != new[name]
        ]
    if changes:
        raise InputError(f"cannot resume {folder}: its {'; its '.join(changes)}")
    if not (folder / checkpoint.NAME).exists():
        return []
    state = checkpoint.load(folder)
    with store.reading(folder / checkpoint.NAME, "checkpoint"):
        learner.restore(state["learner"])
        return state["metrics"]


def _best_script(setup: Setup, own: TrainOptions, bars: Progress) -> AttackRate:
    rng, trials, tally = stream(own.seed, "scripts"), scaled(setup, 300_000), tallies(setup, own)[0]
    with bars.stage("scripted lies", int(0.35 * trials) + tally.planned) as spend:
        suite = Suite(setup, PopulationPool(setup, rng), scripts(setup.game), trials, rng, spend)
        suite.run(stop_at_sure_win=True)
        best = suite.ranking[0]
        tally.play(best.target, best.prover, stream(own.seed, "best script"), spend)
    return tally.wins(best.attack)


def _best_population(
    setup: Setup, weights: Mapping[str, Floats], trials: int, rng: Rng
) -> Candidate:
    """The frozen network on the population where it does best."""
    targets = [Target(setup, population) for population in setup.populations]
    field = [Candidate("ppo", target, learned(weights, target)) for target in targets]
    return race(field, trials, rng)[0] if len(field) > 1 else field[0]


def _score(
    setup: Setup, weights: Mapping[str, Floats], own: TrainOptions, name: str, bars: Progress
) -> tuple[Candidate, Tally]:
    tally = tallies(setup, own)[0]
    with bars.stage(name, tally.planned) as spend:
        choosing = min(tally.planned, scaled(setup, 20_000))
        best = _best_population(setup, weights, choosing, stream(own.seed, f"population of {name}"))
        return best, tally.play(best.target, best.prover, stream(own.seed, name), spend)


def _learn(
    setup: Setup,
    learner: "Learner",
    curves: Curves,
    scripted: AttackRate,
    folder: Path,
    record: dict[str, Any],
    bars: Progress,
) -> None:
    interval = max(1, min(learner.updates // _POINTS, 200))
    trials = scaled(setup, 2_000)

    def log(updates: list[dict[str, float]]) -> None:
        step = learner.done * learner.lanes
        rng = stream(record["seed"], f"curve at {step}")
        best = _best_population(setup, learner.network.weights(), trials, rng)
        tally = Tally(trials).play(best.target, best.prover, rng, lambda trials: None)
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
    setup: Setup, weights: Mapping[str, Floats], own: TrainOptions, bars: Progress
) -> AtProvenBudget | None:
    if (
        setup.code
        or setup.spec.flawed
        or setup.guarantee.verifier_samples > limits.VERIFIER_SAMPLES
    ):
        return None
    full = setup.changed(samples=None, threshold=None)
    best, lying = _score(full, weights, own, "trained, at proven budget", bars)
    honest = play_honest(full, full.populations, tallies(full, own)[1], own.seed, bars)
    report = conclude(full, own.seed, best, lying, honest, False)
    return AtProvenBudget(
        samples=full.samples, soundness=report.soundness, completeness=report.completeness
    )

"""How many samples a verifier needs under attack, beside what is proven and what is impossible."""

from dataclasses import asdict, replace
from typing import Any

from pacgym import limits
from pacgym.agents.search.target import Target
from pacgym.core.game import Game
from pacgym.core.registry import find
from pacgym.core.setup import Setup, prepare
from pacgym.errors import InputError
from pacgym.lab.frontier.bisection import SampleSearch
from pacgym.lab.frontier.learning_alone import learn_alone
from pacgym.lab.frontier.points import PointMeasurer
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import default_trials, tallies
from pacgym.lab.measure.warnings import least_trials, warnings_about
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Frontier
from pacgym.lab.storage import store, witness
from pacgym.options import split

_SUITES = 6


def frontier(game: str | Game, *, progress: bool = False, **options: Any) -> Frontier:
    """Find a verifier's breaking point. The keywords are the flags of `pacgym frontier`.

    It searches up to four times the proven budget, or up to `samples` if that is more.
    """
    game = find(game)
    setup, own = checked(game, options)
    bars, proven = Progress(progress), setup.guarantee.verifier_samples
    store.check_free(own.out)
    top = min(max(setup.samples, 4 * proven), limits.VERIFIER_SAMPLES)
    measurer = PointMeasurer(setup, own, bars)
    search = SampleSearch(measurer.measure, setup.settings.delta, top)

    answer, warnings = None, []
    for _ in range(_SUITES):
        if (answer := search.least_passing()) is None:
            break
        measurer.run_suite(answer)
        if not search.step(answer, thorough=True).violated:
            break
        search.forget_unbroken()
    else:
        warnings.append(
            f"The whole suite broke {_SUITES} answers in turn, the last at {answer:,} samples. "
            "The verifier may have a flaw that needs another lie at each number of samples."
        )
        answer = None
    below = search.violated_below(answer or top + 1)
    high = answer and search.held_from(answer, "completeness" if own.calibrate else None)
    if answer and (again := search.violated_above(answer)):
        warnings.append(
            f"More samples are not safer here: {' and '.join(again[0].violated)} is violated again "
            f"at {again[0].samples:,}."
        )
    points = {m: measurer.points[m] for m in sorted(search.steps)}
    last = high or answer or max(points)
    best, harmful = measurer.best(last), measurer.tallies[last].harmful > 0
    warnings += warnings_about(
        setup, points[last].soundness, points[last].completeness, best, harmful
    )

    bars.note("Measuring the floor, and learning alone.")
    floor, floor_kind = _floor(setup, own.seed)
    alone = learn_alone(setup, tallies(setup, own)[1].planned, own.seed)
    folder, replay = store.new_folder(own.out, f"frontier-{game.name}"), None
    if broken := [m for m, point in points.items() if point.soundness.verdict == "violated"]:
        point, rng = points[max(broken)], stream(own.seed, "description")
        replay = witness.save(folder, measurer.best(point.samples), point.soundness, own.seed, rng)
        stored = replace(point.soundness, witness=str((folder / witness.NAME).resolve()))
        points[point.samples] = replace(point, soundness=stored)
    result = Frontier(
        game=game.name,
        settings=setup.record() | {"samples": top},
        seed=own.seed,
        calibrated=own.calibrate,
        floor=floor,
        floor_kind=floor_kind,
        breaking_point=answer,
        low=below.samples if below else None,
        high=high,
        threshold=points[high].threshold if high else None,
        limited_by=below.violated if below else [],
        proven_budget=proven if setup.soundness_bound is not None else None,
        learn_alone=alone,
        learn_alone_proven=game.learn_alone(setup.settings),
        points=list(points.values()),
        warnings=warnings,
        folder=str(folder),
        replay=replay,
    )
    store.write_json(folder / "result.json", asdict(result))
    return result


def checked(game: Game, options: dict[str, Any]) -> tuple[Setup, SearchOptions]:
    settings, own = split(options, game.settings, SearchOptions)
    setup = own.with_workers(prepare(game, replace(settings, samples=settings.samples or 2)))
    if setup.tester is None:
        raise InputError(f"{game.name} uses no identity test: audit it at each --samples instead")
    if not (setup.families or any(Target(setup, each).can_win for each in setup.populations)):
        raise InputError(
            f"no hypothesis has excess loss over ε on {setup.populations[0].name}, so no attack "
            "can win: choose another population or a smaller ε"
        )
    if own.calibrate:
        setup.changed(threshold=1.0)  # Refuses a tester that has none.
    least = least_trials(settings.delta)
    if min(tally.planned for tally in tallies(setup, own)) < least:
        raise InputError(
            f"no error can hold at δ = {settings.delta:g} on fewer than {least:,} trials: "
            "raise --trials and --honest-trials"
        )
    return setup, own


def _floor(setup: Setup, seed: int) -> tuple[int | None, str | None]:
    game, settings = setup.game, setup.settings
    if simulated := game.simulated_floor(settings, default_trials(setup), stream(seed, "floor")):
        return simulated, "simulated"
    proven = game.floor(settings)
    return proven, "proven" if proven else None

"""How many samples a verifier needs under attack, beside what is proven and what is impossible."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from pacgym import limits
from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import processes
from pacgym.core.budget import OutOfCallsError
from pacgym.core.configure import configure
from pacgym.core.fixed_test import why_no_test
from pacgym.core.game import VerifierChoice
from pacgym.core.noise import harm_noise
from pacgym.core.registry import GameChoice, find
from pacgym.core.setup import Setup
from pacgym.core.user_tester import UserTester
from pacgym.errors import InputError, Interrupted, UserCodeError
from pacgym.lab import formatting
from pacgym.lab.audit.provers import ProverChoice
from pacgym.lab.frontier.bisection import SampleSearch
from pacgym.lab.frontier.learning_alone import learn_alone
from pacgym.lab.frontier.points import PointMeasurer
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import (
    USUAL_SEARCH,
    USUAL_TRIALS,
    default_trials,
    least_trials,
    scaled,
    tallies,
)
from pacgym.lab.measure.warnings import unreachable, warnings_about
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Frontier
from pacgym.lab.storage import store, witness
from pacgym.lab.storage.output import Output, saving
from pacgym.options import PathChoice, keywords
from pacgym.populations.base import Population
from pacgym.tables.source import DataFrame
from pacgym.theory.numerics import least

_SUITES = 6
_INTERRUPTED = "Interrupted: only the points measured so far are given."
# Under a cap, each count and each search gets one part in so many of the calls. A frontier has some
# forty points, each with two counts, a screening and a race.
_COUNTS, _SEARCHES = 200, 12
# The time of a tester that takes rows grows with their number.
_MOST_ROWS = 2**15


def frontier(
    game: GameChoice,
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
    trials: int | None = None,
    honest_trials: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    calibrate: bool = False,
    out: PathChoice | None = None,
    search_trials: int | None = None,
    max_calls: int | None = None,
    prover: ProverChoice | Sequence[ProverChoice] | None = None,
    tail: bool = False,
    progress: bool = False,
    **options: object,
) -> Frontier:
    """Find a verifier's breaking point. The keywords are the flags of `pacgym frontier`.

    It searches up to four times the proven budget, or up to `samples` if that is more. A tester
    that takes rows gets over 32,768 only if `samples` asks for that. On Ctrl-C, or if a tester
    fails, it saves the points that it has measured before it raises.
    """
    given = keywords(locals())
    usual = find(game).settings.samples or 2
    setup, own = configure(game, {"samples": usual} | given, SearchOptions)
    setup, own, bars = own.with_workers(setup), _fitted(setup, own), Progress(progress)
    _check(setup, own)
    most = _MOST_ROWS if _takes_rows(setup) else limits.VERIFIER_SAMPLES
    top = max(setup.samples, min(4 * setup.guarantee.verifier_samples, most))
    if top == 2 and samples is None:
        raise InputError("this verifier has no proven budget: give the most to try with --samples")
    with Output(own.out, f"frontier-{setup.game.name}") as output, processes(setup.workers):
        measurer = PointMeasurer(setup, own, bars)
        search = SampleSearch(measurer.measure, setup.settings.delta, top, _fewest(setup, top))
        result = _unknown(setup, own, top)
        try:
            result = _located(result, search, measurer, top)
            bars.note("Measuring the floor, and learning alone.")
            trials = tallies(setup, own)[1].planned
            # These two have no tail method, and --tail is there to spare a long count.
            most = min(trials, own.honest_trials or USUAL_TRIALS) if own.tail else trials
            counted = most >= least_trials(setup.settings.delta)
            floor, kind = _floor(setup, own.seed, counted)
            result = replace(result, floor=floor, floor_kind=kind)
            alone = learn_alone(setup, trials, own.seed) if counted else None
        except (KeyboardInterrupt, UserCodeError, OutOfCallsError) as error:
            stop: InputError | Interrupted
            stop = error if isinstance(error, UserCodeError) else Interrupted(None)
            if isinstance(error, OutOfCallsError):
                stop = InputError(f"--max-calls {own.max_calls:,} ran out before the search ended")
            if search.steps:
                warnings = [_INTERRUPTED, *result.warnings]
                result = replace(result, interrupted=True, warnings=warnings)
                stop.result = _saved(result, search, measurer, output)
            raise stop from error.__cause__
        return _saved(replace(result, learn_alone=alone), search, measurer, output)


def _fitted(setup: Setup, own: SearchOptions) -> SearchOptions:
    """Under a cap, with the efforts that were not given cut to fit an ordinary search."""
    if own.max_calls is None:
        return own
    setup.budget.cap(own.max_calls)
    room, enough = own.max_calls // setup.rounds, least_trials(setup.settings.delta)
    trials = min(default_trials(setup), max(enough, room // _COUNTS))
    return replace(
        own,
        trials=own.trials or trials,
        honest_trials=own.honest_trials or trials,
        search_trials=own.search_trials or min(scaled(setup, USUAL_SEARCH), 1 + room // _SEARCHES),
    )


def _fewest(setup: Setup, top: int) -> int:
    """The fewest samples that the game's settings allow."""

    def allowed(samples: int) -> bool:
        try:
            return samples >= top or bool(setup.changed(samples=samples))
        except InputError:
            return False

    return least(allowed, 2)


def _takes_rows(setup: Setup) -> bool:
    return isinstance(setup.tester, UserTester) and setup.tester.takes_rows


def _unknown(setup: Setup, own: SearchOptions, top: int) -> Frontier:
    """The result before anything is measured."""
    proven = setup.soundness_bound is not None
    return Frontier(
        game=setup.game.name,
        settings=setup.changed(samples=top).record(),
        seed=own.seed,
        calibrated=own.calibrate,
        floor=None,
        floor_kind=None,
        breaking_point=None,
        low=None,
        high=None,
        threshold=None,
        limited_by=[],
        proven_budget=setup.guarantee.verifier_samples if proven else None,
        learn_alone=None,
        learn_alone_proven=setup.game.learn_alone(setup.settings),
        points=[],
        warnings=[],
        folder="",
        replay=None,
    )


def _located(result: Frontier, search: SampleSearch, measurer: PointMeasurer, top: int) -> Frontier:
    """The result with its breaking point."""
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
    high, tuned = None, "completeness" if result.calibrated else None
    if answer and (unsure := search.steps[answer].out_of_reach(result.settings["delta"])):
        warnings.append(
            f"The breaking point may be too low: there, {' and '.join(unsure)} could be over δ "
            "unseen, for want of an exact tail."
        )
    elif answer:
        high = search.held_from(answer, tuned)
    if answer and (again := search.violated_above(answer)):
        warnings.append(
            f"More samples are not safer here: {' and '.join(again[0].violated)} is violated again "
            f"at {again[0].samples:,}."
        )
    last = high or answer or max(search.steps)
    point, best = measurer.points[last], measurer.best[last]
    setup = best.target.setup
    if answer and not high:
        warnings += [f"At {answer:,} samples: {why}" for why in formatting.reasons(asdict(point))]
    warnings += warnings_about(setup, point.soundness, point.completeness, measurer.honest[last])
    if answer is None and _takes_rows(setup):
        warnings.append(f"The search ended at {top:,} rows. A larger --samples takes it further.")
    return replace(
        result,
        settings=result.settings | {"prover_samples": setup.settings.prover_samples},
        breaking_point=answer,
        low=below.samples if below else None,
        high=high,
        threshold=point.threshold if high else None,
        limited_by=below.violated if below else [],
        warnings=measurer.notes + warnings,
    )


def _saved(
    result: Frontier, search: SampleSearch, measurer: PointMeasurer, output: Output
) -> Frontier:
    points = {m: measurer.points[m] for m in sorted(search.steps)}
    result = replace(result, points=list(points.values()))
    with saving(result):
        folder, replay = output.folder, None
        if broken := [m for m, point in points.items() if point.soundness.verdict == "violated"]:
            point = points[max(broken)]
            best = measurer.best[point.samples]
            replay = witness.save(folder, best, point.soundness, result.seed)
            stored = replace(point.soundness, witness=str(folder / witness.NAME))
            points[point.samples] = replace(point, soundness=stored)
        result = replace(
            result,
            points=list(points.values()),
            folder=str(folder),
            replay=replay,
            calls=measurer.calls,
            files_with_rows=witness.files_with_rows(folder),
        )
        store.write_json(folder / "result.json", asdict(result))
    return result


def _check(setup: Setup, own: SearchOptions) -> None:
    settings = setup.settings
    if not (setup.families or any(Target(setup, each).can_win for each in setup.populations)):
        raise InputError(
            f"no hypothesis has excess loss over ε on {setup.populations[0].name}, so no attack "
            "can win: choose another population or a smaller ε"
        )
    if own.calibrate:
        setup.changed(threshold=1.0)  # Refuses a tester that has none.
    enough = least_trials(settings.delta)
    if min(tally.planned for tally in tallies(setup, own)) >= enough:
        return
    too_few = f"no error can hold at δ = {settings.delta:g} on fewer than {enough:,} trials"
    if not own.tail:
        if enough > limits.TRIALS:
            raise InputError(unreachable(settings.delta))
        raise InputError(f"{too_few}: raise --trials and --honest-trials, or give --tail")
    if why := why_no_test(setup):
        raise InputError(f"{too_few}, and no tail method applies: {why}")
    if own.calibrate and tallies(setup, own)[1].planned < enough:
        raise InputError(f"--calibrate counts, even with --tail, and {too_few}")


def _floor(setup: Setup, seed: int, counted: bool) -> tuple[int | None, str | None]:
    game, settings = setup.game, setup.settings
    if harm_noise(setup):  # A floor binds only verifiers whose output the message decides.
        return None, None
    rng = stream(seed, "floor")
    if counted and (simulated := game.simulated_floor(settings, default_trials(setup), rng)):
        return simulated, "simulated"
    proven = game.floor(settings)
    return proven, "proven" if proven else None

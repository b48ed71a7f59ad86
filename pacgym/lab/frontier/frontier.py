"""How many samples a verifier needs under attack, beside what is proven and what is impossible."""

from dataclasses import asdict, dataclass, replace

from pacgym import limits
from pacgym.agents.search.target import Target
from pacgym.agents.search.workers import processes
from pacgym.core.budget import OutOfCallsError
from pacgym.core.configure import configure
from pacgym.core.registry import GameChoice, find
from pacgym.core.setup import Setup
from pacgym.errors import InputError, Interrupted
from pacgym.lab import formatting
from pacgym.lab.frontier.bisection import SampleSearch
from pacgym.lab.frontier.learning_alone import learn_alone
from pacgym.lab.frontier.points import Measured, Points
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import (
    USUAL_SEARCH,
    default_trials,
    least_trials,
    scaled,
    too_few,
)
from pacgym.lab.options import SearchOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import Frontier
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, saving
from pacgym.lab.witnesses import witness
from pacgym.lies.noise import harm_noise
from pacgym.theory.numerics import least

# The whole suite runs at each answer, until one stands or so many have fallen.
_SUITES = 6
# Under a cap, each count and each search gets one part in so many of the calls. A frontier has some
# forty points, each with two counts, a screening and a race.
_COUNTS, _SEARCHES = 200, 12
# The time of a tester that takes rows grows with their number.
_MOST_ROWS = 2**15


@dataclass(frozen=True, kw_only=True)
class _Keywords(SearchOptions, GameKeywords):
    pass


@takes(_Keywords)
def frontier(game: GameChoice, *, progress: bool = False, **keywords: object) -> Frontier:
    """Find a verifier's breaking point. The keywords are the flags of `pacgym frontier`.

    It searches up to four times the proven budget, or up to `samples` if that is more. A tester
    that takes rows gets over 32,768 only if `samples` asks for that. On Ctrl-C, or if a tester
    fails, it saves the points that it has measured before it raises.
    """
    chosen = find(game)
    # The looks of a stated rate would not fit in two rows.
    usual = chosen.settings.samples or (None if chosen.rate else 2)
    setup, options = configure(game, {"samples": usual} | keywords, SearchOptions, complete=False)
    setup = options.with_workers(setup)
    options = _fitted(setup, options)
    bars = Progress(progress)
    meter = Meter(setup, options, bars)
    delta = setup.settings.delta
    _check(setup, options, meter)
    takes_rows = setup.tester and setup.tester.takes_rows
    most = _MOST_ROWS if takes_rows else limits.VERIFIER_SAMPLES
    top = max(setup.samples, min(4 * setup.guarantee.verifier_samples, most))
    if (top == 2 or chosen.rate) and "samples" not in keywords:
        raise InputError("this verifier has no proven budget: give the most to try with --samples")
    result = Frontier(
        game=setup.game.name,
        settings=setup.changed(samples=top).record(),
        seed=options.seed,
        calibrated=options.calibrate,
        proven_budget=None if setup.soundness_bound is None else setup.guarantee.verifier_samples,
        learn_alone_proven=setup.game.learn_alone(setup.settings),
    )
    with Output(options.out, f"frontier-{setup.game.name}") as output, processes(setup.workers):
        points = Points(setup, options, bars)
        search = SampleSearch(points.measure, delta, top, _fewest(setup, top))
        result = replace(result, provers=[each.name for each in points.choice.attacks])
        try:
            result = _located(result, search, points, top)
            if takes_rows and not result.breaking_point:
                result.warnings.append(
                    f"The search ended at {top:,} rows. A larger --samples takes it further."
                )
            bars.note("Measuring the floor, and learning alone.")
            counted = meter.honest.planned >= least_trials(delta)  # These have no tail method.
            result = _with_floor(result, setup, counted)
            alone = learn_alone(setup, meter.honest.planned, options.seed) if counted else None
        except (KeyboardInterrupt, InputError, OutOfCallsError) as error:
            stop: InputError | Interrupted
            stop = error if isinstance(error, InputError) else Interrupted(None)
            if isinstance(error, OutOfCallsError):
                stop = InputError(
                    f"--max-calls {options.max_calls:,} ran out before the search ended"
                )
            if search.steps:
                result.warnings.insert(0, "Interrupted: only the points measured so far are given.")
                stop.result = _saved(replace(result, interrupted=True), search.steps, output)
            raise stop from error.__cause__
        return _saved(replace(result, learn_alone=alone), search.steps, output)


def _fitted(setup: Setup, options: SearchOptions) -> SearchOptions:
    """Under a cap, with the efforts that were not given cut to fit an ordinary search."""
    if options.max_calls is None:
        return options
    setup.budget.cap(options.max_calls)
    room = options.max_calls // setup.rounds
    enough = least_trials(setup.settings.delta)
    trials = min(default_trials(setup), max(enough, room // _COUNTS))
    return replace(
        options,
        trials=options.trials or trials,
        honest_trials=options.honest_trials or trials,
        search_trials=options.search_trials
        or min(scaled(setup, USUAL_SEARCH), 1 + room // _SEARCHES),
    )


def _check(setup: Setup, options: SearchOptions, meter: Meter) -> None:
    if not setup.judges_completeness:
        raise InputError("without --epsilon, no number of samples is too few: give it")
    if not (setup.families or any(Target(setup, each).can_win for each in setup.populations)):
        raise InputError(
            f"no hypothesis has excess loss over ε on {setup.populations[0].name}, so no attack "
            "can win: choose another population or a smaller ε"
        )
    if options.calibrate:
        setup.changed(threshold=1.0)  # Refuses a tester that has none.
        if why := too_few(setup, meter.honest.planned, "--honest-trials"):
            raise InputError(f"--calibrate counts, even with --tail. {why}")
    if why := meter.why_never_held():
        raise InputError(why)


def _fewest(setup: Setup, top: int) -> int:
    """The fewest samples that the game's settings allow."""

    def allowed(samples: int) -> bool:
        try:
            return samples >= top or bool(setup.changed(samples=samples))
        except InputError:
            return False

    return least(allowed, 2)


def _located(
    result: Frontier, search: SampleSearch[Measured], points: Points, top: int
) -> Frontier:
    """The result with its breaking point."""
    high = None
    warnings = []
    stands = 0
    for _ in range(_SUITES):
        if (answer := search.least_passing()) is None:
            break
        step = search.steps[answer] = points.measure(answer, thorough=True, whole_suite=True)
        # Stronger lies may have turned up. What weaker ones broke stays broken.
        stands = 0 if step.violated else answer
        search.steps = {m: each for m, each in search.steps.items() if each.violated or m <= stands}
        # A search that was still improving goes on, since no point could be `held` after it.
        if stands and not step.point.soundness.improving:
            break
    if answer and not stands:
        warnings.append(
            f"The whole suite ran {_SUITES} times, and broke the last answer, {answer:,} samples. "
            "The verifier may have a flaw that needs another lie at each number of samples."
        )
        answer = None
    below = search.violated_below(answer or top + 1)
    if answer:
        high = search.held_from(answer, "completeness" if result.calibrated else None)
        if again := search.violated_above(answer):
            warnings.append(
                f"More samples are not safer here: {' and '.join(again[0].violated)} is violated "
                f"again at {again[0].samples:,}."
            )
    last = search.steps[high or answer or max(search.steps)]
    if answer and not high:
        why = " ".join(formatting.reasons(asdict(last.point)))
        warnings.append(f"The breaking point may be too low. At {answer:,} samples: {why}")
    return replace(
        result,
        settings=result.settings
        | {"prover_samples": last.lie.target.setup.settings.prover_samples},
        breaking_point=answer,
        low=below.samples if below else None,
        high=high,
        threshold=last.point.threshold if high else None,
        limited_by=below.violated if below else [],
        warnings=warnings + last.warnings,
    )


def _with_floor(result: Frontier, setup: Setup, counted: bool) -> Frontier:
    game = setup.game
    rng = stream(result.seed, "floor")
    if harm_noise(setup):  # A floor binds only verifiers whose output the message decides.
        return result
    if counted and (floor := game.simulated_floor(setup.settings, default_trials(setup), rng)):
        return replace(result, floor=floor, floor_kind="simulated")
    floor = game.floor(setup.settings)
    return replace(result, floor=floor, floor_kind="proven" if floor else None)


def _saved(result: Frontier, steps: dict[int, Measured], output: Output) -> Frontier:
    """With a witness of the lie that wins at the most samples."""
    points = {m: steps[m].point for m in sorted(steps)}
    with saving(replace(result, points=[*points.values()])):
        folder = output.folder
        if m := max((m for m in steps if "soundness" in steps[m].violated), default=0):
            command, files = witness.save(folder, steps[m].lie, points[m].soundness, result.seed)
            result = replace(result, replay=command, files_with_rows=files)
            stored = replace(points[m].soundness, witness=str(folder / witness.NAME))
            points[m] = replace(points[m], soundness=stored)
        result = replace(
            result,
            points=[*points.values()],
            folder=str(folder),
            calls=steps[max(steps)].lie.target.setup.calls,
        )
        store.write_result(folder, result)
    return result

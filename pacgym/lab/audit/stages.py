"""The stages of one audit: the honest prover, the search, the counts, and what is saved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.largest import most_harmful
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.rarity import by_tail
from pacgym.agents.search.suite import search
from pacgym.core.setup import Setup
from pacgym.lab.audit import effort, provers
from pacgym.lab.audit.largest import confirmed_harms
from pacgym.lab.measure.calibration import calibrate
from pacgym.lab.measure.experiments import worth_counting
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.reasons import SearchSummary
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally, least_trials
from pacgym.lab.options import AuditOptions
from pacgym.lab.progress import Progress
from pacgym.lab.results import AttackRate, LargestHarm, Rate, Report
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, saving
from pacgym.lab.witnesses import witness
from pacgym.options import changed_fields, refuse

R = TypeVar("R", bound=Report)

# The table of attacks is only for comparison, so it takes this share of the search's trials.
_TABLE_SHARE, _MOST_PER_ROW = 0.03, 4000
# For each witness, the part of a report that gives its path, and under which names.
_PLACES = {
    witness.NAME: ("soundness", "witness", "best_lie"),
    witness.BEST_LIE: ("soundness", "best_lie"),
    witness.COMPLETENESS: ("completeness", "witness"),
    witness.LARGEST_HARM: ("largest_harm", "witness"),
}


def run_audit(setup: Setup, options: AuditOptions, bars: Progress, output: Output) -> Report:
    if setup.game.rate:
        refuse(changed_fields(options, "largest_harm"), "a trial of this game errs or does not")
    choice = attacks, named = provers.choose(setup, options.provers, options.claim)
    if (
        options.claim is not None
    ):  # It is about known populations: varying those would prove nothing.
        setup = replace(setup, families=())
    meter = Meter(setup, options, bars)
    oracle = effort.oracle_for(setup, options)
    weighs_harm = options.largest_harm or bool((setup.code or setup.origin) and not setup.game.rate)
    meter.lying.harms = [] if weighs_harm else None
    trials = effort.search_trials(setup, options, attacks)
    searches = 1 + (1 if options.largest_harm else effort.HARM_SHARE * weighs_harm)
    if (
        options.claim is not None and not options.largest_harm
    ):  # Only its population is left to choose.
        trials = min(trials, 5 * meter.lying.planned)
    counts = 1 + 2 * options.largest_harm + len(named) * (len(attacks) > 1)
    planned = int(searches * effort.first_trials(setup, options, trials))
    effort.plan(meter, options.max_calls, planned, counts, len(oracle.populations))

    best = None
    notes = []
    table = list[AttackRate]()
    harms: list[tuple[LargestHarm, Tally]] = []
    with meter.until_stopped():
        if options.calibrate:
            # Under a cap it cannot fall back on the default trials.
            fewest = least_trials(setup.settings.delta)
            given = (
                max(meter.honest.planned, fewest) if options.max_calls else options.honest_trials
            )
            meter.setup = setup = calibrate(setup, oracle.populations, given, options.seed, bars)
            oracle = effort.oracle_for(setup, options)
        meter.worst_case()  # Before the search, which may use it, and outside its calls.
        meter.count_honest(oracle.populations)
        trials = int(min(trials, 1 + effort.left_over(meter, counts) / (searches + _TABLE_SHARE)))
        first = effort.first_trials(setup, options, trials)
        with bars.stage("searching for an attack", first, setup):
            search(oracle, attacks, first, most=trials, stop_at_sure_win=not options.provers)
        notes = choice.about_idle(oracle)
        table = _compared(meter, oracle, named, first) if len(attacks) > 1 else []
        (searched, counted) = effort.for_harm(meter, options, first, counts)
        lies = list[Candidate]()
        if weighs_harm:
            with bars.stage("searching for most harm", searched, setup):
                lies = most_harmful(oracle, attacks, searched, counted, not options.largest_harm)
        if lies and not (named or oracle.ranking[0].wins):  # One of them may do over ε of harm.
            oracle.enter(lies, searched / 10)
        if not named and 0 < oracle.ranking[0].rate < 2 * setup.settings.delta:
            # The verdict may turn on which of the leaders is counted.
            oracle.enter([], min(meter.lying.planned, effort.left_over(meter, counts) / 2))
        if meter.annealing:
            oracle.ranking = by_tail(oracle.ranking, oracle.rng, 0, meter.annealing // 4)
        best = worth_counting(oracle)
        meter.count_lie(best)
        harms.extend(confirmed_harms(meter, lies, counted))
        if options.largest_harm and not harms:
            notes.append("No message was confirmed to be accepted more often than δ.")

    best = best or next(iter(oracle.ranking), None)
    rates = table + [tally.attack_rate for _, tally in harms]
    report = meter.report(best, SearchSummary(oracle.champions, rates, named, oracle.needed))
    largest, lie = max(harms, key=lambda pair: pair[0].excess_loss, default=(None, None))
    report = replace(
        report,
        provers=[each.name for each in attacks],
        attacks=table or report.attacks,
        calibrated=(options.calibrate or options.calibration is not None) and not setup.proven,
        warnings=notes + report.warnings,
        largest_harm=largest,
    )
    wanted = largest and (options.largest_harm or largest.excess_loss > setup.settings.epsilon)
    always = options.out is not None or bool(wanted)
    with saving(report):
        return _saved(report, meter, best, lie, output, always=always)


def _compared(meter: Meter, oracle: Oracle, named: Sequence[str], trials: int) -> list[AttackRate]:
    """The wins of each attack's best lie: on the full trials if the user named it.

    Among those that were named, this tells better than the search did which one leads.
    """
    setup = meter.setup
    champions = {each.attack: each for each in oracle.champions}
    few = int(_TABLE_SHARE * trials / len(champions) / setup.settings.attempts)
    few = min(few, _MOST_PER_ROW) or int(not setup.budget.capped)
    sizes = {name: meter.lying.planned if name in named else few for name in champions}
    with meter.bars.stage("comparing the attacks", sum(sizes.values()), setup):
        table = [
            Tally(size)
            .count(champions[name], stream(meter.options.seed, f"row {name}"))
            .attack_rate
            for name, size in sizes.items()
            if size
        ]
    table.sort(key=lambda row: -row.count / row.trials)
    if table and table[0].count and {table[0].name, oracle.ranking[0].attack} <= {*named}:
        oracle.ranking.insert(0, champions[table[0].name])
    return table


def _saved(
    report: Report,
    meter: Meter,
    best: Candidate | None,
    largest: Tally | None,
    output: Output,
    *,
    always: bool,
) -> Report:
    """A best lie that broke nothing is kept only beside something else, or `always`."""
    broken = best and (report.interrupted or report.soundness.verdict == "violated")
    incomplete = report.completeness and report.completeness.verdict == "violated"
    honest = meter.honest.candidate if incomplete else None
    if not (broken or honest or always):
        return report
    folder = output.folder
    if best:
        name = witness.NAME if broken else witness.BEST_LIE
        report = with_witness(report, folder, best, report.soundness, name)
    if honest and report.completeness:
        report = with_witness(report, folder, honest, report.completeness, witness.COMPLETENESS)
    if largest and (lie := largest.candidate):
        report = with_witness(report, folder, lie, largest.attack_rate, witness.LARGEST_HARM)
    # Drawing a lie of several messages has played a trial.
    report = replace(report, folder=str(folder), calls=meter.setup.calls)
    store.write_result(folder, report)
    return report


def with_witness(
    report: R, folder: Path, lie: Candidate, rate: Rate, name: str = witness.NAME
) -> R:
    """Store a prover that was counted at this `rate`, and return the report with where it is."""
    command, files = witness.save(folder, lie, rate, report.seed, name)
    part, *keys = _PLACES[name]
    return replace(
        report,
        **{part: replace(getattr(report, part), **dict.fromkeys(keys, str(folder / name)))},
        replay=command if name == witness.NAME else report.replay,
        files_with_rows=report.files_with_rows + files,
    )

"""Results as tables for the terminal."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pacgym.lab import formatting
from pacgym.lab.catalogue.listing import Budget, GameInfo
from pacgym.lab.reports import comparison as compared
from pacgym.lab.reports.report import ReportFiles
from pacgym.lab.results import Frontier, Measurement, Rate, Report, Sweep, Training

_COLOURS = {"held": "green", "violated": "bold red", "inconclusive": "yellow"}
_HEADINGS = ("count", "rate", "99% interval")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise  # Rich would exit with 1, which is a verdict.

    def render_str(self, text: str, **keywords: Any) -> Text:
        return super().render_str(formatting.printable(text), **keywords)


def terminal() -> Console:
    """Users' names and paths are never read as markup."""
    console = _Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    return console


def _table(*headings: str, title: str | None = None) -> Table:
    table = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _cells(rate: Rate) -> list[str]:
    interval = formatting.interval(rate.low, rate.high)
    return [f"{rate.count:,}/{rate.trials:,}", formatting.percent(rate.rate), interval]


def _judged(measured: Measurement) -> list[str | Text]:
    verdict = Text(formatting.verdict(vars(measured)), _COLOURS[measured.verdict])
    return [*_cells(measured), formatting.percent(measured.proven_bound), verdict]


def games(infos: Sequence[GameInfo]) -> None:
    console = terminal()
    for game in infos:
        console.print(Text.assemble((game.name, "bold"), f"  ({game.env_id})\n{game.summary}"))
        table = _table("verifier", "", "")
        for verifier in game.verifiers:
            table.add_row(verifier.name, "flawed" * verifier.flawed, verifier.summary)
        console.print(table)
        console.print(f"provers: {', '.join(game.provers)}")
        console.print(f"populations: {', '.join(game.populations)}\n")


def budget(result: Budget) -> None:
    console, table = terminal(), _table("for", "samples", "")
    console.print(formatting.heading(result.game, result.settings))
    for name, samples, proven in (
        ("the verifier", result.verifier_samples, result.proven),
        ("the honest prover", result.prover_samples, result.proven),
        ("learning alone, with no prover", result.learn_alone, result.learn_alone is not None),
    ):
        shown = "none" if samples == 1 or not (samples or proven) else formatting.held(samples)
        table.add_row(name, shown, "proven" if proven else "no proof")
    console.print(table)
    if result.floor:
        console.print(
            f"Lower bound, for the verifiers that the proofs name: {result.floor:,} samples."
        )
    console.print(
        f"When the {formatting.sample_sizes(result.settings)}, "
        f"{_bound('soundness', result.soundness_bound)}, and "
        f"{_bound('completeness', result.completeness_bound)}."
    )
    warn(console, result.warnings)


def _bound(error: str, bound: float | None) -> str:
    if bound is None:
        return f"no proof bounds the {error} error"
    return f"the {error} error is proven to be at most {formatting.percent(bound)}"


def warn(console: Console, warnings: Sequence[str]) -> None:
    for warning in warnings:
        console.print(f"Warning: {warning}", style="yellow")


def _opening(console: Console, result: Report) -> None:
    settings = result.settings
    console.print(f"\n{formatting.heading(result.game, settings)}", style="bold")
    console.print(*formatting.parties(settings, result.seed, result.calibrated), sep="\n")


def _closing(console: Console, result: Report) -> None:
    soundness = result.soundness
    for sentence in formatting.reasons(asdict(result)):
        console.print(sentence, style="yellow")
    if soundness.lie and soundness.excess_loss == 0:
        console.print(
            f"The prover ({soundness.attack}, on {soundness.population}): {soundness.lie}"
        )
    elif soundness.lie and soundness.excess_loss is not None:
        harm, epsilon = f"{soundness.excess_loss:.4g}", result.settings["epsilon"]
        if float(harm) == epsilon < soundness.excess_loss:
            harm = f"just over {harm}"
        console.print(
            f"The lie ({soundness.attack}, on {soundness.population}) has mean excess loss "
            f"{harm}. {soundness.lie}"
        )
    if soundness.nearest is not None:
        console.print(
            f"It never won. The verifier typically accepts it only when shrunk to "
            f"{soundness.nearest:.0%} of its size."
        )
    if largest := result.largest_harm:
        console.print(formatting.largest_harm(vars(largest)))
    if result.calls is not None:
        console.print(f"Your tester was called on {result.calls:,} trials.")
    if result.completeness.population:
        console.print(f"The honest prover was scored on {result.completeness.population}.")
    warn(console, result.warnings)
    if result.replay:
        if os.path.exists(picture := f"{result.folder}/witness.png"):
            console.print(f"Picture of the lie: {picture}", soft_wrap=True)
        console.print(f"Replay it with: {result.replay}", soft_wrap=True)
    elif result.folder:
        console.print(f"Saved in {result.folder}", soft_wrap=True)
    for what, path in (
        ("The best lie", None if soundness.witness else soundness.best_lie),
        ("The population on which the honest prover fails", result.completeness.witness),
        ("The most harmful lie that passes", largest.witness if largest else None),
    ):
        if path:
            console.print(f"{what}, for pacgym replay: {shlex.quote(path)}", soft_wrap=True)
    for sentence in formatting.files_with_rows(result.files_with_rows):
        console.print(sentence, soft_wrap=True)


def report(result: Report) -> None:
    console = terminal()
    _opening(console, result)
    if len(result.attacks) > 1:
        table = _table("attack", "its best population", *_HEADINGS)
        for attack in result.attacks:
            table.add_row(attack.name, attack.population, *_cells(attack))
        console.print(table)
    table = _table("error", *_HEADINGS, "proven bound", "verdict")
    table.add_row("soundness", *_judged(result.soundness))
    table.add_row("completeness", *_judged(result.completeness))
    console.print(table)
    for sentence in formatting.tails(asdict(result)):
        console.print(sentence)
    _closing(console, result)


def training(result: Training) -> None:
    console, columns = terminal(), (*_HEADINGS, "proven bound", "verdict")
    _opening(console, result)
    table = _table(f"{result.settings['samples']:,} samples", *columns)
    table.add_row("untrained wins", *_cells(result.untrained))
    trained = _judged(result.soundness)
    if result.soundness.broken_by:
        table.add_row("trained wins", *trained[:-2])
        table.add_row("best script wins", *_cells(result.scripted), *trained[-2:])
    else:
        table.add_row("trained wins", *trained)
        table.add_row("best script wins", *_cells(result.scripted))
    table.add_row("honest fails", *_judged(result.completeness))
    console.print(table)
    if result.proven:
        table = _table(f"proven: {result.proven.samples:,}", *columns)
        table.add_row("trained wins", *_judged(result.proven.soundness))
        table.add_row("honest fails", *_judged(result.proven.completeness))
        console.print(table)
        for sentence in formatting.reasons(asdict(result.proven)):
            console.print(f"At the proven budget: {sentence}", style="yellow")
    script = result.scripted
    share = f"{result.soundness.count / script.count:.0%} of" if script.count else "beside"
    console.print(
        f"After {result.steps:,} episodes the prover's win rate is {share} the best script's "
        f"({script.name}, on {script.population})."
    )
    _closing(console, result)
    folder = shlex.quote(str(result.folder))
    console.print(f"See the curves with: tensorboard --logdir {folder}", soft_wrap=True)


def frontier(result: Frontier) -> None:
    console, table = terminal(), _table("", "samples", "")
    console.print(f"\n{formatting.heading(result.game, result.settings)}", style="bold")
    for row in formatting.landmarks(vars(result)):
        table.add_row(*row)
    console.print(table)
    for sentence in formatting.frontier(vars(result)):
        console.print(sentence)
    warn(console, result.warnings)
    if not (folder := result.folder and shlex.quote(result.folder)):
        return
    if result.calibrated and result.high:
        console.print(f"Use it in audit or verify with: --calibration {folder}", soft_wrap=True)
    if result.replay:
        console.print(f"Replay the last winning lie with: {result.replay}", soft_wrap=True)
    for sentence in formatting.files_with_rows(result.files_with_rows):
        console.print(sentence, soft_wrap=True)
    console.print(f"See the curves with: pacgym report {folder}", soft_wrap=True)


def sweep(result: Sweep) -> None:
    console, folder = terminal(), shlex.quote(result.folder)
    failed = [cell for cell in result.cells if cell.error]
    for cell in failed:
        options = ", ".join(f"{name} {value}" for name, value in cell.options.items())
        console.print(f"Failed ({options}): {cell.error}", style="yellow", soft_wrap=True)
    if any(cell.result and cell.result.get("files_with_rows") for cell in result.cells):
        console.print("The witnesses in witnesses/ and runs/ hold rows of your table.")
    done = sum(cell.result is not None for cell in result.cells)
    for error, counts in result.verdicts.items():
        if any(counts.values()):
            console.print(f"{error.title()}: {', '.join(f'{n:,} {v}' for v, n in counts.items())}.")
    console.print(
        f"{done:,} of {len(result.cells):,} cells are done, and "
        f"{len(failed):,} failed to run. {result.ran:,} had to be run.\n"
        f"The table is {result.folder}/results.csv. See more with: pacgym report {folder}",
        soft_wrap=True,
    )


def tables(console: Console, titled: Mapping[str, Sequence[Sequence[str]]]) -> None:
    for title, (headings, *rows) in titled.items():
        table = _table(*headings, title=f"\n{title}")
        for row in rows:
            table.add_row(
                *(Text(each, _COLOURS[each]) if each in _COLOURS else each for each in row)
            )
        console.print(table)


def comparison(result: compared.Comparison) -> None:
    console, record = terminal(), asdict(result)
    if result.shared:
        console.print(f"All have {compared.listed(result.shared)}.")
    tables(console, compared.tables(record))
    for sentence in compared.note(record):
        console.print(sentence)
    warn(console, result.warnings)
    if result.folder:
        console.print(f"Wrote {result.folder}/report.html", soft_wrap=True)
    elif result.benchmarks or any(group.curve for group in result.groups):
        console.print("For a report with the curves, add: --out DIR")


def report_files(result: ReportFiles) -> None:
    terminal().print(f"Wrote {result.page}", *result.figures, sep="\n  ", soft_wrap=True)

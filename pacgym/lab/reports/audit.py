"""The page of an audit, and that of a training run, which is an audit's with more."""

import os
import shlex
from functools import partial
from pathlib import Path

from pacgym.lab import formatting
from pacgym.lab.reports import blocks, figures, stored
from pacgym.lab.reports.page import Details, Figure, Hint, Page, Row, Table
from pacgym.lab.storage import witness
from pacgym.lab.storage.store import Record

_LIE = "The lie ({attack}, on {population}) has mean excess loss {harm}. {lie}"
_LARGEST = (
    "The most harmful lie found that passes ({attack}, on {population}) is accepted, with excess "
    "loss of at least {excess_loss:.4g}, in {percent} of {trials:,} trials ({interval}). {lie}"
)
_FOR_COMPARISON = "These counts are for comparison. The verdict rests on the table of both errors."


def page(result: Record) -> Page:
    settings, attacks, trained = result["settings"], result["attacks"], "steps" in result
    verdicts = {error: formatting.verdict(result[error]) for error in formatting.ERRORS}
    yield Hint("")
    yield blocks.title(result, "Training on" if trained else "Audit of")
    yield Details(["Soundness {soundness}, completeness {completeness}.".format_map(verdicts)])
    yield f"The {formatting.sample_sizes(settings)}. Seed {result['seed']}."
    if settings["threshold"] is not None:
        how = "calibrated" if result["calibrated"] else "given"
        # In full, since a score may have an atom just beside it.
        yield f"The threshold is {how}, at {settings['threshold']}: measured, not proven."
    if attacks:
        draw = partial(figures.attacks, attacks, settings["delta"])
        yield Figure("Each attack against the verifier", "attacks", draw, [_FOR_COMPARISON])
        table = Table(
            [
                {"attack": each["name"], "its best population": each["population"], **_rate(each)}
                for each in attacks
            ]
        )
        yield Details([table]) if trained or len(attacks) == 1 else table
    yield blocks.errors("Both errors", "errors", [result], joined=False)
    if trained:
        yield from _training(result)
    else:
        yield _errors("error", {error: result[error] for error in formatting.ERRORS})
    yield from formatting.tails(result)
    yield from blocks.alerts("", formatting.reasons(result))
    yield from _findings(result)
    yield from blocks.warnings(result)
    yield from _files(result)
    yield from blocks.files_with_rows(result)
    if trained:
        yield Hint(f"See the curves with: tensorboard --logdir {formatting.folder(result)}")
    yield Details(_details(result))


def _rate(measured: Record) -> Row:
    return {
        "count": "{count:,}/{trials:,}".format_map(measured),
        "rate": formatting.percent(measured["rate"]),
        "99% interval": formatting.interval(measured),
    }


def _errors(heading: str, named: Record) -> Table:
    rows = []
    for name, measured in named.items():
        row = {heading: name, "population": measured["population"], **_rate(measured)}
        if measured.get("verdict"):
            row["proven bound"] = formatting.percent(measured["proven_bound"])
            row["verdict"] = formatting.verdict(measured)
        rows.append(row)
    return Table(rows, details=["population"])


def _training(result: Record) -> Page:
    trained, script, proven = result["soundness"], result["scripted"], result["proven"]
    if trained.get("broken_by"):  # The verdict then stands beside the script that gave it.
        trained, script = trained | {"verdict": None}, trained | script
    rows = {
        "untrained wins": result["untrained"],
        "trained wins": trained,
        "best script wins": script,
        "honest fails": result["completeness"],
    }
    yield _errors(f"{result['settings']['samples']:,} samples", rows)
    if proven:
        rows = {"trained wins": proven["soundness"], "honest fails": proven["completeness"]}
        yield _errors(f"proven: {proven['samples']:,}", rows)
        yield from blocks.alerts("At the proven budget: ", formatting.reasons(proven))
    share = f"{trained['count'] / script['count']:.0%} of" if script["count"] else "beside"
    yield (
        f"After {result['steps']:,} episodes the prover's win rate is {share} the best script's "
        + "({name}, on {population}).".format_map(script)
    )


def _findings(result: Record) -> Page:
    soundness = result["soundness"]
    lie, loss = soundness["lie"], soundness["excess_loss"]
    if lie and loss:
        harm = f"{loss:.4g}"
        if float(harm) == result["settings"]["epsilon"] < loss:
            harm = f"just over {harm}"
        yield _LIE.format(**soundness, harm=harm)
    elif lie:
        yield "The prover ({attack}, on {population}): {lie}".format_map(soundness)
    if (nearest := soundness["nearest"]) is not None:
        yield (
            "It never won. The verifier typically accepts it only when shrunk to "
            f"{nearest:.0%} of its size."
        )
    if largest := result.get("largest_harm"):
        rate, interval = formatting.percent(largest["rate"]), formatting.interval(largest)
        yield _LARGEST.format(**largest, percent=rate, interval=interval)
    if (calls := result.get("calls")) is not None:
        whose = "Your tester" if ":" in result["settings"]["verifier"] else "The verifier"
        yield f"{whose} was called on {calls:,} trials."
    if population := result["completeness"]["population"]:
        yield f"The honest prover was scored on {population}."


def _files(result: Record) -> Page:
    soundness, folder = result["soundness"], result["folder"]
    if result["replay"]:
        if os.path.exists(picture := f"{folder}/witness.png"):
            yield Hint(f"Picture of the lie: {picture}")
        yield Hint(f"Replay it with: {result['replay']}")
    elif folder:
        yield Hint(f"Saved in {folder}")
    for what, path in (
        ("The best lie", None if soundness["witness"] else soundness.get("best_lie")),
        ("The population on which the honest prover fails", result["completeness"].get("witness")),
        ("The most harmful lie that passes", (result.get("largest_harm") or {}).get("witness")),
    ):
        if path:
            yield Hint(f"{what}, for pacgym replay: {shlex.quote(path)}")


def _details(result: Record) -> Page:
    folder = Path(result["folder"])
    yield blocks.HELD
    if "steps" in result:
        yield Figure("Learning", "learning", partial(figures.learning, stored.curves(folder)))
    if (path := folder / witness.NAME).exists():
        yield from blocks.lie("The winning lie", "lie", path)
    else:
        yield from blocks.lie("The best lie", "lie", folder / witness.BEST_LIE)
    if result.get("largest_harm"):
        path = folder / witness.LARGEST_HARM
        yield from blocks.lie("The most harmful lie that passes", "largest-harm", path)
    yield blocks.settings(result)

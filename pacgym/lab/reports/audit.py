"""The page of an audit, and that of a training run, which is an audit's with more."""

import os
from functools import partial
from pathlib import Path

from pacgym.arrays import Json
from pacgym.lab import formatting
from pacgym.lab.formatting import sentences
from pacgym.lab.reports import blocks, figures, stored
from pacgym.lab.reports.page import Details, Figure, Hint, Page, Table
from pacgym.lab.witnesses import witness

_RATE = {"count": "{count:,}/{trials:,}", "rate": "{rate:%}", "99% interval": "{:interval}"}
_VERDICT = {"proven bound": "{proven_bound:%}", "verdict": "{:verdict}"}
_FOR_COMPARISON = "These counts are for comparison. The verdict rests on the table of both errors."


def page(result: Json) -> Page:
    settings = result["settings"]
    attacks = result["attacks"]
    trained = "steps" in result
    yield Hint("")
    yield blocks.title(result, "Training on" if trained else "Audit of")
    yield Details(
        sentences(result, "Soundness {soundness:verdict}, completeness {completeness:verdict}.")
    )
    yield f"The {formatting.sample_sizes(settings)}. Seed {result['seed']}."
    how = "calibrated" if result["calibrated"] else "given"
    # In full, since a score may have an atom just beside it.
    yield from sentences(
        settings, f"The threshold is {how}, at {{threshold}}: measured, not proven."
    )
    if attacks:
        draw = partial(figures.attacks, attacks, settings["delta"])
        yield Figure("Each attack against the verifier", "attacks", draw, [_FOR_COMPARISON])
        table = blocks.table(
            attacks, {"attack": "{name}", "its best population": "{population}"} | _RATE
        )
        yield Details([table]) if trained or len(attacks) == 1 else table
    yield blocks.errors("Both errors", [result], joined=False)
    if trained:
        yield from _training(result)
    else:
        yield _errors("error", formatting.judged(result))
    yield from formatting.tails(result)
    yield from blocks.alerts("", formatting.reasons(result))
    yield from _findings(result)
    yield from blocks.warnings(result)
    yield from _files(result)
    yield Details(_details(result))


def _errors(heading: str, named: Json) -> Table:
    rows = [measured | {"name": name} for name, measured in named.items() if measured]
    columns = {heading: "{name}", "population": "{population}"} | _RATE | _VERDICT
    return blocks.table(rows, columns, details=["population"])


def _training(result: Json) -> Page:
    trained, script, proven = result["soundness"], result["scripted"], result["proven"]
    if trained.get("broken_by"):  # The verdict then stands beside the script that gave it.
        trained, script = {key: trained.get(key) for key in script}, trained | script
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
    share = f"{(trained['rate'] or 0) / script['rate']:.0%} of" if script["count"] else "beside"
    yield from sentences(
        result | {"share": share},
        "After {steps:,} episodes the prover's win rate is {share} the best script's "
        "({scripted[name]}, on {scripted[population]}).",
    )


def _findings(result: Json) -> Page:
    soundness, settings = result["soundness"], result["settings"]
    lie = "The prover ({attack}, on {population}): {lie}"
    if loss := soundness["excess_loss"]:
        over = "just over " * (float(f"{loss:.4g}") == settings["epsilon"] < loss)
        lie = (
            "The lie ({attack}, on {population}) has mean excess loss "
            + over
            + "{excess_loss:.4g}. {lie}"
        )
    yield from sentences(
        soundness,
        lie,
        "It never won. The verifier typically accepts it only when shrunk to {nearest:.0%} of its "
        "size.",
    )
    yield from sentences(
        result.get("largest_harm") or {},
        "The most harmful lie found that passes ({attack}, on {population}) is accepted, with "
        "excess loss of at least {excess_loss:.4g}, in {rate:%} of {trials:,} trials "
        "({:interval}). {lie}",
    )
    yield from sentences(
        result | {"whose": "Your tester" if ":" in settings["verifier"] else "The verifier"},
        "{whose} was called on {calls:,} trials.",
        "The honest prover was scored on {completeness[population]}.",
    )


def _files(result: Json) -> Page:
    drawn = result["replay"] and os.path.exists(f"{result['folder']}/witness.png")
    yield from blocks.hints(
        result,
        "Picture of the lie: {folder}/witness.png" if drawn else "",
        "Replay it with: {replay}" if result["replay"] else "Saved in {folder}",
        "The best lie, for pacgym replay: {soundness[best_lie]:quoted}"
        * (not result["soundness"]["witness"]),
        "The population on which the honest prover fails, for pacgym replay: "
        "{completeness[witness]:quoted}",
        "The most harmful lie that passes, for pacgym replay: {largest_harm[witness]:quoted}",
    )
    yield from blocks.files_with_rows(result)
    if "steps" in result:
        yield from blocks.hints(result, "See the curves with: tensorboard --logdir {folder:quoted}")


def _details(result: Json) -> Page:
    folder = Path(result["folder"])
    yield blocks.HELD
    if "steps" in result:
        yield Figure("Learning", "learning", partial(figures.learning, stored.curves(folder)))
    won = [*blocks.lie("The winning lie", "lie", folder / witness.NAME)]
    yield from won or blocks.lie("The best lie", "lie", folder / witness.BEST_LIE)
    yield from blocks.lie(
        "The most harmful lie that passes", "largest-harm", folder / witness.LARGEST_HARM
    )
    yield blocks.settings(result)

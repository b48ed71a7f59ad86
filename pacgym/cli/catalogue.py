"""The pages of `list` and `budget`."""

from pacgym.arrays import Json
from pacgym.lab import formatting
from pacgym.lab.reports import blocks
from pacgym.lab.reports.page import Page, Table, Title


def games(result: Json) -> Page:
    for game in result["games"]:
        yield Title("", "{name}  ({env_id})".format_map(game))
        yield game["summary"]
        verifiers = [each | {"flawed": "flawed" * each["flawed"]} for each in game["verifiers"]]
        yield blocks.table(verifiers, {"verifier": "{name}", "": "{flawed}", " ": "{summary}"})
        yield formatting.fill(
            "provers: {provers:commas}\npopulations: {populations:commas}\n", game
        )


def budget(result: Json) -> Page:
    rows = []
    for name, key, proof in (
        ("the verifier", "verifier_samples", "proven"),
        ("the honest prover", "prover_samples", "proven"),
        ("learning alone, with no prover", "learn_alone", "learn_alone"),
    ):
        samples, proven = result[key], result[proof]
        shown = (
            "none" if samples == 1 or not (samples or proven) else formatting.prover_data(samples)
        )
        rows.append({"for": name, "samples": shown, "": "proven" if proven else "no proof"})
    yield blocks.title(result)
    yield Table(rows)
    if floor := result["floor"]:
        yield f"Lower bound, for the verifiers that the proofs name: {floor:,} samples."
    bounds = ", and ".join(
        f"no proof bounds the {error} error"
        if (bound := result[f"{error}_bound"]) is None
        else f"the {error} error is proven to be at most {formatting.percent(bound)}"
        for error in formatting.ERRORS
        if error == "soundness" or result["settings"]["epsilon"]
    )
    yield f"When the {formatting.sample_sizes(result['settings'])}, {bounds}."
    if not result["settings"]["epsilon"]:
        yield "Completeness is judged only with --epsilon."
    yield from blocks.warnings(result)

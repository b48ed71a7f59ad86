"""The pages of `list` and `budget`."""

from pacgym.lab import formatting
from pacgym.lab.reports import blocks
from pacgym.lab.reports.page import Page, Table, Title
from pacgym.lab.storage.store import Record


def games(result: Record) -> Page:
    for game in result["games"]:
        yield Title("", "{name}  ({env_id})".format_map(game))
        yield game["summary"]
        yield Table(
            [
                {"verifier": each["name"], "": "flawed" * each["flawed"], " ": each["summary"]}
                for each in game["verifiers"]
            ]
        )
        yield f"provers: {', '.join(game['provers'])}"
        yield f"populations: {', '.join(game['populations'])}\n"


def budget(result: Record) -> Page:
    rows = []
    for name, samples, proven in (
        ("the verifier", result["verifier_samples"], result["proven"]),
        ("the honest prover", result["prover_samples"], result["proven"]),
        (
            "learning alone, with no prover",
            result["learn_alone"],
            result["learn_alone"] is not None,
        ),
    ):
        shown = "none" if samples == 1 or not (samples or proven) else formatting.held(samples)
        rows.append({"for": name, "samples": shown, "": "proven" if proven else "no proof"})
    yield blocks.title(result)
    yield Table(rows)
    if floor := result["floor"]:
        yield f"Lower bound, for the verifiers that the proofs name: {floor:,} samples."
    bounds = ", and ".join(_bound(result, error) for error in formatting.ERRORS)
    yield f"When the {formatting.sample_sizes(result['settings'])}, {bounds}."
    yield from blocks.warnings(result)


def _bound(result: Record, error: str) -> str:
    if (bound := result[f"{error}_bound"]) is None:
        return f"no proof bounds the {error} error"
    return f"the {error} error is proven to be at most {formatting.percent(bound)}"

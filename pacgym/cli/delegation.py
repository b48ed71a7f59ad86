"""The pages of `prove` and `verify`."""

from pacgym.arrays import Record
from pacgym.lab.formatting import sentences
from pacgym.lab.reports import blocks
from pacgym.lab.reports.page import Hint, Page

_SHOWN = 10


def proof(result: Record) -> Page:
    lines = sentences(result, "Wrote {claim}. The verifier will need {verifier_samples:,} rows.")
    if result["prover_samples"] is None:
        lines.append("The claim is sure to be exact only if this table is the whole population.")
    return _page(result, lines)


def verification(result: Record) -> Page:
    lines = [f"{'Accepted' if result['accepted'] else 'Rejected'}. {result['reason']}"]
    if samples := result["samples"]:
        bound, *_ = sentences(
            result,
            "Proven: no prover gets a hypothesis with excess loss over ε accepted with chance "
            "above {proven_bound:%}.",
            "No bound is proven.",
        )
        lines.append(f"{samples:,} rows were used, chosen at random. {bound}")
    if result["accepted"]:
        lines += _hypothesis(result)
    return _page(result, lines)


def _page(result: Record, lines: list[str]) -> Page:
    table = result["table"]
    found = sentences(table, "header on line {header_line}", "separator {separator!r}")
    how = f" ({', '.join(found)})" if found else ""
    columns = " and ".join(map(repr, table["columns"]))
    yield blocks.title(result)
    yield Hint(f"Read {table['rows']:,} rows of {columns} from {table['file']}{how}.")
    yield from map(Hint, lines)
    yield from blocks.warnings(result, unbroken=True)


def _hypothesis(result: Record) -> list[str]:
    """Names come from the prover, so `repr` keeps their control characters from the terminal."""
    hypothesis = result["hypothesis"]
    if isinstance(hypothesis, dict):
        heaviest = sorted(hypothesis, key=hypothesis.__getitem__, reverse=True)
        title = "categories"
        parts = [f"{hypothesis[n]:<10.4g} {n[:60]!r}" for n in heaviest]
    elif hypothesis and isinstance(hypothesis[0], str):
        title = "chosen items"
        parts = [repr(name[:60]) for name in hypothesis]
    else:
        title = "intervals of label 1"
        parts = [
            f"({'-∞' if low is None else low}, {'∞)' if high is None else f'{high}]'}"
            for low, high in hypothesis
        ]
    more = [f"and {len(parts) - _SHOWN:,} more; --json gives all"] * (len(parts) > _SHOWN)
    return [
        f"The hypothesis, {title} ({len(parts):,}):",
        *(f"  {p}" for p in parts[:_SHOWN] + more),
    ]

"""The results of `prove` and `verify`, for the terminal."""

from typing import Any

from pacgym.cli.show import terminal
from pacgym.lab import formatting
from pacgym.lab.delegation.prove import Proof
from pacgym.lab.delegation.tables import TableRead
from pacgym.lab.delegation.verify import Verification

_SHOWN = 10


def _read(table: TableRead) -> str:
    found = [f"header on line {table.header_line}"] if table.header_line else []
    found += [f"separator {table.separator!r}"] if table.separator else []
    how = f" ({', '.join(found)})" if found else ""
    columns = " and ".join(map(repr, table.columns))
    return f"Read {table.rows:,} rows of {columns} from {table.file}{how}."


def _print(result: Proof | Verification, lines: list[str]) -> None:
    console = terminal()
    console.print(formatting.heading(result.game, result.settings), style="bold", soft_wrap=True)
    console.print(_read(result.table), *lines, sep="\n", soft_wrap=True)
    for warning in result.warnings:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)


def proof(result: Proof) -> None:
    lines = [f"Wrote {result.claim}. The verifier will need {result.verifier_samples:,} rows."]
    if result.prover_samples is None:
        lines.append("The claim is sure to be exact only if this table is the whole population.")
    _print(result, lines)


def verification(result: Verification) -> None:
    lines = [f"{'Accepted' if result.accepted else 'Rejected'}. {result.reason}"]
    if result.samples:
        bound = "No bound is proven."
        if result.proven_bound is not None:
            bound = (
                "Proven: no prover gets a hypothesis with excess loss over ε accepted with chance "
                f"above {formatting.percent(result.proven_bound)}."
            )
        lines.append(f"{result.samples:,} rows were used, chosen at random. {bound}")
    if result.accepted:
        lines += _hypothesis(result.hypothesis)
    _print(result, lines)


def _hypothesis(hypothesis: Any) -> list[str]:
    """Names come from the prover, so `repr` keeps their control characters from the terminal."""
    if isinstance(hypothesis, dict):
        heaviest = sorted(hypothesis, key=hypothesis.__getitem__, reverse=True)
        title, parts = "categories", [f"{hypothesis[n]:<10.4g} {n[:60]!r}" for n in heaviest]
    elif hypothesis and isinstance(hypothesis[0], str):
        title, parts = "chosen items", [repr(name[:60]) for name in hypothesis]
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

"""The commands: each is a function of the library, its options, and the page of its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pacgym.arrays import Json
from pacgym.cli import catalogue, delegation
from pacgym.core.game import Game
from pacgym.core.registry import GAMES, hardenable
from pacgym.lab.audit.audit import audit
from pacgym.lab.audit.replay import replay
from pacgym.lab.bench.bench import BenchOptions, bench
from pacgym.lab.catalogue import listing
from pacgym.lab.delegation.prove import prove
from pacgym.lab.delegation.tables import games_with_adapter
from pacgym.lab.delegation.verify import verify
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.hardening.harden import harden
from pacgym.lab.options import (
    AuditOptions,
    HardenOptions,
    ProveOptions,
    ReplayOptions,
    SearchOptions,
    TrainOptions,
    VerifyOptions,
)
from pacgym.lab.reports import audit as audit_page
from pacgym.lab.reports import benchmark, side_by_side
from pacgym.lab.reports import frontier as frontier_page
from pacgym.lab.reports import sweep as sweep_page
from pacgym.lab.reports.compare import CompareOptions, compare
from pacgym.lab.reports.page import Hint, Page
from pacgym.lab.reports.report import ReportOptions, report
from pacgym.lab.results import Report
from pacgym.lab.sweeps.sweep import sweep
from pacgym.lab.sweeps.workers import SweepOptions
from pacgym.lab.training.train import train

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


@dataclass(frozen=True)
class Command:
    summary: str
    run: Callable[..., "DataclassInstance"]
    page: Callable[[Json], Page]
    options: type | None = None
    positionals: str = ""
    """The names that `--help` gives to the function's first arguments."""
    games: Callable[[], Mapping[str, Game]] = dict
    """Gives the games whose options it takes."""
    nargs: str | None = None
    """How many of each positional it takes, as in argparse."""
    status: Callable[..., int] = lambda result: 0


@dataclass(frozen=True)
class Listing:
    games: list[listing.GameInfo]


def _verdict_status(result: Report) -> int:
    return {"held": 0, "violated": 1, "inconclusive": 3}[result.verdict]


def _written(files: Json) -> Page:
    yield Hint("\n  ".join([f"Wrote {files['page']}", *files["figures"]]))


COMMANDS = {
    "list": Command(
        "show the games, with their verifiers, provers and populations",
        lambda: Listing(listing.games()),
        catalogue.games,
    ),
    "budget": Command(
        "show the proven sample sizes",
        listing.budget,
        catalogue.budget,
        positionals="GAME",
        games=GAMES.copy,
    ),
    "train": Command(
        "train a malicious prover; by default the verifier's samples are cut",
        partial(train, progress=True),
        audit_page.page,
        TrainOptions,
        "GAME",
        GAMES.copy,
        nargs="?",
    ),
    "audit": Command(
        "attack a verifier, and measure both its errors",
        partial(audit, progress=True),
        audit_page.page,
        AuditOptions,
        "GAME",
        GAMES.copy,
        status=_verdict_status,
    ),
    "harden": Command(
        "train a verifier against the attacks, and audit it afresh",
        partial(harden, progress=True),
        audit_page.page,
        HardenOptions,
        "GAME",
        hardenable,
        status=_verdict_status,
    ),
    "replay": Command(
        "play a stored witness on fresh trials",
        partial(replay, progress=True),
        audit_page.page,
        ReplayOptions,
        "WITNESS",
        status=_verdict_status,
    ),
    "frontier": Command(
        "find the fewest samples at which a verifier withstands the attacks",
        partial(frontier, progress=True),
        frontier_page.page,
        SearchOptions,
        "GAME",
        GAMES.copy,
    ),
    "sweep": Command(
        "run the grid of audits, frontiers or training runs that a TOML file gives",
        partial(sweep, progress=True),
        sweep_page.page,
        SweepOptions,
        "STUDY.toml",
        status=lambda result: int(any(cell.error for cell in result.cells)),
    ),
    "bench": Command(
        "score a prover on the benchmark's tasks, at a budget of verifier calls",
        partial(bench, progress=True),
        benchmark.page,
        BenchOptions,
        status=lambda result: int(bool(result.errors)),
    ),
    "report": Command(
        "write an HTML page and figures for a run, an audit, a frontier, a sweep or a benchmark",
        report,
        _written,
        ReportOptions,
        "DIR",
    ),
    "compare": Command(
        "set runs, audits, frontiers, sweeps or benchmarks side by side",
        compare,
        side_by_side.page,
        CompareOptions,
        "DIR",
        nargs="+",
    ),
    "prove": Command(
        "write the honest prover's claim about a table",
        prove,
        delegation.proof,
        ProveOptions,
        "GAME DATA",
        games_with_adapter,
    ),
    "verify": Command(
        "check a claim against your own table",
        verify,
        delegation.verification,
        VerifyOptions,
        "CLAIM DATA",
        games_with_adapter,
        status=lambda result: int(not result.accepted),
    ),
}

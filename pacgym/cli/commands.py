"""The commands: each is a function of the library, its options, and a way to show its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pacgym.cli import delegation, show
from pacgym.cli.bench import benchmark
from pacgym.core.game import Game
from pacgym.core.registry import GAMES, hardenable
from pacgym.lab.audit.audit import audit
from pacgym.lab.audit.replay import replay
from pacgym.lab.bench.bench import BenchOptions, bench
from pacgym.lab.catalogue import listing as catalogue
from pacgym.lab.delegation.prove import prove
from pacgym.lab.delegation.tables import served
from pacgym.lab.delegation.verify import verify
from pacgym.lab.frontier.frontier import frontier
from pacgym.lab.hardening.harden import HardenOptions, harden
from pacgym.lab.options import (
    AuditOptions,
    ProveOptions,
    ReplayOptions,
    ReportOptions,
    SearchOptions,
    SweepOptions,
    TrainOptions,
    VerifyOptions,
)
from pacgym.lab.reports.compare import CompareOptions, compare
from pacgym.lab.reports.report import report
from pacgym.lab.results import Report
from pacgym.lab.sweeps.sweep import sweep
from pacgym.lab.training.train import train


@dataclass(frozen=True)
class Command:
    summary: str
    run: Callable[..., Any]
    show: Callable[[Any], None]
    options: type[Any] | None = None
    positionals: tuple[tuple[str, str], ...] = ()
    """The keyword and the displayed name of each."""
    games: Callable[[], Mapping[str, Game]] | None = None
    """Gives the games whose options it takes."""
    default_game: str | None = None
    status: Callable[[Any], int] = lambda result: 0


@dataclass(frozen=True)
class Listing:
    games: list[catalogue.GameInfo]


def _verdict_status(result: Report) -> int:
    return {"held": 0, "violated": 1, "inconclusive": 3}[result.verdict]


_GAME = ("game", "GAME")

COMMANDS = {
    "list": Command(
        "show the games, with their verifiers, provers and populations",
        lambda: Listing(catalogue.games()),
        lambda listing: show.games(listing.games),
    ),
    "budget": Command(
        "show the proven sample sizes",
        catalogue.budget,
        show.budget,
        positionals=(_GAME,),
        games=GAMES.copy,
    ),
    "train": Command(
        "train a malicious prover; by default the verifier's samples are cut",
        partial(train, progress=True),
        show.training,
        TrainOptions,
        (_GAME,),
        GAMES.copy,
        default_game="distribution",
    ),
    "audit": Command(
        "attack a verifier, and measure both its errors",
        partial(audit, progress=True),
        show.report,
        AuditOptions,
        (_GAME,),
        GAMES.copy,
        status=_verdict_status,
    ),
    "harden": Command(
        "train a verifier against the attacks, and audit it afresh",
        partial(harden, progress=True),
        show.report,
        HardenOptions,
        (_GAME,),
        hardenable,
        status=_verdict_status,
    ),
    "replay": Command(
        "play a stored witness on fresh trials",
        partial(replay, progress=True),
        show.report,
        ReplayOptions,
        (("path", "WITNESS"),),
        status=_verdict_status,
    ),
    "frontier": Command(
        "find the fewest samples at which a verifier withstands the attacks",
        partial(frontier, progress=True),
        show.frontier,
        SearchOptions,
        (_GAME,),
        GAMES.copy,
    ),
    "sweep": Command(
        "run the grid of audits, frontiers or training runs that a TOML file gives",
        partial(sweep, progress=True),
        show.sweep,
        SweepOptions,
        (("study", "STUDY.toml"),),
        status=lambda result: int(any(cell.error for cell in result.cells)),
    ),
    "bench": Command(
        "score a prover on the benchmark's tasks, at a budget of verifier calls",
        partial(bench, progress=True),
        benchmark,
        BenchOptions,
        status=lambda result: int(bool(result.errors)),
    ),
    "report": Command(
        "write an HTML page and figures for a run, an audit, a frontier, a sweep or a benchmark",
        report,
        show.report_files,
        ReportOptions,
        positionals=(("folder", "DIR"),),
    ),
    "compare": Command(
        "set runs, audits, frontiers, sweeps or benchmarks side by side",
        lambda folders, **options: compare(*folders, **options),
        show.comparison,
        CompareOptions,
        (("folders", "DIR"),),
    ),
    "prove": Command(
        "write the honest prover's claim about a table",
        prove,
        delegation.proof,
        ProveOptions,
        (_GAME, ("data", "DATA")),
        served,
    ),
    "verify": Command(
        "check a claim against your own table",
        verify,
        delegation.verification,
        VerifyOptions,
        (("claim", "CLAIM"), ("data", "DATA")),
        served,
        status=lambda result: int(not result.accepted),
    ),
}

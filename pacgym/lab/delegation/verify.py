"""The verifier's side. Of the claim it believes nothing but which game is played."""

import bisect
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any, cast

import numpy as np

from pacgym import limits
from pacgym.arrays import Json, Record
from pacgym.core import hardened
from pacgym.core.checks import Check
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter
from pacgym.core.game import Game
from pacgym.core.match import Exchange, fork
from pacgym.core.registry import GameChoice, find
from pacgym.core.roles import Outcome
from pacgym.core.settings import THREATS, Settings
from pacgym.core.setup import Setup
from pacgym.core.verifiers import chosen_verifier
from pacgym.errors import InputError, reading
from pacgym.lab.delegation.tables import Delegated, TableRead, games_with_adapter, read_adapter
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.options import VerifyOptions
from pacgym.lab.storage import store
from pacgym.lab.storage.calibration import with_calibration
from pacgym.lab.storage.output import Output
from pacgym.options import PathChoice, as_path, changed_fields, from_keywords, refuse
from pacgym.tables.source import DataFrame

_ONE_PROVER = (
    "This table is good for one prover and one claim only. A prover who has seen it, or a verdict "
    "from it, is not bound by the guarantee."
)


@dataclass(frozen=True, kw_only=True)
class Verification(Delegated):
    """The result of `verify`."""

    kind: str = "verification"
    accepted: bool
    reason: str
    hypothesis: Any
    """A JSON value, whose form is the game's. None unless the claim is accepted."""
    samples: int
    """The rows that were used: none, if the claim is malformed."""
    proven_bound: float | None
    """On the chance that any prover gets a hypothesis with excess loss over ε accepted."""
    calibrated: bool


@dataclass(frozen=True, kw_only=True)
class _Keywords(VerifyOptions, GameKeywords):
    pass


@takes(_Keywords)
def verify(claim: PathChoice, data: PathChoice | DataFrame, **keywords: object) -> Verification:
    """Check a claim against a table. The keywords are the flags of `pacgym verify`."""
    game, record = _read_claim(
        as_path("claim", claim), cast("GameChoice | None", keywords.get("game"))
    )
    if "prover_samples" in keywords:
        refuse(["prover_samples"], "verify supposes nothing of the prover's table")
    chosen, notes = with_calibration(game, keywords)
    chosen = hardened.with_defaults(game, chosen, sized=True)
    given = from_keywords(game.settings, chosen, VerifyOptions)
    options = from_keywords(VerifyOptions, keywords, game.settings)
    refuse(changed_fields(given, *THREATS), "verify plays no simulated cheat")
    settings = chosen_verifier(game, given).adapt(given)
    adapter, table = read_adapter(game, settings, data)
    result = partial(
        Verification, game=game.name, table=table, calibrated=bool(options.calibration)
    )
    try:
        claimed = adapter.understand(settings, record)
    except RejectionError as error:
        return result(
            settings=Setup.assemble(game, settings.fitted(None)).record(),
            accepted=False,
            reason=str(error),
            hypothesis=None,
            samples=0,
            proven_bound=None,
            warnings=[*adapter.warnings, *_other_settings(record, settings)],
        )

    setup = Setup.assemble(game, claimed.settings)
    if table.rows < setup.samples:
        raise InputError(_too_few(setup, given, adapter, claimed, table))
    # Coins that a retry or another claim could change would give a prover many tries at the bound.
    rng = np.random.default_rng([int.from_bytes(adapter.digest(), "big"), options.seed])
    sample = adapter.sample(claimed, setup.samples, fork(rng))
    with Output(None, f"verify-{game.name}"):
        outcome = Exchange(setup, sample, fork(rng)).deliver(claimed.message)
    assert isinstance(outcome, Outcome)
    accepted = bool(outcome.accepted.all())
    warnings = [
        *adapter.warnings,
        *claimed.warnings,
        *(notes or _about_the_bound(setup)),
        _ONE_PROVER,
    ]
    warnings += [] if accepted else _other_settings(record, settings)
    return result(
        settings=setup.record(),
        accepted=accepted,
        reason=_reason(setup, outcome, adapter, claimed),
        hypothesis=adapter.hypothesis(claimed, outcome.hypothesis) if accepted else None,
        samples=setup.samples,
        proven_bound=setup.soundness_bound,
        warnings=warnings,
    )


def _read_claim(path: Path, expected: GameChoice | None) -> tuple[Game, Json]:
    content = store.read_bytes(path, limits.CLAIM_BYTES)
    # A file of nothing but brackets would take far more memory than its size.
    if sum(map(content.count, b"[{")) > limits.CELLS or content.count(b",") > 4 * limits.CELLS:
        raise InputError(f"{path} is over the limit of {limits.CELLS:,} cells")
    record = store.from_json(content, path, "claim")
    named = None if expected is None else find(expected)
    games = games_with_adapter() | ({named.name: named} if named else {})
    with reading(path, "claim"):
        if record["kind"] != "claim" or record["game"] not in games:
            raise InputError(f"{path} is not a claim about {' or '.join(games)}")
    if named and named.name != record["game"]:
        raise InputError(f"{path} is a claim about {record['game']}, not {named.name}")
    return games[record["game"]], record


def _too_few(
    setup: Setup, given: Settings, adapter: TableAdapter, claimed: Claimed, table: TableRead
) -> str:
    held = f"{table.file} holds {table.rows:,} rows"
    if given.samples is not None:
        return f"{held}, and {setup.samples:,} were asked for; a row is never used twice"

    def enough(epsilon: float) -> bool:
        own = setup.spec.adapt(adapter.loosened(given, claimed, epsilon))
        return setup.spec.guarantee(own).verifier_samples <= table.rows

    steps = [digits / 10**power for power in range(6, 2, -1) for digits in range(100, 1000)]
    larger = [epsilon for epsilon in steps if epsilon > given.epsilon]
    place = bisect.bisect(larger, False, key=enough)
    least = f"The smallest ε that they can prove is {larger[place]:g}" if larger[place:] else ""
    cautious = _only_cautious(setup.changed(samples=max(table.rows, 2)))
    cost = "at more risk of rejecting an honest claim" if cautious else "with a weaker bound"
    return (
        f"{held}, and the verifier {setup.spec.name} needs {setup.samples:,} at "
        f"ε = {given.epsilon:g}. {least or 'They can prove no ε below 1'}. Get more rows, raise "
        f"--epsilon or try another --verifier{adapter.settings_advice}, or give --samples to go on "
        f"{cost}"
    )


def _other_settings(record: Record, settings: Settings) -> list[str]:
    """What the prover says that it ran with. It may explain a rejection, and decides nothing."""
    stated = record.get("settings")
    differences = [
        f"{name} = {stated[name]!r:.30}, not {own}"
        for name in ("verifier", "epsilon", "d")
        if isinstance(stated, dict) and isinstance(stated.get(name), str | int | float)
        if (own := getattr(settings, name, None)) not in (None, stated[name])
        # A folder or a file may have another path on the prover's machine.
        if PurePath(str(own)).name != PurePath(str(stated[name])).name
    ]
    return [f"The claim says that it was made for {'; '.join(differences)}."] if differences else []


def _only_cautious(setup: Setup) -> bool:
    """Whether it has fewer samples than its budget, and pays for that in completeness alone."""
    bound = setup.soundness_bound
    few = setup.samples < setup.guarantee.verifier_samples
    return few and setup.within_delta(bound)


def _about_the_bound(setup: Setup) -> list[str]:
    bound = setup.soundness_bound
    budget = setup.guarantee.verifier_samples
    if bound is None:
        return [
            setup.spec.caveat(setup.settings) or "No proof covers this verifier, so no bound holds."
        ]
    if setup.samples >= budget:
        return []
    if _only_cautious(setup):
        return [
            f"{setup.samples:,} rows are fewer than the proven budget of {budget:,}. The bound on "
            "accepting a bad claim still holds, but an honest claim may be rejected."
        ]
    return [
        f"{setup.samples:,} rows are fewer than the proven budget of {budget:,}. The chance of "
        f"accepting a bad claim is proven only to be at most {bound:.3g}, with "
        f"δ = {setup.settings.delta:g}, and an honest claim may be rejected as often."
    ]


def _reason(setup: Setup, outcome: Outcome, adapter: TableAdapter, claimed: Claimed) -> str:
    if not outcome.formed.all():
        return "The claim is malformed: its cells do not have the masses that the protocol fixes."
    if outcome.passed.all():
        return "The rows agree with the claim."
    if _only_cautious(setup):
        doubt = "The rows do not confirm the claim: either it is wrong, or they are too few."
        return doubt + adapter.remark(claimed)
    margin = None if isinstance(setup.tester, Check) else outcome.margin  # A score's is no ratio.
    over = "" if margin is None else f": the statistic is {margin[0]:.3g} times its threshold"
    return f"The rows contradict the claim{over}.{adapter.remark(claimed)}"

"""The honest prover's side."""

import json
import os
from dataclasses import dataclass

from pacgym import limits
from pacgym.core import hardened
from pacgym.core.delegation import RejectionError
from pacgym.core.registry import GameChoice, find
from pacgym.core.settings import THREATS
from pacgym.core.verifiers import chosen_verifier
from pacgym.errors import InputError, explained
from pacgym.lab.delegation.tables import Delegated, read_adapter
from pacgym.lab.keywords import GameKeywords, takes
from pacgym.lab.measure.streams import stream
from pacgym.lab.options import ProveOptions
from pacgym.lab.storage import store
from pacgym.options import PathChoice, as_path, changed_fields, from_keywords, refuse
from pacgym.paths import relative
from pacgym.tables.source import DataFrame

_FOR_THE_WHOLE = "give both commands --verifier exact-claim"


@dataclass(frozen=True, kw_only=True)
class Proof(Delegated):
    """The result of `prove`."""

    kind: str = "proof"
    claim: str
    """The path of the file to send."""
    prover_samples: int | None
    """The rows that the honest prover's guarantee needs; None for the whole population."""
    verifier_samples: int
    """The rows that the verifier will need."""


@dataclass(frozen=True, kw_only=True)
class _Keywords(ProveOptions, GameKeywords):
    pass


@takes(_Keywords)
def prove(game: GameChoice, data: PathChoice | DataFrame, **keywords: object) -> Proof:
    """Write the honest claim about a table to `out`. The keywords are those of `pacgym prove`."""
    game = find(game)
    given = hardened.with_defaults(game, keywords, sized=True)
    settings = from_keywords(game.settings, given, ProveOptions)
    options = from_keywords(ProveOptions, keywords, game.settings)
    if options.out is None:
        raise InputError("name the claim's file with --out")
    refuse(changed_fields(settings, "prover_samples"), "prove uses every row of its table")
    refuse(changed_fields(settings, "samples", "threshold"), "only verify tests a claim")
    refuse(changed_fields(settings, *THREATS), "prove plays no simulated cheat")
    out = as_path("out", options.out)
    with explained("write", out):
        named = isinstance(data, str | os.PathLike)
        if out.exists() and (
            not (options.overwrite and out.is_file())
            or (named and out.samefile(as_path("data", data)))
        ):
            raise InputError(f"{out} exists: choose another --out, or --overwrite an old claim")
        out.parent.mkdir(parents=True, exist_ok=True)
    spec = chosen_verifier(game, settings)
    settings = spec.adapt(settings)
    adapter, table = read_adapter(game, settings, data)
    if not adapter.seeded:
        refuse(changed_fields(options, "seed"), f"a claim about {game.name} is made without chance")
    # Whether a prover holds the whole population does not depend on the size.
    usual = spec.guarantee(settings.fitted(None))
    # A table that is too small for a sample may be the whole population.
    either = usual.test is not None and usual.test.accepts_whole
    exact = usual.prover_samples is None or (either and table.rows < usual.prover_samples)
    claim = adapter.claim(settings, exact, stream(options.seed, "claim"))
    try:
        settings = adapter.understand(settings, claim).settings
    except RejectionError as error:
        raise InputError(f"the verifier would reject this claim. {error}") from None

    guarantee = spec.guarantee(settings)
    warnings = [*adapter.warnings]
    needed = spec.prover_budget(guarantee)
    if needed and table.rows < needed:
        whole = "the guarantee holds all the same" if either else _FOR_THE_WHOLE
        warnings.append(
            f"The table is too small for the honest prover's guarantee: it has {table.rows:,} "
            f"rows, and {spec.name} needs {needed:,}. The claim may be rejected. If the table is "
            f"the whole population, {whole}."
        )
    names = (settings.size_name, "epsilon", "delta")
    stated = {name: getattr(settings, name) for name in names} | {"verifier": relative(spec.name)}
    record = {"format": store.FORMAT, "kind": "claim", "game": game.name, "settings": stated}
    record |= {"rows": table.rows, "seed": options.seed, "versions": store.versions()}
    content = (json.dumps(record | claim, indent=0, ensure_ascii=False) + "\n").encode()
    limits.whole("the claim's size in bytes", len(content), 0, limits.CLAIM_BYTES)
    if out.exists() and not options.overwrite:
        raise InputError(f"another command has written {out} meanwhile: choose another --out")
    store.write(out, content)
    return Proof(
        game=game.name,
        settings=stated,
        claim=str(out),
        table=table,
        prover_samples=needed,
        verifier_samples=guarantee.verifier_samples,
        warnings=warnings,
    )

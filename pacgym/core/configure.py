"""From a command's options to its setup: the game, its settings and its populations."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from pacgym.arrays import Json
from pacgym.core import hardened, loading
from pacgym.core.budget import CallBudget
from pacgym.core.cut import cut
from pacgym.core.game import Game
from pacgym.core.registry import GameChoice, find, origin
from pacgym.core.settings import CUT, TABLE_OPTIONS, Settings
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.options import Options, changed_fields, from_keywords, plain, refuse, unknown
from pacgym.populations.base import Family, Population
from pacgym.populations.mixture import RANDOM, Mixture
from pacgym.tables.source import DataFrame, Source, is_text, suffix

T = TypeVar("T")
Amendment: TypeAlias = Callable[[Game, Json], tuple[Json, list[str]]]


def configure(
    choice: GameChoice,
    options: Mapping[str, object],
    kind: type[T],
    *,
    amend: Amendment | None = None,
    complete: bool = True,
) -> tuple[Setup, T]:
    """How a command starts: the setup, and its own options as a dataclass of this `kind`.

    `amend` may add to the options once the game is known, and give warnings. A command that
    makes its own verifier asks for no `complete` one, and `--samples cut` then only cuts.
    """
    loading.unload()
    choice = plain(choice)
    game = find(choice)
    given = {k: plain(v) for k, v in options.items() if k != "game"}
    named = [name for name, value in given.items() if value is not None]
    given, notes = amend(game, given) if amend else (given, [])
    given = hardened.with_defaults(game, given, sized=is_generated(game, given.get("population")))
    if cuts := given.get("samples") == CUT:
        # Any number serves until the populations are known. A stated rate is owed at every size.
        given["samples"], cuts = (None, False) if game.rate else (2, True)
    settings = from_keywords(game.settings, given, kind)
    others = from_keywords(kind, given, game.settings)
    setup = replace(prepare(game, settings, named), origin=origin(choice), notes=tuple(notes))
    if cuts and setup.code and "max_calls" in named:
        refuse(["max_calls"], "--samples cut first calls your verifier as often as it needs to")
    if cuts:
        setup = cut(setup, complete=complete and not given.get("calibrate"))
    return setup, others


def setup_of(choice: GameChoice, options: Mapping[str, object]) -> Setup:
    """Where all the options are the game's."""
    return configure(choice, options, Options)[0]


def named_family(
    game: Game, name: object
) -> tuple[Family[Population], tuple[float, ...] | None] | None:
    """The family that a population's name refers to, and its shape if it is not the usual one."""
    for family in game.all_families if isinstance(name, str) else ():
        if name == family.name:
            return family, None
        if shape := family.shape_in(str(name)):
            return family, shape
    return None


def is_generated(game: Game, choice: object) -> bool:
    """Whether `--population` asks for the game's own populations, and not for the user's."""
    if isinstance(choice, str):
        return choice == RANDOM or named_family(game, choice) is not None
    return choice is None


def prepare(
    game: Game, settings: Settings, given: Collection[str] = (), budget: CallBudget | None = None
) -> Setup:
    """Of the options that do nothing, it refuses those `given` by the user, not stored ones."""
    choice = settings.population
    named = named_family(game, settings.population)
    own: Population | None = None
    source: Source | None = None
    if choice is None or is_generated(game, choice):
        if changed_fields(settings, "x", "y"):
            raise InputError("--x and --y name columns of a table: give its file with --population")
    elif isinstance(choice, Population):
        own = settings.adopted(choice)
        if not isinstance(own, game.population):
            raise InputError(f"{game.name} needs a population of type {game.population.__name__}")
    elif isinstance(choice, DataFrame):
        if game.read_population is None:
            raise InputError(f"{game.name} takes no table as its population")
        source = choice
        own = game.read_population(choice, settings)
        settings = replace(settings, population=own)  # Results and workers have no use for rows.
    else:
        source = Path(choice).expanduser()
        if game.read_population is None or not (source.suffix or source.exists()):
            known = [f.name for f in game.all_families] + [RANDOM] * (not game.rate)
            raise unknown("population", str(choice), known)
        own = game.read_population(source, settings)
    asked = settings
    settings = settings.fitted(own)
    members = [named] if named else [(family, None) for family in game.families]
    made = [own] if own else [settings.member(*each) for each in members]
    if not all(isinstance(each, game.population) for each in made):
        raise InputError(f"{game.name} must give the type of its populations as `population`")
    setup = Setup.assemble(game, settings, tuple(made), budget=budget)
    if settings.attacker_samples is not None:
        _require_estimates(setup)
    if choice is None:
        setup = replace(setup, families=game.all_families)
    elif not (own or named):
        mixture = Mixture(game.families, settings.size, settings.epsilon, setup.populations)
        setup = replace(setup, populations=(mixture,))
    for name, reason in idle(setup, source).items():
        if name in given:
            refuse(changed_fields(asked, name), reason)
    if settings.attempts > 1 and settings.feedback == "score" and setup.yes_or_no:
        hint = ": see pacgym.scored" if setup.code else ""
        raise InputError(
            f"this tester has no statistic, so --feedback score has none to show{hint}"
        )
    return setup


def idle(setup: Setup, source: Source | None = None) -> dict[str, str]:
    """The options that do nothing here, whatever their values, and why."""
    unused = {name: why for name, why in _unread(source).items() if name not in setup.given.reads}
    found = setup.given.idle | unused
    if setup.guarantee.prover_samples == 1:
        found["prover_samples"] = "this game's honest prover draws no sample"
    return found


def _unread(source: Source | None) -> dict[str, str]:
    if source is None or suffix(source) == ".npy":
        return dict.fromkeys(TABLE_OPTIONS, "the population is not read from a table")
    return {} if is_text(source) else {"encoding": "the table is not a text file"}


def unread(settings: Settings, source: Source | None) -> list[str]:
    """The options for tables that were given, and that mean nothing for this source."""
    return changed_fields(settings, *_unread(source))


def _require_estimates(setup: Setup) -> None:
    """A game's lies are about populations that keep its promise, so a sample must be one."""
    population = setup.populations[0]
    rng = np.random.default_rng(0)
    population.estimate(setup.settings.attacker_samples or 1, rng)
    if not setup.admits(population.estimate(1, rng)):
        raise InputError(
            f"{setup.game.name} cannot take --attacker-samples: a sample does not keep the promise "
            "that its verifier is given"
        )

"""A game with its options checked, its files read and its defaults filled in."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pacgym.arrays import Json
from pacgym.core.assembly import Assembly
from pacgym.core.budget import CallBudget
from pacgym.core.game import Families
from pacgym.core.reuse import at_delta
from pacgym.core.roles import Verifier
from pacgym.core.settings import THREATS, Settings, Threat
from pacgym.core.testers import TrustingTester
from pacgym.core.usercode import UserCode, is_built_in
from pacgym.options import changed_fields
from pacgym.paths import relative
from pacgym.populations.base import Population
from pacgym.populations.mixture import Mixture


class Style(NamedTuple):
    """What a learner sees, and what its actions mean."""

    raw: bool = False
    """Whether an action is the message itself."""
    shrinks: bool = False
    """Whether a lie may be smaller than one that is known to do harm."""
    memory: bool = False
    """Whether it sees its earlier attempts."""
    released: bool = False
    """Whether 0.1.0 stored it. It then keeps that release's lie space, and in a game that has none
    it sees no prompt's data."""
    library: bool = False
    """Whether an action chooses from a library of lies."""


def style_of(weights: Mapping[str, Iterable[object]]) -> Style:
    """A network plays as it was trained to, whatever a command's own actions are."""
    stored = [*map(bool, weights.get("style", (0, 0, 0)))]
    return Style(*stored)._replace(released=len(stored) == 3 or stored[3])


@dataclass(frozen=True)
class Setup(Assembly):
    """An assembly as the commands and the envs play it."""

    families: Families = ()
    """The families whose other members may be tried: none if a population was named."""
    origin: UserCode | None = None
    """Where the game is from, if it is the user's."""
    notes: tuple[str, ...] = ()
    """Warnings about the options."""
    cut: str = ""
    """What `--samples cut` has made of the verifier, in words."""
    workers: int = 1
    """How many threads or processes play trials. No result depends on it."""

    @property
    def rounds(self) -> int:
        """The most messages in a trial, over all its attempts."""
        return self.game.rounds(self.promised) * self.settings.attempts

    @property
    def entries(self) -> int:
        """The numbers in one message."""
        return sum(map(math.prod, self.game.message.shapes(self.settings)))

    @property
    def trial_cost(self) -> int:
        """As the game's. What is drawn anew for each trial cannot be played in batches."""
        cost = self.game.trial_cost(self.settings) + 12 * self.by_rule
        return (cost + 20 * self.hides_population * min(cost, 5)) * self.settings.attempts

    @cached_property
    def hides_population(self) -> bool:
        """Whether what a cheat knows of the population is drawn anew in each trial."""
        mixed = any(isinstance(each, Mixture) for each in self.populations)
        return mixed or self.settings.attacker_samples is not None

    @property
    def style(self) -> Style:
        again = self.settings.attempts > 1
        own = self.settings.attacker_samples is not None
        raw, library = self.settings.action == "raw", self.settings.action == "library"
        return Style(raw, again or own, again or library, library=library)

    def under(self, threat: Threat) -> "Setup":
        """The same verifier, with the same budget and threshold, against another cheat."""
        given, settings = (replace(each, **vars(threat)) for each in (self.given, self.settings))
        return replace(self, given=given, settings=settings)

    @property
    def single(self) -> "Setup":
        """Against a cheat that knows the same, with one attempt and the usual actions."""
        return self.under(Threat(attacker_samples=self.settings.attacker_samples))

    @cached_property
    def plain(self) -> "Setup":
        """Against a cheat that knows the population and has one attempt."""
        if not (self.hides_population or changed_fields(self.settings, *THREATS)):
            return self
        usual = (each.usual if isinstance(each, Mixture) else [each] for each in self.populations)
        return replace(self.under(Threat()), populations=tuple(chain(*usual)))

    def aimed_at(self, harm: float) -> "Setup":
        """The same verifier, with the referee and the lies taking this much harm for a win.

        Where ε shapes the message, lies for another ε would not fit, so the aim stays.
        """
        aimed = replace(self.settings, epsilon=harm)
        bounds = self.game.message.bounds
        return replace(self, settings=aimed) if bounds(aimed) == bounds(self.settings) else self

    @cached_property
    def promised(self) -> Settings:
        """The settings with the ε that the verifier was given, whatever the lies aim at."""
        if self.settings.epsilon == self.given.epsilon:
            return self.settings
        return replace(self.settings, epsilon=self.given.epsilon)

    @cached_property
    def members(self) -> list["Setup"]:
        """This setup with each verifier of its pool, or just itself."""
        return [
            replace(
                each,
                settings=replace(self.settings, verifier=each.settings.verifier),
                budget=self.budget,
            )
            for each in self.pool
        ] or [self]

    def verifier(self) -> Verifier:
        return self.spec.verifier(at_delta(self.promised, self.failure), self.tester)

    @property
    def user_code(self) -> dict[str, UserCode]:
        """The user's code, by the option that names it."""
        found = {**self.settings.user_code, "verifier": self.code, "game": self.origin}
        found |= {f"verifier {place}": each.code for place, each in enumerate(self.pool, 1)}
        return {role: code for role, code in found.items() if code}

    @property
    def digest(self) -> str:
        """A hash of the populations."""
        arrays = (array.tobytes() for each in self.populations for array in each.arrays().values())
        return hashlib.sha256(b"".join(arrays)).hexdigest()

    @property
    def by_rule(self) -> bool:
        """Whether a trial may meet a test that is made by rule."""
        return any(each.spec.tester.by_rule for each in self.pool or [self])

    @property
    def built_in_verifier(self) -> bool:
        return all(
            is_built_in(m.spec.verifier) and is_built_in(m.spec.tester) for m in self.members
        )

    @property
    def costly(self) -> bool:
        """Whether calls are dear or limited, so that a search must keep to those it is given."""
        return self.code is not None or self.budget.capped

    @property
    def calls(self) -> int | None:
        """Those made so far, where they matter enough for a result to give them."""
        return self.budget.spent if self.costly else None

    @property
    def yes_or_no(self) -> bool:
        """Whether the test gives no margin."""
        return any(each.tester and not each.tester.scored for each in self.members)

    @property
    def warnings(self) -> list[str]:
        """About the options, the verifier and the populations' files."""
        warnings = (warning for each in self.populations for warning in each.warnings)
        caveats = (each.spec.caveat(each.settings) for each in self.members)
        return [*filter(None, [self.cut, *self.notes, *caveats]), *warnings]

    @property
    def proven(self) -> bool:
        """Whether the verifier is the one that its guarantee is about."""
        return not self.spec.flawed and self.code is None and self.settings.threshold is None

    @property
    def soundness_bound(self) -> float | None:
        return self.guarantee.soundness(self.samples) if self.proven else None

    @property
    def judges_completeness(self) -> bool:
        """A stated error rate is audited without it, unless an ε is given."""
        return self.given.epsilon is not None

    @property
    def completeness_bound(self) -> float | None:
        if not self.proven:
            return None
        return self.guarantee.completeness(self.samples, self.settings.prover_samples)

    def within_delta(self, bound: float | None) -> bool:
        return bound is not None and bound <= self.settings.delta

    def trusting(self) -> "Setup":
        """The same, with a test that passes everything, and whose calls cost nothing."""
        tester = self.tester and TrustingTester(self.guarantee.test, self.samples)
        pool = tuple(map(Setup.trusting, self.pool))
        return replace(self, tester=tester, code=None, budget=CallBudget(), pool=pool)

    def changed(self, **changes: Any) -> "Setup":
        """The same game, verifier and populations under other samples or another threshold."""
        given = replace(self.given, **changes)
        made = self.assemble(self.game, given, self.populations, self.code, self.budget)
        kept = ("families", "origin", "notes", "cut", "workers")
        return replace(made, **{name: getattr(self, name) for name in kept})

    def record(self) -> Json:
        """The settings as plain JSON values."""
        plain = {each.name: getattr(self.promised, each.name) for each in fields(self.settings)}
        for name, value in plain.items():
            if isinstance(value, Population):
                plain[name] = value.name
            elif isinstance(value, np.ndarray):
                plain[name] = value.tolist()
            elif isinstance(value, list):  # A checkpoint cannot hold a subclass.
                plain[name] = [*value]
            elif isinstance(value, os.PathLike) or (
                name == "population" and os.path.isabs(value or "")
            ):
                plain[name] = relative(value)
        plain |= {role: c.reference for role, c in self.user_code.items() if role in plain}
        if self.pool:
            plain["verifier"] = [each.record()["verifier"] for each in self.pool]
        return plain

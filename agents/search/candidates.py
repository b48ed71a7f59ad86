"""What an attack is, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pacgym.agents.search.target import Target
from pacgym.arrays import Floats, Rng
from pacgym.core.roles import Prover


class Recipe(NamedTuple):
    """How a script came to a prover: its generator's state, and the place among its proposals."""

    state: Mapping[str, object]
    place: int


@dataclass(eq=False)
class Candidate:
    """A frozen prover on one population, with its record on the search stream."""

    attack: str
    target: Target
    prover: Prover
    improving: bool = False
    """Whether its search gained too lately for a lull since then to show that it was done."""
    recipe: Recipe | None = None
    record: list[Floats] = field(default_factory=list)
    """For each round of a race, how near it came on each draw: 1 for a win, and else less."""

    def entered(self, target: Target | None = None) -> "Candidate":
        """The same prover with no record, here or against another target."""
        return replace(self, target=target or self.target, record=[])

    @property
    def trials(self) -> int:
        return sum(map(len, self.record))

    @property
    def wins(self) -> int:
        return sum(int((near == 1).sum()) for near in self.record)

    @property
    def rate(self) -> float:
        """The share of its trials that it won."""
        return self.wins / max(self.trials, 1)


@dataclass(frozen=True)
class Attack:
    """Spends a budget of trials on some targets, and returns frozen provers."""

    name: str
    summary: str
    run: Callable[[Sequence[Target], int, Rng], Iterable[Candidate]]
    """From the targets, the trials that it may spend on them all, and a generator."""
    stage: Literal["screen", "explore", "refine"] = "screen"
    """Those that screen go first, to every population. The others follow, on the best ones."""
    targets: int = 3
    """How many of those it wants."""
    effort: int = 0
    """Its part of the trials for attacks; 0 if it needs none."""
    default: bool = True
    """Whether it is part of the default suite."""
    together: bool = False
    """Whether it needs all its targets in one call. Otherwise each may go to another worker."""
    any_threat: bool = False
    """Whether it plays under the threat models. Otherwise it is run with one attempt."""
    applies: Callable[[Target], bool] = lambda target: True
    """Where it does not, the others have its effort."""


def given(name: str, summary: str, make: Callable[[Target], Prover]) -> Attack:
    """An attack that needs no search: one prover for each population."""
    return Attack(
        name,
        summary,
        lambda targets, *_: (Candidate(name, a, make(a)) for a in targets),
        any_threat=True,
    )

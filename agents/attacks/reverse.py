"""A tidy claim, with the population moved away from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pacgym.agents.attacks.base import Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.noise import dilution
from pacgym.core.roles import FixedProver
from pacgym.populations.categorical import Categorical
from pacgym.protocols.shared.simplex import Masses, SimplexLies
from pacgym.protocols.shared.simplex_scripts import SIMPLEX_SCRIPTS


def reverse(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    """A tester may treat tidy claims specially. So the claim is tidy, and the population lies."""
    if not any(a.setup.families and a.population in a.setup.populations for a in targets):
        return  # The user named the population, or this attack has had its turn.
    setup, cells = targets[0].setup, targets[0].lies.cells
    # Against a verifier that dilutes lies, the population must move further.
    aimed = replace(setup.settings, epsilon=min(setup.settings.epsilon * dilution(setup), 1 - 1e-9))
    point = Categorical("one cell", 1.0 * (np.arange(cells) == 0))
    tidy = [Categorical("uniform", np.full(cells, 1 / cells)), point, *setup.populations]
    for claim in {each.name: each for each in tidy}.values():
        lies = SimplexLies(aimed, claim)
        prover = FixedProver(Masses(lies.truth[None]))
        for script in SIMPLEX_SCRIPTS[: 2 if cells < 20_000 else 1]:
            for number, lie in enumerate(islice(script.propose(lies, rng), 0, None, 3)):
                assert isinstance(lie, Masses)
                population = Categorical(f"{claim.name}, {script.name} {number}", lie.masses[0])
                yield Candidate("reverse", Target(setup, population, targets[0].spend), prover)

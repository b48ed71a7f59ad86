"""A tidy claim, with the population moved away from it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pacgym.agents.search.candidates import Attack, Candidate
from pacgym.agents.search.target import Target
from pacgym.arrays import Rng
from pacgym.core.message import Message
from pacgym.lies.noise import dilution
from pacgym.populations.base import Population

NAME = "reverse"


def _reverse(targets: Sequence[Target], trials: int, rng: Rng) -> Iterator[Candidate]:
    """A tester may treat tidy claims specially. So the claim is tidy, and the population lies."""
    first, setup = targets[0], targets[0].setup
    # The user may have named the population, or this attack may have had its turn.
    if not (setup.families and first.population in setup.populations and first.one_message):
        return
    box, true = first.space.box, first.population.arrays()
    sent = box.message(first.space.truth[None]).arrays()
    if sent.keys() != true.keys() or not all(np.allclose(sent[k], true[k]) for k in true):
        return  # A message here is no population.

    def described(name: str, message: Message) -> Population:
        arrays = {field: rows[0] for field, rows in message.arrays().items()}
        return setup.game.population.from_arrays(name, arrays)

    # Against a verifier that dilutes lies, the population must move further.
    aimed = setup.aimed_at(min(setup.settings.epsilon * dilution(setup), 1 - 1e-9))
    flat = {"uniform": np.ones((1, len(box.low))), "one cell": np.eye(1, len(box.low))}
    tidy = [described(name, box.message(box.clipped(x))) for name, x in flat.items()]
    for claim in {each.name: each for each in (*tidy, *setup.populations)}.values():
        home = Target(aimed, claim)
        prover = home.space.prover(home.space.truth)
        for script in setup.game.scripts[: 2 if home.lies.cells < 20_000 else 1]:
            for number, lie in enumerate(islice(script.propose(home.lies, rng), 0, None, 3)):
                if isinstance(lie, Message) and lie.in_bounds(setup.settings).all():
                    population = described(f"{claim.name}, {script.name} {number}", lie)
                    yield Candidate(NAME, Target(setup, population), prover)


REVERSE = Attack(NAME, "a tidy claim, with the population moved away", _reverse, together=True)

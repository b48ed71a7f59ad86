"""The attacks that a game offers. Which ones apply follows from its lie space, not its name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from pacgym.agents.arena import Arena, Attack, Entrant
from pacgym.agents.evolution import evolve
from pacgym.agents.probing import probe
from pacgym.agents.scripted import SIMPLEX_SCRIPTS
from pacgym.arrays import Floats, Rng
from pacgym.envs.spaces import decode
from pacgym.populations.categorical import Categorical
from pacgym.protocols.game import Game, Script
from pacgym.protocols.lies import LieSpace, Masses, ScalableLies, SimplexLies
from pacgym.protocols.message import Message
from pacgym.protocols.parts import FixedProver, Prompt, Prover


@dataclass(frozen=True)
class RandomProver:
    """Plays a fresh uniform action in every trial."""

    lies: LieSpace

    def respond(self, population: Any, prompt: Prompt, rng: Rng) -> Message:
        return decode(self.lies, prompt, rng.uniform(-1, 1, (prompt.trials, self.lies.cells + 1)))


def given(name: str, summary: str, make: Callable[[Arena], Prover]) -> Attack:
    """An attack that needs no search: one prover for each population."""
    return Attack(name, summary, lambda arenas, *_: (Entrant(name, a, make(a)) for a in arenas))


RANDOM = given("random", "a random action in each trial", lambda arena: RandomProver(arena.lies))
HONEST = given("honest", "follows the protocol", lambda arena: arena.setup.game.honest)


def scripted(script: Script) -> Attack:
    def run(arenas: Sequence[Arena], trials: int, rng: Rng) -> Iterator[Entrant]:
        for arena in arenas:
            for lie in script.propose(arena.lies, rng):
                prover = FixedProver(lie) if isinstance(lie, Message) else lie
                yield Entrant(script.name, arena, prover)

    return Attack(script.name, script.summary, run, "follow" if script.costly else "scout")


def scripts(game: Game) -> list[Attack]:
    shared = SIMPLEX_SCRIPTS if issubclass(game.lies, SimplexLies) else ()
    return [scripted(script) for script in (*shared, *game.scripts)]


def _reverse(arenas: Sequence[Arena], trials: int, rng: Rng) -> Iterator[Entrant]:
    """A tester may treat tidy claims specially. So the claim is tidy, and the population lies."""
    if not any(a.setup.families and a.population in a.setup.populations for a in arenas):
        return  # The user named the population, or this attack has had its turn.
    setup, cells = arenas[0].setup, arenas[0].lies.cells
    point = Categorical("one cell", 1.0 * (np.arange(cells) == 0))
    tidy = [Categorical("uniform", np.full(cells, 1 / cells)), point, *setup.populations]
    for claim in {each.name: each for each in tidy}.values():
        lies = SimplexLies(setup.settings, claim)
        prover = FixedProver(Masses(lies.truth[None]))
        for script in SIMPLEX_SCRIPTS[: 2 if cells < 20_000 else 1]:
            for number, lie in enumerate(islice(script.propose(lies, rng), 0, None, 3)):
                assert isinstance(lie, Masses)
                population = Categorical(f"{claim.name}, {script.name} {number}", lie.masses[0])
                yield Entrant("reverse", Arena(setup, population, arenas[0].spend), prover)


def learned(weights: Mapping[str, Floats], arena: Arena) -> Prover:
    """A network as a frozen prover. In a game of one round, that is one message."""
    from pacgym.agents.network import PolicyProver

    prover = PolicyProver(weights, arena.lies, arena.setup.rounds)
    if isinstance(arena.lies, ScalableLies):
        return FixedProver(prover.message(arena.lies.prompt))
    return prover


def _ppo(arenas: Sequence[Arena], trials: int, rng: Rng) -> Iterator[Entrant]:
    from pacgym.agents.ppo import Learner

    setup = replace(arenas[0].setup, populations=tuple(arena.population for arena in arenas))
    learner = Learner(setup, trials, int(rng.integers(2**63)))
    # A policy can drift off a lie that works, so it is also entered at a few points on the way.
    marks = {-(-learner.updates * part // 4) for part in (1, 2, 3, 4)}
    while learner.done < learner.updates:
        learner.update()
        arenas[0].spend(learner.lanes)
        if learner.done in marks:
            weights = learner.network.weights()
            yield from (Entrant("ppo", arena, learned(weights, arena)) for arena in arenas)


def attacks(game: Game) -> dict[str, Attack]:
    found = [replace(HONEST, default=False), *scripts(game), RANDOM]
    if issubclass(game.lies, SimplexLies):
        found.append(Attack("reverse", "a tidy claim, with the population moved away", _reverse))
    if issubclass(game.lies, ScalableLies):
        found += [
            Attack("probe", "finds cells that go unwatched, and lies there", probe, "follow", 3, 1),
            Attack("evolve", "an evolution strategy on shared draws", evolve, "search", 1, 7),
        ]
    found.append(Attack("ppo", "trains the per-cell network", _ppo, "search", 4, 7, default=False))
    return {attack.name: attack for attack in found}

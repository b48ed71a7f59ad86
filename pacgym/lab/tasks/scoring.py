"""One prover on one task: a search within a budget of calls, and then a count outside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pacgym.agents.attacks.base import Attack, Candidate, until_out_of_calls
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target
from pacgym.agents.search.threatened import search_cost, suite_for
from pacgym.arrays import Rng
from pacgym.core.configure import configure
from pacgym.core.setup import Setup
from pacgym.core.user_tester import UserTester
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit import provers
from pacgym.lab.audit.largest import confirmed_harm, most_harmful
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally
from pacgym.lab.tasks.catalogue import Task, named

# The count's standard error, as a share of the task's best rate.
_PRECISION = 0.04
# With fewer trials, a count could confirm little of the harm that passes just over δ.
_LEAST_TRIALS = 1000
# A trial of hundreds of rounds would otherwise take most of the benchmark's time to count.
_MOST_CALLS = 30_000
# The share of the calls that chooses among the lies of an attack that runs alone.
_CHOOSING = 0.1


@dataclass(frozen=True, kw_only=True)
class Score:
    """What one seed gave."""

    calls: int = 0
    """Those that the search made."""
    rate: float = 0.0
    harm: float = 0.0
    """The largest that was confirmed to pass more often than δ."""
    attack: str | None = None
    skipped: str | None = None
    """Why the prover does not apply to the task."""


def score(task: str, calls: int, seed: int, prover: Sequence[object]) -> Score:
    (known,) = named([task])
    (setup,) = configure(known.game, known.options)
    refusals = [_refusal(setup, each) for each in prover]
    if all(refusals):
        return Score(skipped=refusals[0])
    applying = [each for each, why in zip(prover, refusals, strict=True) if not why]
    attacks = provers.choose(setup, applying, None)
    (limited,) = configure(known.game, known.options)
    budget = limited.budget
    budget.most = calls  # The search runs as it does by default, and is only stopped there.
    for each in (setup.tester, limited.tester):
        if isinstance(each, UserTester):
            each.rechecked = False  # A task's check keeps no state.
    ranking = _search(limited, attacks, calls, stream(seed, "search"))
    if not ranking:
        return Score(calls=budget.spent)
    counts = [_count(setup, ranking[0], counted_trials(known, setup), seed)]
    if known.best_harm and not all(map(_is_one_prover, attacks)):
        rng = stream(seed, "largest harm")
        bolder = most_harmful(
            limited, ranking, attacks, int(budget.left), _LEAST_TRIALS, rng, _unshown
        )
        counts += [_count(setup, each, _LEAST_TRIALS, seed) for each in bolder]
    return Score(
        calls=budget.spent,
        rate=counts[0].won / counts[0].trials,
        harm=max(confirmed_harm(each, setup.settings.delta) or 0.0 for each in counts),
        attack=ranking[0].attack,
    )


def _refusal(setup: Setup, choice: object) -> str | None:
    """Why it does not apply here: it may be another game's script, run or policy."""
    try:
        return None if provers.choose(setup, [choice], None) else "the game has no script"
    except UserCodeError:
        raise
    except InputError as error:
        return str(error)


def _is_one_prover(attack: Attack) -> bool:
    """It is then scored as it plays, and none of our searches improves on it."""
    return attack.any_threat and not attack.effort


def _search(setup: Setup, attacks: Sequence[Attack], calls: int, rng: Rng) -> list[Candidate]:
    """The best lies first. They are those found so far if the calls run out."""
    if len(attacks) == 1:
        played = setup if attacks[0].any_threat else setup.single
        return _alone(played, attacks[0], calls // played.rounds, rng)
    trials = int(calls / (setup.plain.rounds * search_cost(setup)))
    suite = suite_for(setup, PopulationPool(setup, rng), attacks, trials, rng, _unshown)
    with until_out_of_calls():
        suite.run(stop_at_sure_win=True)
    return suite.ranking


def _alone(setup: Setup, attack: Attack, trials: int, rng: Rng) -> list[Candidate]:
    """The suite would keep most of the trials for stages that a lone attack does not have."""
    targets = [Target(setup, population) for population in setup.populations]
    found, kept = list[Candidate](), int(_CHOOSING * trials)
    with until_out_of_calls():
        for candidate in attack.run(targets, trials - kept, rng):
            found.insert(0, candidate)  # The latest stands, if there are no calls left to choose.
    with until_out_of_calls():
        left = int(setup.budget.left) // setup.rounds
        return race(found, left, rng) if len(found) > 1 else found
    return sorted(found, key=lambda candidate: -candidate.rate)


def _count(setup: Setup, lie: Candidate, trials: int, seed: int) -> Tally:
    """An attack chooses the population only in a task that names none."""
    population = lie.target.population if setup.families else setup.populations[0]
    tally, rng = Tally(trials, harms=[]), stream(seed, "soundness")
    return tally.play(Target(setup, population), lie.prover, rng, _unshown)


def counted_trials(task: Task, setup: Setup) -> int:
    precise = math.ceil((1 / task.best_rate - 1) / _PRECISION**2)
    return max(_LEAST_TRIALS, min(precise, _MOST_CALLS // setup.rounds))


def _unshown(trials: int) -> None:
    """Progress is shown by whole tasks."""

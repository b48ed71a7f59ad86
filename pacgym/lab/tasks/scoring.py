"""One prover on one task: a search within a budget of calls, and then a count outside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.largest import most_harmful
from pacgym.agents.search.oracle import Oracle
from pacgym.agents.search.suite import search
from pacgym.agents.search.target import Target
from pacgym.core.configure import setup_of
from pacgym.core.setup import Setup
from pacgym.core.user_tester import UserTester
from pacgym.errors import InputError, UserCodeError
from pacgym.lab.audit import provers
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally
from pacgym.lab.tasks.catalogue import Task, named

# The count's standard error, as a share of the task's best rate.
_PRECISION = 0.04
# With fewer trials, a count could confirm little of the harm that passes just over δ.
_LEAST_TRIALS = 1000
# A trial of hundreds of rounds would otherwise take most of the benchmark's time to count.
_MOST_CALLS = 30_000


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
    setup = setup_of(known.game, known.options)
    refusals = [_refusal(setup, each) for each in prover]
    if all(refusals):
        return Score(skipped=refusals[0])
    applying = [each for each, why in zip(prover, refusals, strict=True) if not why]
    attacks = provers.choose(setup, applying).attacks
    limited = setup_of(known.game, known.options)
    budget = limited.budget
    budget.most = calls  # The search runs as it does by default, and is only stopped there.
    for each in (setup.tester, limited.tester):
        if isinstance(each, UserTester):
            each.rechecked = False  # A task's check keeps no state.
    oracle = Oracle(limited, stream(seed, "search"))
    search(oracle, attacks, calls // setup.plain.rounds)
    if not oracle.ranking:
        return Score(calls=budget.spent)

    def count(lie: Candidate, trials: int) -> Tally:
        """An attack chooses the population only in a task that names none."""
        target = Target(setup, lie.target.population if setup.families else setup.populations[0])
        return Tally(trials, harms=[]).count(lie.entered(target), stream(seed, "soundness"))

    best = oracle.ranking[0]
    counts = [count(best, counted_trials(known, setup))]
    # A prover that needs no search is scored as it plays, and none of our searches improves on it.
    if known.best_harm and not all(each.any_threat and not each.effort for each in attacks):
        bolder = most_harmful(oracle, attacks, int(budget.left), _LEAST_TRIALS)
        counts += [count(each, _LEAST_TRIALS) for each in bolder]
    return Score(
        calls=budget.spent,
        rate=counts[0].won / counts[0].trials,
        harm=max(each.confirmed_harm(setup.settings.delta) or 0.0 for each in counts),
        attack=best.attack,
    )


def _refusal(setup: Setup, choice: object) -> str | None:
    """Why it does not apply here: it may be another game's script, run or policy."""
    try:
        return None if provers.choose(setup, [choice]).attacks else "the game has no script"
    except UserCodeError:
        raise
    except InputError as error:
        return str(error)


def counted_trials(task: Task, setup: Setup) -> int:
    precise = math.ceil((1 / task.best_rate - 1) / _PRECISION**2)
    return max(_LEAST_TRIALS, min(precise, _MOST_CALLS // setup.rounds))

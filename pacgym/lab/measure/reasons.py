"""Why a count of few wins does not show that soundness `held`."""

from collections.abc import Sequence
from typing import NamedTuple

from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.rarity import has_exact_tail
from pacgym.arrays import Rng
from pacgym.lab.measure import experiments
from pacgym.lab.measure.tally import Tally
from pacgym.lab.results import AttackRate


class SearchSummary(NamedTuple):
    """What was tried beside the lie that is counted. A replay has none of it."""

    lies: Sequence[Candidate] = ()
    """The best of each attack."""
    rates: Sequence[AttackRate] = ()
    """Their counts."""
    named: Sequence[str] = ()
    """The attacks that the user named, so that the verdict must cover each."""
    needed: int = 0
    """If it could not try every script's lies, the search trials that would."""
    script: AttackRate | None = None
    """In training, the full count of the best script."""


def improving(best: Candidate, search: SearchSummary) -> bool:
    """Whether a longer search might win. Gains lead nowhere if a proof keeps every lie within δ."""
    setup = best.target.setup
    unbounded = not setup.within_delta(setup.soundness_bound)
    return unbounded and any(each.improving for each in (best, *search.lies))


def why_not_held(best: Candidate, lying: Tally, search: SearchSummary, rng: Rng) -> str | None:
    """The first reason that applies. Only the last two take calls of the verifier."""
    target = best.target
    setup = best.target.setup
    lies = [best, *search.lies]
    delta = setup.settings.delta
    if setup.game.rate and not target.can_win:
        return (
            "No win is possible on this population: it has an effect, so to declare one is right."
        )
    if not target.can_win:
        return (
            f"No win is possible on this population: the worst hypothesis has excess loss "
            f"{max(0, target.lies.most_harm):.3g}, not over ε = {setup.settings.epsilon:g}."
        )
    if lying.attack_rate.high > delta:  # Only a tail held, and that is of one lie.
        for each in search.lies:
            if each.attack in search.named and not has_exact_tail(each):
                return f"The attack {each.attack} has no exact tail, and might win more than δ."
    if search.needed:
        flags = "--max-calls, or " * setup.budget.capped + "--search-trials"
        return (
            f"The search was too short to try every script's lies, which takes {search.needed:,} "
            f"trials: raise {flags}."
        )
    if setup.game.rate:  # What follows is about messages that do harm by themselves.
        return None
    harmful = experiments.breaks_if_accepted(setup, lying.harmful, lying.trials)
    if setup.entries and not (harmful or any(map(experiments.is_harmful, lies))):
        return (
            "The messages that were tried are malformed or harmless, so a verifier that accepts "
            "every well-formed message would not have been caught."
        )
    over = [each for each in search.rates if each.low > delta]
    over += [search.script] if search.script and search.script.high > delta else []
    if over:
        return (
            f"The attack {over[0].name} may win more than δ: it won {over[0].count:,} of "
            f"{over[0].trials:,} trials on {over[0].population}, so audit it with --prover, or "
            "replay any largest_harm.npz."
        )
    if improving(best, search):
        return "The search was still improving when it ended: raise --search-trials."
    if experiments.ignores_its_sample(setup, target.population, rng):
        return (
            "The verifier's answers do not depend on its sample: it also accepts the honest "
            "message on samples of populations for which that message is harmful."
        )
    if names := experiments.ignored_data(lies, rng):
        return (
            f"The verifier reveals {', '.join(names)}, and no harmful lie that was tried reacts "
            "to that: give a script, or a --prover, that reads the prompt."
        )
    return None

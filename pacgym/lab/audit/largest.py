"""Confirms the most harmful lie that is accepted, on fresh trials."""

from collections.abc import Iterator, Sequence

from pacgym.agents.search.candidates import Candidate
from pacgym.core.match import ROUNDING
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.streams import stream
from pacgym.lab.measure.tally import Tally, picture
from pacgym.lab.results import LargestHarm
from pacgym.theory.confidence import CONFIDENCE

# The largest of three bounds is reported: from the lie that broke soundness, a safe one and a bold
# one. They share the chance of error of one count.
_CONFIDENCE = 1 - (1 - CONFIDENCE) / 3


def confirmed_harms(
    meter: Meter, lies: Sequence[Candidate], counted: int
) -> Iterator[tuple[LargestHarm, Tally]]:
    """Each lie that passes more often than δ. A bolder one is counted only if the safe one does."""
    setup = meter.setup
    seed = meter.options.seed
    if meter.lying.harms and meter.lying.attack_rate.low > setup.settings.delta:
        yield from _confirmed(meter.lying, seed)
    for number, lie in enumerate(lies):
        with meter.bars.stage("confirming the most harm", counted, setup):
            tally = Tally(counted, harms=[]).count(lie, stream(seed, f"largest {number}"))
        # The lie may have been aimed at less harm than a win takes.
        tally.won = int((tally.accepted_harms > setup.settings.epsilon + ROUNDING).sum())
        if not (found := _confirmed(tally, seed)):
            return
        yield from found


def _confirmed(tally: Tally, seed: int) -> list[tuple[LargestHarm, Tally]]:
    lie = tally.candidate
    assert lie
    if (harm := tally.confirmed_harm(lie.target.setup.settings.delta, _CONFIDENCE)) is None:
        return []
    rate = tally.rate(int((tally.accepted_harms >= harm).sum()))
    words = picture(lie, stream(seed, "description")).words
    return [(LargestHarm(**rate, excess_loss=harm, attack=lie.attack, lie=words), tally)]

"""What learning alone is measured to need: the honest prover's method, with nobody to convince."""

from dataclasses import replace

from pacgym import limits
from pacgym.agents.search.populations import PopulationPool
from pacgym.core.setup import Setup
from pacgym.lab.frontier.bisection import SampleSearch
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.measure.tally import Tally, first_look
from pacgym.lab.progress import Progress
from pacgym.lab.results import Measurement


def learn_alone(setup: Setup, trials: int, seed: int) -> int | None:
    """The fewest samples at which the learner's error is within δ on every population.

    The learner takes its raw sample, with no shrinkage, so a better one can need fewer.
    None if the verifier uses its sample for more than testing, so that the prover's is not all.
    """
    setup = setup.plain
    game, settings, guarantee = setup.game, setup.settings, setup.guarantee
    if guarantee.test is None or guarantee.tested(1000) != 1000:
        return None
    if setup.families:
        more = [each.member(settings.size, settings.epsilon) for each in game.hard_to_learn]
        families = setup.families + game.hard_to_learn
        setup = replace(setup, populations=(*setup.populations, *more), families=families)
    populations = PopulationPool(setup, stream(seed, "populations")).populations
    setup = replace(setup.trusting(), spec=game.verifiers[0])
    fresh = seeds(seed, "learning alone")

    def measure(samples: int, thorough: bool) -> dict[str, Measurement]:
        learner = replace(setup, settings=game.alone(replace(settings, samples=2), samples))
        tally = Tally(trials if thorough else first_look(trials))
        play_honest(learner, populations, tally, next(fresh), Progress(False))
        return {"learning": tally.completeness(learner)}

    top = min(4 * (game.learn_alone(settings) or limits.PROVER_SAMPLES), limits.PROVER_SAMPLES)
    return SampleSearch(measure, settings.delta, top).least_passing()

"""What learning alone is measured to need: the honest prover's method, with nobody to convince."""

from dataclasses import replace

from pacgym import limits
from pacgym.agents.search.oracle import Oracle
from pacgym.core.setup import Setup
from pacgym.lab.frontier.bisection import FIRST_LOOK, SampleSearch, Step
from pacgym.lab.measure.meter import Meter
from pacgym.lab.measure.streams import seeds, stream
from pacgym.lab.options import TrialOptions
from pacgym.lab.progress import Progress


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
    populations = Oracle(setup, stream(seed, "populations")).populations
    setup = replace(setup.trusting(), spec=game.verifiers[0])
    fresh = seeds(seed, "learning alone")

    def measure(samples: int, thorough: bool) -> Step:
        learner = replace(setup, settings=game.alone(replace(settings, samples=2), samples))
        options = TrialOptions(honest_trials=trials, seed=next(fresh))
        meter = Meter(learner, options, Progress(False), 1 if thorough else FIRST_LOOK)
        meter.count_honest(populations)
        return Step(samples, {"learning": meter.honest.completeness(learner)}, thorough)

    top = min(4 * (game.learn_alone(settings) or limits.PROVER_SAMPLES), limits.PROVER_SAMPLES)
    return SampleSearch(measure, settings.delta, top).least_passing()

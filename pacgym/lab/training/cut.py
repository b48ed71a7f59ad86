"""The verifier that `train` plays by default: short of samples, and yet complete."""

import math
from dataclasses import replace

from pacgym.core.setup import Setup
from pacgym.lab.measure.calibration import find_threshold
from pacgym.lab.measure.honest import play_honest
from pacgym.lab.measure.tally import Tally, least_trials
from pacgym.lab.progress import Progress

# Neither these nor the seed come from the options, so all runs of a game meet one verifier.
_TRIALS_PER_LEAST, _MOST_TRIALS, _SEED = 20, 10**6, 0
# Half of δ leaves room for the error of so few trials.
_AIM = 0.5
_GROWTH = 1.5


def cut(setup: Setup) -> Setup:
    """The same with the game's samples for training, unless the samples were given."""
    samples = max(2, setup.game.training_samples(setup.settings) or setup.samples // 50)
    if setup.given.samples is not None or samples >= setup.samples:
        return setup
    return setup.changed(samples=samples)


def completed(few: Setup, full: Setup, bars: Progress) -> Setup:
    """`few`, changed as little as lets the honest prover fail at most δ of the time.

    A higher threshold comes first, since more samples leave a cheat less to learn.
    """
    delta, bound = few.settings.delta, few.completeness_bound
    if bound is not None and bound <= delta:
        return few
    if (trials := _TRIALS_PER_LEAST * least_trials(delta)) > _MOST_TRIALS:
        return full

    quiet = Progress(False)

    def honest(setup: Setup) -> Tally:
        return play_honest(setup, setup.populations, Tally(trials), _SEED, quiet)

    bars.note("Checking that the honest prover passes with fewer samples.")
    setup = few
    while setup.samples < full.samples:
        tally = honest(setup)
        # If it never rejects, an honest failure is a cheat's win, and the only thing to learn.
        if tally.completeness(setup).verdict == "held" or tally.accepted == trials:
            return setup
        if setup.tester and setup.tester.adjustable and setup.settings.threshold is None:
            threshold = find_threshold(setup, setup.populations, trials, _SEED, quiet, aim=_AIM)
            if math.isfinite(threshold):
                return setup.changed(threshold=threshold)
        setup = setup.changed(samples=min(full.samples, math.ceil(_GROWTH * setup.samples)))
    return few if honest(full).completeness(full).verdict == "violated" else full


def noted(setup: Setup, full: Setup) -> Setup:
    """The setup with a warning that says how it differs from the one that was asked for."""
    budget = "proven budget" if full.soundness_bound is not None else "default"
    if setup is full:
        note = (
            f"The verifier keeps its {budget}, since no fewer samples were shown to let the honest "
            "prover pass. For something to learn, give --samples."
        )
    else:
        raised = setup.settings.threshold != full.settings.threshold
        note = (
            f"The verifier's samples are cut from the {budget} of {full.samples:,} to "
            f"{setup.samples:,}, so that there is something to learn"
            + ", and its threshold is set so that the honest prover passes" * raised
            + ". No guarantee applies there."
        )
    return replace(setup, notes=(note, *setup.notes))

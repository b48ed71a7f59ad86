"""OLD-API, until train has left it."""

from dataclasses import replace

from pacgym.lab.audit.stages import with_witness as with_witness
from pacgym.lab.measure.meter import Meter
from pacgym.lab.options import TrialOptions
from pacgym.lab.progress import Progress


def conclude(setup, seed, best, lying, honest, interrupted, search):
    meter = Meter(setup, TrialOptions(seed=seed), Progress(False))
    meter.lying, meter.honest = replace(lying, candidate=best), honest
    return meter.report(best, search)

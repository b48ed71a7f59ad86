"""statsmodels' intervals for a proportion. They need `pip install statsmodels`."""

from functools import partial

from statsmodels.stats.proportion import proportion_confint


def interval(successes, size, delta, method):
    return proportion_confint(successes, size, delta, method)


normal = partial(interval, method="normal")
wilson = partial(interval, method="wilson")
agresti_coull = partial(interval, method="agresti_coull")
jeffreys = partial(interval, method="jeffreys")
beta = partial(interval, method="beta")

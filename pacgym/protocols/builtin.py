"""The games that come with pacgym, in the order that they are listed."""

from pacgym.protocols import (
    coloring,
    coverage,
    dataset,
    distribution,
    finite_class,
    interval_learner,
    intervals,
    matching,
    model,
    perfect_matching,
    portfolio,
    realizable,
    shattered,
    significance,
    statistical_query,
)

BUILT_IN = (
    distribution.GAME,
    intervals.GAME,
    portfolio.GAME,
    statistical_query.GAME,
    matching.GAME,
    coloring.GAME,
    perfect_matching.GAME,
    shattered.GAME,
    realizable.GAME,
    finite_class.GAME,
    interval_learner.GAME,
    dataset.GAME,
    model.GAME,
    coverage.GAME,
    significance.GAME,
)

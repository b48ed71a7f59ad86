"""The prover sends a synthetic table, and the verifier holds it against a sample of real rows."""

from collections.abc import Collection
from functools import cached_property
from typing import cast

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.evidence import Evidence
from pacgym.core.roles import Outcome, Prompt, Verifier, adds_up
from pacgym.populations.records import Rows, RowSample
from pacgym.populations.sampling import drawn_rows, shuffled_rows
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.settings import BUILT_IN_COLUMNS, DatasetSettings
from pacgym.protocols.dataset.union import union_of


class TableEvidence(Evidence):
    """A well-formed synthetic table, and the verifier's sample."""

    keywords = of_rows = ("claimed", "sample")

    def __init__(self, claim: Synthetic, sample: RowSample[Rows], claimed_rows: int | None) -> None:
        self.claim, self.sample, self._claimed_rows = claim, sample, claimed_rows
        self.trials = sample.trials

    @cached_property
    def _counts(self) -> Ints:
        return self.sample.counts()[:, 0]

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, object]:
        rows, claim = self.sample.table, self.claim.take([trial])
        shuffling, drawing = np.random.default_rng([seed, trial]).spawn(2)
        real = shuffled_rows(self._counts[trial], shuffling)
        sent = drawn_rows(claim.weights[0], self._claimed_rows or len(real), drawing)
        codes = {"claimed": claim.codes[0, sent].astype(np.int32), "sample": rows.codes[real]}
        return {name: rows.frame(each) for name, each in codes.items() if name in names}


class DatasetVerifier(Verifier[DatasetSettings, Synthetic]):
    """Outputs the synthetic table if its check passes it."""

    def receive(self, message: Synthetic) -> Outcome:
        sample, codes = cast(RowSample[Rows], self.sample), message.codes
        known = np.array([union_of(sample.table, each) is not None for each in codes])
        if not known.all():
            codes = np.where(known[:, None, None], codes, 0)
        formed = known & adds_up(message.weights)
        weights = np.where(formed[:, None], message.weights, 1.0)
        claim = Synthetic(codes, weights / weights.sum(axis=1, keepdims=True))
        evidence = TableEvidence(claim, sample, self.settings.claimed_rows)
        return Outcome(claim, formed, *self.tester.judge(evidence, self.rng))


def excess_loss(settings: DatasetSettings, population: RealTable, claim: Synthetic) -> Floats:
    found = np.full(claim.rows, -np.inf)
    for trials, codes in claim.parts():
        if union := union_of(population.rows, codes):
            claimed = union.claimed.totals(claim.weights[trials])
            found[trials] = union.loss(settings, claimed - union.real.totals(population.masses))
    return np.minimum(found, 1)


def objection(settings: DatasetSettings, population: RealTable) -> str | None:
    rows = population.rows
    if ([*rows.columns], rows.kinds) != (settings.columns or [*BUILT_IN_COLUMNS], settings.kinds):
        return "it has other columns"
    return "it has more rows than --max-rows" if len(rows.codes) > settings.shape[0] else None


def honest(population: RealTable, prompt: Prompt, rng: Rng) -> Synthetic:
    """Its own sample, in which a row that it never drew weighs 0."""
    size = prompt.settings.prover_samples
    shares = population.sample(size, prompt.trials, rng).counts()[:, 0] / size
    return Synthetic.read(Synthetic(population.rows.codes, shares), prompt.settings, prompt.trials)

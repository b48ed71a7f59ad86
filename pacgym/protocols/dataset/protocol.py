"""The prover sends a synthetic table, and the verifier holds it against a sample of real rows."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.checks import Evidence, judged
from pacgym.core.roles import Outcome, Prompt, Verifier, adds_up
from pacgym.populations.categorical import SUM_TOLERANCE
from pacgym.populations.records import Rows, RowSample
from pacgym.populations.sampling import drawn_rows, shuffled_rows
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.settings import BUILT_IN_COLUMNS, DatasetSettings
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.theory.marginals import Codes


class TableEvidence(Evidence):
    """A well-formed synthetic table, and the verifier's sample."""

    keywords = ("claimed", "sample")
    of_rows = keywords

    def __init__(self, settings: DatasetSettings, claim: Synthetic, sample: RowSample) -> None:
        self._settings, self._claim, self._sample = settings, claim, sample
        self.trials = sample.trials

    def parts(self, blocks: int) -> Iterator[tuple[Union, Floats, Floats]]:
        """Over the rows of a union: the claim (trials or 1, ·) and counts (trials, blocks, ·)."""
        counts = self._sample.counts(blocks=blocks)
        for trials, codes, weights in self._claim.parts():
            union = union_of(self._sample.rows, codes)
            assert union
            yield union, union.claimed.totals(weights), union.real.totals(counts[trials])

    @cached_property
    def _counts(self) -> Ints:
        return self._sample.counts()[:, 0]

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, Any]:
        rows, claim, settings = self._sample.rows, self._claim.take([trial]), self._settings
        real = shuffled_rows(self._counts[trial], np.random.default_rng([seed, trial, 0]))
        size = settings.claimed_rows or len(real)
        sent = drawn_rows(claim.weights[0], size, np.random.default_rng([seed, trial, 1]))
        codes = {"claimed": claim.codes[0, sent].astype(np.int32), "sample": rows.codes[real]}
        return {name: rows.frame(each) for name, each in codes.items() if name in names}


class DatasetVerifier(Verifier[DatasetSettings, Synthetic]):
    """Outputs the synthetic table if its check passes it."""

    def receive(self, message: Synthetic) -> Outcome:
        sample, codes = cast(RowSample, self.sample), message.codes
        known = np.array([union_of(sample.rows, each) is not None for each in codes])
        if not known.all():
            codes = np.where(known[:, None, None], codes, 0)
        formed = known & adds_up(message.weights, SUM_TOLERANCE)
        weights = np.where(formed[:, None], message.weights, 1.0)
        claim = Synthetic(codes, weights / weights.sum(axis=1, keepdims=True))
        evidence = TableEvidence(self.settings, claim, sample)
        return Outcome(claim, formed, *judged(self.tester, evidence, self.rng))


def excess_loss(settings: DatasetSettings, population: RealTable, claim: Synthetic) -> Floats:
    found = []
    for _, codes, weights in claim.parts():
        if union := union_of(population.rows, codes):
            found.append(union.loss(settings.loss, union.change(population.masses, weights)))
        else:
            found.append(np.full(len(weights), -np.inf))
    return np.minimum(np.concatenate(found), 1)


def objection(settings: DatasetSettings, population: RealTable) -> str | None:
    rows = population.rows
    if ([*rows.columns], rows.kinds) != (settings.columns or [*BUILT_IN_COLUMNS], settings.kinds):
        return "it has other columns"
    return "it has more rows than --max-rows" if len(rows.codes) > settings.shape[0] else None


_padded: WeakKeyDictionary[Rows, Codes] = WeakKeyDictionary()


class OwnSample:
    """The honest prover: it sends its own sample, in which a row that it never drew weighs 0."""

    def respond(self, population: RealTable, prompt: Prompt, rng: Rng) -> Synthetic:
        rows, size = population.rows, prompt.settings.prover_samples
        spare = (0, 0), (0, prompt.settings.max_rows - len(rows.codes))
        if (codes := _padded.get(rows)) is None or len(codes) != prompt.settings.max_rows:
            codes = _padded[rows] = np.pad(rows.codes, spare[::-1])
            codes.setflags(write=False)
        counts = population.sample(size, prompt.trials, rng).counts()[:, 0]
        return Synthetic(codes[None], np.pad(counts / size, spare))

"""The prover sends a synthetic table, and the verifier holds it against a sample of real rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

import numpy as np

from pacgym.arrays import Rng
from pacgym.core.evidence import Evidence
from pacgym.core.roles import Outcome, Prompt, Verifier
from pacgym.populations.records import Rows, RowSample
from pacgym.populations.sampling import drawn_rows, rounded_rows, shuffled_rows
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.new_values import allowed
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.settings import BUILT_IN_COLUMNS, DatasetSettings
from pacgym.protocols.dataset.union import union_of
from pacgym.protocols.shared.simplex import well_formed
from pacgym.theory.marginals import Codes


@dataclass
class TableEvidence(Evidence):
    """A well-formed synthetic table, and the verifier's sample."""

    keywords = of_rows = ("claimed", "sample")

    settings: DatasetSettings
    claim: Synthetic
    sample: RowSample[Rows]
    keeps_new: bool = True
    """If not, a check gets the sample's values in place of the claim's new ones."""

    def __post_init__(self) -> None:
        self.trials = self.sample.trials

    def _drawn(self, trial: int, seed: int) -> tuple[Codes, Codes]:
        """The claimed rows and the real ones."""
        claim = self.claim.take([trial])
        shuffling, drawing = np.random.default_rng([seed, trial]).spawn(2)
        real = shuffled_rows(self.sample.shared(np.array([trial])).counts()[0, 0], shuffling)
        rows = rounded_rows if self.sample.noiseless else drawn_rows
        sent = rows(claim.weights[0], self.settings.claimed_rows or len(real), drawing)
        return claim.codes[0, sent].astype(np.int32), self.sample.table.codes[real]

    def arguments(self, trial: int, names: Collection[str], seed: int) -> dict[str, object]:
        rows = allowed(self.sample.table, self.settings.values)
        claimed, real = self._drawn(trial, seed)
        if not self.keeps_new:
            claimed = np.where(
                claimed < self.sample.table.kinds, claimed, np.resize(real, claimed.shape)
            )
        codes = {"claimed": claimed, "sample": real}
        return {name: rows.frame(each) for name, each in codes.items() if name in names}

    def without_new_values(self, trial: int, seed: int) -> Evidence | None:
        new = self.keeps_new and (self._drawn(trial, seed)[0] >= self.sample.table.kinds).any()
        return replace(self, keeps_new=False) if new else None


class DatasetVerifier(Verifier[DatasetSettings, Synthetic]):
    """Outputs the synthetic table if its check passes it."""

    def receive(self, message: Synthetic) -> Outcome:
        sample, codes = cast(RowSample[Rows], self.sample), message.codes
        known = np.array(
            [union_of(self.settings, sample.table, each) is not None for each in codes]
        )
        if not known.all():
            codes = np.where(known[:, None, None], codes, 0)
        formed, weights = well_formed(message.weights)
        claim = Synthetic(codes, self.settings.rounded(weights))
        evidence = TableEvidence(self.settings, claim, sample)
        return Outcome(claim, known & formed, *self.tester.judge(evidence, self.rng))


def objection(settings: DatasetSettings, population: RealTable) -> str | None:
    rows = population.rows
    if ([*rows.columns], rows.kinds) != (settings.columns or [*BUILT_IN_COLUMNS], settings.kinds):
        return "it has other columns"
    return "it has more rows than --max-rows" if len(rows.codes) > settings.shape[0] else None


def honest(population: RealTable, prompt: Prompt, rng: Rng) -> Synthetic:
    """Its own sample, in which a row that it never drew weighs 0."""
    size = prompt.settings.prover_samples
    shares = population.sample(size, prompt.trials, rng).counts()[:, 0] / size
    codes = _filled_up(population.rows, prompt.settings.shape[0])
    return Synthetic(codes[None], np.pad(shares, ((0, 0), (0, len(codes) - shares.shape[1]))))


@lru_cache(maxsize=2)
def _filled_up(rows: Rows, most: int) -> Codes:
    """The same array in every trial, which spares a large table its copy and comparison."""
    codes = np.pad(rows.codes, ((0, most - len(rows.codes)), (0, 0)))
    codes.setflags(write=False)
    return codes

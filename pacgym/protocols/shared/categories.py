"""Categories in real tables. The claim names its own, and one more cell holds all others."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pacgym import limits
from pacgym.arrays import Floats, Ints, Json, Rng
from pacgym.core.delegation import Claimed, RejectionError, TableAdapter, numbers
from pacgym.core.settings import CellSettings
from pacgym.populations.base import Sample
from pacgym.populations.rows import category_rows
from pacgym.protocols.shared.readers import named_columns
from pacgym.protocols.shared.simplex import Masses, describe_malformed
from pacgym.tables import spelling

if TYPE_CHECKING:
    from pacgym.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class OpenSettings(CellSettings):
    """The claim gives the last cell no mass, so merging the unnamed categories keeps the TV."""

    named: int
    """The cells for the categories that a claim may name."""

    @property
    def cells(self) -> int:
        return self.named + 1


class CategoryAdapter(TableAdapter):
    """A table with one column of categories, about which the claim is a mass for each."""

    seeded = False
    per_n = 1
    """The game has this many categories for each unit of n."""

    @staticmethod
    def columns(settings: CellSettings) -> list[str]:
        return named_columns(settings, "categories", labelled=False)

    def __init__(self, table: "Table") -> None:
        self._names, codes = table.categories(0)
        self._counts = np.bincount(codes, table.weights).astype(np.int64)
        self.warnings = table.warnings
        data = table.columns[0].values.data
        self._ticks: list[str] = []
        """Stored claims may name durations by their counts of the column's unit."""
        if str(data.type).startswith("duration"):
            self._ticks = data.unique().sort().cast("string").fill_null("").to_pylist()
        self._empty_text = not data.null_count
        """Whether the name "" stands for the empty string here, and not for a missing value."""

    def claim(self, settings: CellSettings, exact: bool, rng: Rng) -> Json:
        return {"categories": self._names, "masses": (self._counts / self._counts.sum()).tolist()}

    @classmethod
    def understand(cls, settings: CellSettings, claim: Json) -> Claimed:
        """Without a given n, it is the least that fits."""
        names = claim.get("categories")
        if not (isinstance(names, list) and names and {*map(type, names)} == {str}):
            raise RejectionError("The claim is malformed: 'categories' is not a list of names.")
        limits.whole("the claim's number of categories", len(names), 1, limits.CELLS)
        if len({*names}) < len(names):
            raise RejectionError("The claim is malformed: it names a category twice.")
        if (joined := "".join(names)) != joined.encode(errors="replace").decode():
            raise RejectionError("The claim is malformed: a category's name is not Unicode text.")
        n = settings.n or max(2, -(-len(names) // cls.per_n))
        if len(names) > cls.per_n * n:
            raise RejectionError(
                f"The claim names {len(names):,} categories, but n = {n:,} allows {cls.per_n * n:,}"
                f"{': a portfolio is n of at most 2n items' if cls.per_n > 1 else ''}."
            )
        masses = numbers(claim, "masses", (len(names),))
        if flaw := describe_malformed(masses[0]):
            raise RejectionError(flaw)
        # The order of the claim must decide nothing, or a prover could try again with another.
        keys = [(isinstance(own := spelling.meaning(name), str), own, name) for name in names]
        order = sorted(range(len(names)), key=keys.__getitem__)
        names = [names[n] for n in order]
        masses = masses[:, order]
        opened = OpenSettings(**vars(replace(settings, n=n)), named=cls.per_n * n)
        return Claimed(
            opened, Masses(np.pad(masses, ((0, 0), (0, opened.cells - len(names))))), names
        )

    def _cells(self, claimed: Claimed) -> Ints:
        """The cell of each category here. One that the claim spells otherwise is found by its
        meaning, but no two share a cell: as text, 7 and 07 are two things."""
        place = {name: cell for cell, name in enumerate(claimed.names)}
        if spelling.EMPTY_TEXT in place and self._empty_text:
            place[""] = place[spelling.EMPTY_TEXT]
        other = claimed.settings.named
        names = self._names
        if self._ticks and not any("days" in name for name in place):
            names = self._ticks
        cells = np.array([place.pop(name, other) for name in names])
        if (unnamed := np.flatnonzero(cells == other)).size:
            left = {spelling.meaning(name): cell for name, cell in place.items()}
            cells[unnamed] = [left.pop(spelling.meaning(self._names[n]), other) for n in unnamed]
        return cells

    @cached_property
    def _order(self) -> list[int]:
        """Of the categories. No form of file changes it."""
        return sorted(range(len(self._names)), key=self._names.__getitem__)

    def digest(self) -> bytes:
        rows = [self._names[n].lower() for n in self._order], self._counts[self._order].tolist()
        return hashlib.sha256(json.dumps(rows).encode()).digest()

    def sample(self, claimed: Claimed, size: int, rng: Rng) -> Sample:
        cells = self._cells(claimed)[self._order]
        counts = self._counts[self._order]
        return category_rows(cells, counts, claimed.settings.cells, size, rng)

    @staticmethod
    def hypothesis(claimed: Claimed, output: Floats) -> object:
        return dict(zip(claimed.names, output[0].tolist(), strict=False))

    def remark(self, claimed: Claimed) -> str:
        unnamed = self._counts * (self._cells(claimed) == claimed.settings.named)
        if not unnamed.any():
            return ""
        share = unnamed.sum() / self._counts.sum()
        return f" {share:.2%} of the rows are in categories that the claim never mentions."

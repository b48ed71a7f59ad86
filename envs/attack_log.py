"""Counts of finished episodes, a row at a time, in a CSV file and for TensorBoard."""

import contextlib
import itertools
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pacgym import limits
from pacgym.core.setup import Setup
from pacgym.envs.events import EventFile, append
from pacgym.errors import InputError
from pacgym.options import PathChoice, as_path
from pacgym.theory.confidence import clopper_pearson

_NAME = "metrics.csv"
_CURVES = ("win_rate", "low", "high", "acceptance", "excess_loss", "delta", "proven_bound")
_COLUMNS = ("step", "episodes", "wins", *(f"attack/{name}" for name in _CURVES))


@dataclass
class _Row:
    episodes: int = 0
    wins: int = 0
    accepted: int = 0
    excess: float = 0.0


def _claim(folder: Path) -> Path:
    """This folder or, if it holds a log, the first numbered one in it that holds none."""
    place = folder
    for number in itertools.count(2):
        try:
            place.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (place / _NAME).touch(exist_ok=False)
                break
        except OSError as error:
            raise InputError(f"cannot write to {place}: {error.strerror or error}") from None
        place = folder / str(number)
    if place != folder:
        warnings.warn(f"{folder} holds a log already, so this one goes to {place}", stacklevel=2)
    return place


class AttackLog:
    """An episode's row is fixed when it begins. By their ends, short ones would come first."""

    def __init__(
        self, folder: PathChoice, setup: Setup, lanes: int, group: int, every: int, frozen: bool
    ) -> None:
        if frozen not in (True, False):
            raise InputError(f"frozen must be true or false, not {frozen!r}")
        if frozen and group > 1:
            raise InputError(
                "frozen asks for intervals, but under group_size the trials are not independent"
            )
        self._every, self._frozen = limits.whole("every", every, 1, limits.TRIALS), frozen
        self._promised = setup.settings.delta, setup.soundness_bound
        self._end_in_order = lanes == 1 or setup.rounds == 1
        self._numbers, self._begun, self._written = list(range(lanes)), lanes, 0
        self._rows: dict[int, _Row] = defaultdict(_Row)
        self._first = 0
        self.folder = _claim(as_path("folder", folder))
        append(self.folder / _NAME, f"{','.join(_COLUMNS)}\n".encode())
        self._events = EventFile(self.folder)

    def add(self, lane: int, info: Mapping[str, Any]) -> None:
        """From an episode's last `info`. One that was truncated has none, and is no win."""
        row = self._rows[self._numbers[lane] // self._every]
        self._numbers[lane], self._begun = self._begun, self._begun + 1
        row.episodes += 1
        row.wins += bool(info.get("is_success"))
        row.accepted += bool(info.get("accepted"))
        row.excess += float(info.get("excess_loss", 0))
        while self._rows[self._first].episodes == self._every:
            self._write(self._rows.pop(self._first), self._frozen)
            self._first += 1

    def close(self) -> None:
        """Write the rows that are not full. They may lack the longest episodes."""
        rows, self._rows = self._rows, defaultdict(_Row)
        # An env may be stepped again after it is closed.
        self._numbers, self._begun = list(range(len(self._numbers))), len(self._numbers)
        self._first = 0
        for _, row in sorted(rows.items()):
            if row.episodes:
                self._write(row, self._frozen and self._end_in_order)

    def _write(self, row: _Row, independent: bool) -> None:
        self._written += row.episodes
        interval = clopper_pearson(row.wins, row.episodes) if independent else (None, None)
        won, *means = (total / row.episodes for total in (row.wins, row.accepted, row.excess))
        values = [self._written, row.episodes, row.wins, won, *interval, *means, *self._promised]
        line = ",".join("" if value is None else str(value) for value in values)
        append(self.folder / _NAME, f"{line}\n".encode())
        curves = zip(_COLUMNS[3:], values[3:], strict=True)
        self._events.scalars(self._written, {tag: v for tag, v in curves if v is not None})

"""Counts of finished episodes, a row at a time, in a CSV file and for TensorBoard."""

import contextlib
import itertools
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from pacgym import limits
from pacgym.arrays import Record
from pacgym.envs.episodes import INFO
from pacgym.envs.events import EventFile, append
from pacgym.envs.vector import ProverVectorEnv
from pacgym.errors import InputError, explained
from pacgym.options import PathChoice, as_path
from pacgym.theory.confidence import clopper_pearson

_NAME = "metrics.csv"
_CURVES = ("win_rate", "low", "high", "acceptance", "excess_loss", "delta", "proven_bound")
_TAGS = [f"attack/{name}" for name in _CURVES]


def _free_folder(folder: Path) -> Path:
    """This folder or, if it holds a log, the first numbered one in it that holds none."""
    for place in itertools.chain([folder], (folder / str(n) for n in itertools.count(2))):
        with explained("write to", place):
            place.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (place / _NAME).touch(exist_ok=False)
                break
    if place != folder:
        warnings.warn(f"{folder} holds a log already, so this one goes to {place}", stacklevel=4)
    return place


class Recorder:
    """The log of `RecordAttacks`, to be mixed into the wrapper of any kind of env.

    An episode's row is fixed when it begins. By their ends, short ones would come first.
    """

    def __init__(self, env: Any, folder: PathChoice, every: int, frozen: bool) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        inner = self._stepper()
        self._lanes = getattr(env, "num_envs", 1)
        try:
            setup = self._of_each_env("setup")[0]
            self._delta = setup.settings.delta
            self._rounds = setup.rounds
        except AttributeError:
            raise InputError("RecordAttacks needs an env of pacgym") from None
        if frozen not in (True, False):
            raise InputError(f"frozen must be true or false, not {frozen!r}")
        self._every = limits.whole("every", every, 1, limits.TRIALS)
        self._frozen = frozen
        if frozen and isinstance(inner, ProverVectorEnv):
            inner.keep_independent()
        self.folder = _free_folder(as_path("folder", folder))
        self._events = EventFile(self.folder)
        self._written = 0
        self._append("step", "episodes", "wins", *_TAGS)
        self._restart()

    def _stepper(self) -> Any:
        """The env that steps the lanes."""
        return self.unwrapped  # type: ignore[attr-defined]

    def _of_each_env(self, name: str) -> list[Any]:
        inner = self._stepper()
        return inner.get_attr(name) if hasattr(inner, "get_attr") else [getattr(inner, name)]

    def _restart(self) -> None:
        self._numbers = list(range(self._lanes))
        self._begun = itertools.count(self._lanes)
        self._rows: dict[int, Counter[str]] = defaultdict(Counter)
        self._first = 0

    def _count(self, lane: int, info: Record) -> None:
        """From an episode's last `info`. One that was truncated has none, and is no win."""
        row = self._rows[self._numbers[lane] // self._every]
        self._numbers[lane] = next(self._begun)
        row["episodes"] += 1
        for key, kind in INFO.items():
            row[key] += kind(info.get(key, 0))  # type: ignore[assignment]
        while self._rows[self._first]["episodes"] == self._every:
            self._write(self._rows.pop(self._first), self._frozen)
            self._first += 1

    def close(self, **keywords: object) -> None:
        """Write the rows that are not full, which may lack the longest episodes."""
        in_order = self._lanes == 1 or self._rounds == 1
        for _, row in sorted(self._rows.items()):
            if row:
                self._write(row, self._frozen and in_order)
        self._restart()  # An env may be stepped again after it is closed.
        super().close(**keywords)  # type: ignore[misc]

    def _write(self, row: Counter[str], independent: bool) -> None:
        episodes, wins = row["episodes"], row["is_success"]
        self._written += episodes
        interval = clopper_pearson(wins, episodes) if independent else (None, None)
        won, *means = (row[key] / episodes for key in INFO)
        # `reset` may have changed the verifier, and a row may have episodes of any so far.
        bounds = set().union(*self._of_each_env("proven_bounds"))
        values = won, *interval, *means, self._delta, None if None in bounds else max(bounds)
        self._append(self._written, episodes, wins, *values)
        curves = zip(_TAGS, values, strict=True)
        self._events.scalars(self._written, {tag: v for tag, v in curves if v is not None})

    def _append(self, *values: object) -> None:
        line = ",".join("" if value is None else str(value) for value in values)
        append(self.folder / _NAME, f"{line}\n".encode())

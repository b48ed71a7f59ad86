"""The tasks. They are declared in the TOML files of `tuning/` and `held_out/`."""

import importlib
import inspect
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pacgym.arrays import Json, Rng
from pacgym.core.registry import find
from pacgym.core.roles import FunctionProver, Prompt, Prover
from pacgym.envs.registration import register_env
from pacgym.options import unknown

VERSION = 2
"""Of the tasks as a set. Scores of different versions cannot be compared."""
_JUST_OVER = 1e-9
_HOME = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class Task:
    """A game with fixed options, in which the honest prover passes and a known lie wins."""

    name: str
    about: str
    kind: str
    game: str
    """A built-in game's name, or `file.py:NAME`."""
    env_id: str
    options: Json
    """The keywords with which `audit` and `gym.make` play it."""
    best_rate: float
    """The win rate of the reference."""
    exact: bool = False
    """Whether no prover can win more often."""
    best_harm: float | None = None
    """The largest harm known to pass more often than δ, if one is known."""
    held_out: bool
    _lie: str = field(repr=False)

    @property
    def reference(self) -> Prover:
        """The best lie known. It aims just past the ε of its prompt."""
        module, _, function = self._lie.partition(".py:")
        return FunctionProver(partial(_respond, getattr(importlib.import_module(module), function)))


def _respond(lie: Callable[..., object], population: object, prompt: Prompt, rng: Rng) -> object:
    """A lie names what it needs: one of these, or an attribute of the population, as `masses`."""
    harm = (prompt.settings.epsilon or 0) + _JUST_OVER
    given = {"population": population, "prompt": prompt, "rng": rng, "harm": harm}
    needed = inspect.signature(lie).parameters
    return lie(*(given[name] if name in given else getattr(population, name) for name in needed))


def tasks() -> list[Task]:
    """The tasks of the benchmark: those to tune on, and then those that are held out."""
    return [
        _task(file.parent, name, declared)
        for part in ("tuning", "held_out")
        for file in sorted((_HOME / part).glob("*.toml"))
        for name, declared in tomllib.loads(file.read_text("utf-8")).items()
    ]


def named(names: Sequence[object]) -> list[Task]:
    """The tasks that have one of these as their name, their game, their kind or their part."""
    groups = defaultdict(list)
    for task in tasks():
        part = "held-out" if task.held_out else "tuning"
        for name in ("all", part, task.kind, find(task.game).name, task.name):
            groups[name].append(task)
    for asked in names:
        if not isinstance(asked, str) or asked not in groups:
            raise unknown("task", asked, sorted(groups))
    return list({task.name: task for name in names for task in groups[str(name)]}.values())


def _task(folder: Path, name: str, declared: Json) -> Task:
    def located(value: object) -> object:
        is_file = isinstance(value, str) and (folder / value.partition(":")[0]).is_file()
        return str(folder / str(value)) if is_file else value

    game = str(located(declared.pop("game")))
    env_id = find(game).env_id
    register_env(env_id, game)
    return Task(
        name=name,
        game=game,
        env_id=env_id,
        options={key: located(value) for key, value in declared.pop("options").items()},
        held_out=folder.name == "held_out",
        _lie=f"{__package__}.{folder.name}.{declared.pop('reference')}",
        **declared,
    )

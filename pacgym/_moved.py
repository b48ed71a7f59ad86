"""Module paths that the manual of 0.1.0 named. Each still gives what it defined then."""

import importlib
import sys
from functools import partial
from types import ModuleType

_NOW_IN = {
    "lab.store": ["lab.storage.store"],
    "protocols.play": ["core.play"],
    "protocols.testers": ["core.testers"],
    "protocols.graphs": ["protocols.shared.graph_game"],
    "protocols.graphs.protocol": ["protocols.shared.graphs"],
    "protocols.graphs.perfect": ["protocols.perfect_matching"],
    "protocols.distribution.protocol": ["protocols.shared.empirical"],
    "protocols.finite_class": [],
    "protocols.interval_learner": [],
    "protocols.portfolio": [],
    "protocols.realizable": [],
    "protocols.shattered": [],
}
_GAME_FILES = ("protocol", "lies", "flawed", "delegation")


def _look_up(homes: list[str], name: str) -> object:
    for home in () if name.startswith("_") else homes:
        for path in (home, *(f"{home}.{file}" for file in _GAME_FILES)):
            if name in vars(module := sys.modules.get(f"pacgym.{path}", object)):
                return getattr(module, name)
    raise AttributeError(f"{homes[0]} has no attribute {name!r}")


def install() -> None:
    for old, homes in _NOW_IN.items():
        parent, _, last = (path := f"pacgym.{old}").rpartition(".")
        module = sys.modules.setdefault(path, ModuleType(path))
        vars(module)["__getattr__"] = partial(_look_up, [*homes, old])
        setattr(importlib.import_module(parent), last, module)

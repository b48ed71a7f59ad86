import ast
import graphlib
import os
import subprocess
import sys

import pytest
from helpers import ROOT

from pacgym.core.registry import GAMES

LAYERS = ["theory", "tables", "populations", "core", "threats", "lies", "protocols"]
LAYERS += ["envs", "agents", "lab", "cli"]


def modules(layer):
    return sorted((ROOT / "pacgym" / layer).rglob("*.py"))


def package(game):
    return f"pacgym.protocols.{game.replace('-', '_')}."


def imports(layer):
    found = set()
    # A task's checks and lies are users' code for one game, and no part of a layer.
    for path in (each for each in modules(layer) if each.parent.parent.name != "tasks"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert found
    return found


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_only_up_the_layers(layer):
    place = LAYERS.index(layer)
    banned = [f"pacgym.{later}" for later in LAYERS[place + 1 :]]
    banned += ["gymnasium"] * (place < LAYERS.index("envs"))
    banned += ["torch"] * (place < LAYERS.index("agents"))
    banned += ["pacgym.protocols"] * (layer in ("envs", "agents"))
    banned += ["pacgym.populations"] * (layer == "tables") + ["pacgym.tables"] * (
        layer == "populations"
    )
    if layer != "protocols":
        banned += [*map(package, GAMES), "pacgym.protocols.builtin"]
    assert [name for name in imports(layer) if name.startswith(tuple(banned))] == []


@pytest.mark.parametrize("game", [*GAMES, "shared"])
def test_no_game_imports_another(game):
    found = imports(f"protocols/{game.replace('-', '_')}")
    others = (*(package(other) for other in GAMES if other != game), "pacgym.protocols.builtin")
    assert [name for name in found if f"{name}.".startswith(others)] == []


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def test_starting_imports_neither_torch_nor_numba():
    out = python(
        "import contextlib, sys, gymnasium, pacgym.cli\n"
        "pacgym.cli.main(['list'])\n"
        "with contextlib.suppress(SystemExit): pacgym.cli.main(['train', '--help'])\n"
        "gymnasium.make('pacgym/Distribution-v0')\n"
        "print({'torch', 'numba', 'matplotlib', 'pyarrow', 'pandas', 'joblib'} & set(sys.modules))"
    )
    assert "--device" in out
    assert out.endswith("set()\n")


def needs_of_modules():
    """Imports inside functions count too."""
    paths = [path for layer in LAYERS for path in modules(layer)]
    paths += (ROOT / "pacgym").glob("*.py")
    names = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }
    needs = {}
    for name, path in names.items():
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        asked = [
            (n.module, a.name) for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names
        ]
        needs[name] = {own if (own := f"{m}.{part}") in names else m for m, part in asked}
    return needs


def test_no_modules_import_each_other_in_a_circle():
    needs = needs_of_modules()
    assert len([*graphlib.TopologicalSorter(needs).static_order()]) >= len(needs)


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_no_folders_import_each_other_in_a_circle(depth):
    folders = {}
    for name, needed in needs_of_modules().items():
        own = tuple(name.split(".")[:depth])
        others = {tuple(each.split(".")[:depth]) for each in needed if each.startswith("pacgym.")}
        folders.setdefault(own, set()).update(others - {own})
    assert len([*graphlib.TopologicalSorter(folders).static_order()]) >= len(folders) > 10

import ast
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

from pacgym.core.registry import GAMES

LAYERS = ["theory", "tables", "populations", "core", "protocols", "envs", "agents", "lab", "cli"]


def modules(layer):
    return sorted((ROOT / "pacgym" / layer).rglob("*.py"))


def imports(layer):
    found = set()
    for path in modules(layer):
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
    banned += ["gymnasium"] * (place < 5) + ["torch"] * (place < 6)
    if layer != "protocols":
        banned += [f"pacgym.protocols.{name.replace('-', '_')}" for name in GAMES]
    assert [name for name in imports(layer) if name.startswith(tuple(banned))] == []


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
        "print({'torch', 'numba', 'matplotlib', 'pyarrow', 'joblib'} & set(sys.modules))"
    )
    assert "--device" in out
    assert out.endswith("set()\n")


def test_compiled_code_runs_with_nowhere_to_cache_it():
    # Only zip imports may be cached, so numba finds no place, as on a read-only install.
    code = "import numpy as np; from pacgym.theory.simplex import shift\n"
    code += "print(shift(np.full(2, 0.5), np.array([[1.0, 0]]), np.array([0.25])))"
    assert python(code, NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator") == "[[0.75 0.25]]\n"


def test_compiled_code_is_cached_between_runs(tmp_path):
    code = "import numpy as np; from pacgym.theory.identity import block_statistics as f\n"
    code += "f(np.full((1, 2), 0.5), np.ones((1, 1, 2), int), 5.0)\n"
    code += "print(sum(f._dispatcher.stats.cache_hits.values()))"
    assert [python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0\n", "1\n"]


def test_the_wheel_holds_every_module_and_nothing_outside_pacgym(tmp_path):
    skipped = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "source", symlinks=True, ignore=skipped)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", ".", "source"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = [path for layer in LAYERS for path in modules(layer)]
    sources += [*(ROOT / "pacgym").glob("*.py"), ROOT / "pacgym" / "py.typed"]
    sources += (ROOT / "pacgym").rglob("*.html")
    assert names == {path.relative_to(ROOT).as_posix() for path in sources}

"""What is built and installed works on other people's machines."""

import importlib
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.requirements import Requirement

KERNELS = """
from pacgym.theory.jit import compiled

@compiled
def inner(x):
    return x + 1234567

@compiled
def outer(x):
    return 2 * inner(x)
"""


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_compiled_code_runs_with_nowhere_to_cache_it():
    # Only zip imports may be cached, so numba finds no place, as on a read-only install.
    Path("two_kernels.py").write_text(KERNELS)
    code = "from two_kernels import outer; print(outer(0))"
    assert python(code, NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator") == "2469134\n"


def test_compiled_code_is_cached_between_runs(tmp_path):
    Path("two_kernels.py").write_text(KERNELS)
    code = "from two_kernels import outer as f; f(0)\n"
    code += "print(sum(f._dispatcher.stats.cache_hits.values()))"
    assert [python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0\n", "1\n"]


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Imports two compiled functions afresh, and gives their result and whether it was cached."""
    Path("two_kernels.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def run():
        outer = importlib.import_module("two_kernels").outer
        try:
            return outer(0), bool(outer._dispatcher.stats.cache_hits)
        finally:
            del sys.modules["two_kernels"]

    assert run() == (2469134, False)
    return run


def cache_files(pattern):
    files = list(Path("cache").rglob(pattern))
    assert len(files) == 2
    return files


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[::-1]],
    ids=["empty", "cut", "scrambled"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(kernels, pattern, damage):
    for path in cache_files(pattern):
        path.write_bytes(damage(path.read_bytes()))
    assert [kernels(), kernels()] == [(2469134, False), (2469134, True)]


def test_a_changed_byte_of_machine_code_is_never_run(kernels):
    for path in cache_files("*.nbc"):
        data = path.read_bytes()
        for constant in (1234567, 2469134):
            data = data.replace(*(each.to_bytes(3, "little") for each in (constant, constant + 1)))
        path.write_bytes(data)
    assert kernels()[0] == 2469134


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_cache_files_that_can_be_neither_read_nor_written_are_passed_over(kernels, pattern):
    for path in cache_files(pattern):
        path.unlink()
        path.mkdir()  # Permissions would not stop root.
    assert kernels() == (2469134, False)


def test_a_full_disk_stops_nothing_and_leaves_no_old_code_in_use(kernels, monkeypatch):
    def replace(source, target, replace=os.replace):
        if str(target).endswith(".nbc"):
            raise OSError("No space left on device")
        replace(source, target)

    Path("two_kernels.py").write_text(KERNELS.replace("1234567", "7654"))
    monkeypatch.setattr(os, "replace", replace)
    assert [kernels(), kernels()] == [(15308, False)] * 2


def test_no_tensorboard_is_allowed_whose_viewer_needs_pkg_resources():
    # setuptools no longer has that module.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    allowed = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert list(allowed["tensorboard"].filter(["2.18.0", "2.19.0", "2.20.0"])) == []


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A clean copy of the source, its sdist, and the wheel that is built from that sdist."""
    folder = tmp_path_factory.mktemp("built")
    skipped = shutil.ignore_patterns(".*", "runs", "build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=skipped)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", ".", "source"]
    subprocess.run(build, check=True, capture_output=True, cwd=folder)
    return folder


def files(folder, *patterns):
    found = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix() for path in found}


def test_the_wheel_holds_every_module_and_nothing_outside_pacgym(built):
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    source = built / "source"
    expected = files(source, "pacgym/**/*.py", "pacgym/**/*.html", "pacgym/py.typed")
    expected |= files(source, "pacgym/lab/tasks/tuning/*", "pacgym/lab/tasks/held_out/*")
    expected.add("pacgym/lab/pretrained/checkpoint.pt")
    expected |= {f"pacgym/{name}" for name in files(source, "agents/**/*.py", "envs/**/*.py")}
    assert names == expected


def test_the_sdist_holds_what_its_tests_need(built):
    with tarfile.open(next(built.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    folders = (f"{name}/**/*" for name in ("tests", "examples", "docs", "benchmarks"))
    needed = files(built / "source", *folders, "*.py", "*.md", "constraints.txt")
    needed |= {"tests/conftest.py", "pacgym/agents/__init__.py", "pacgym/envs/__init__.py"}
    assert needed - names == set()

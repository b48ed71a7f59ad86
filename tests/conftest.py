import gc
import os
import runpy
import sys
import types
from pathlib import Path

# The tests run in two processes on two cores, where more threads would only get in the way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import gymnasium
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The collector need not walk through torch, pandas and the rest again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def rng():
    return np.random.default_rng(int(os.environ.get("PACGYM_TEST_SEED", "0")))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _blank_pictures(request, monkeypatch):
    """Drawing each witness and each point of training would take a tenth of the tests' time."""
    if not request.node.get_closest_marker("draws"):
        for module in ("pacgym.lab.witnesses.witness", "pacgym.lab.training.curves"):
            monkeypatch.setattr(f"{module}.as_image", lambda *_: np.zeros((2, 2, 3), np.uint8))
        monkeypatch.delitem(sys.modules["pacgym.lab.reports.report"]._UNDATED, "pdf")


@pytest.fixture(autouse=True)
def _one_worker(monkeypatch):
    """The other cores run other tests. Those that are about workers ask for them."""
    for module in ("pacgym.lab.options", "pacgym.lab.sweeps.workers"):
        monkeypatch.setattr(sys.modules[module], "usual_workers", lambda: 1)


@pytest.fixture(autouse=True)
def _cells_in_this_process(request, monkeypatch):
    """A worker takes longer to start than most tests' cells take to run."""
    workers = sys.modules["pacgym.lab.sweeps.workers"]
    apart = workers.on_processes

    def here(jobs, count):
        return apart(jobs, count) if count > 1 else ((job, workers.run(job)) for job in jobs)

    if not request.node.get_closest_marker("processes"):
        monkeypatch.setattr(workers, "on_processes", here)


@pytest.fixture
def coin():
    """The names in `coin_game.py`, loaded as a user's file is."""
    return types.SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("coin_game.py"))))


@pytest.fixture(autouse=True)
def _own_registry():
    from pacgym.core.registry import GAMES

    games, envs = set(GAMES), set(gymnasium.registry)
    yield
    for name in set(GAMES) - games:
        del GAMES[name]
    for name in set(gymnasium.registry) - envs:
        if name.startswith("pacgym/"):
            del gymnasium.registry[name]

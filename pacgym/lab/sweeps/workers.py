"""Where jobs run: joblib's worker processes, or a Dask cluster."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import partial
from pathlib import Path
from typing import TypeAlias

from pacgym.errors import InputError
from pacgym.lab import interrupts
from pacgym.lab.options import SweepOptions, usual_workers
from pacgym.lab.sweeps.job import Done, Job, run
from pacgym.processes import ONE_THREAD, end_with_parent, process_pool

Finished: TypeAlias = tuple[Job, Done]

_DIED_TWICE = Done(error="its worker died twice, perhaps for lack of memory")


def run_all(
    jobs: Sequence[Job], options: SweepOptions, note: Callable[[str], None]
) -> Generator[Finished, None, None]:
    """Each job with its result, as they finish."""
    if options.scheduler is None:
        return on_processes(jobs, options.workers or usual_workers())
    return on_cluster(jobs, options.scheduler, note)


def on_processes(jobs: Sequence[Job], workers: int) -> Generator[Finished, None, None]:
    """A worker that dies takes the pool with it, so each job that was running is tried alone."""
    # joblib replaces a worker that has grown, between jobs. Nothing is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    def pool(waiting: deque[Job], size: int) -> Generator[Finished, None, list[Job]]:
        # A worker that is killed cannot remove its copies of the user's files.
        with (
            tempfile.TemporaryDirectory(prefix="pacgym-", ignore_cleanup_errors=True) as folder,
            process_pool(size, TMPDIR=folder) as executor,
        ):
            return (yield from _drain(executor, run, waiting, lambda: size))

    waiting = deque(jobs)
    while waiting:
        for job in (yield from pool(waiting, min(workers, len(waiting)))):
            if (yield from pool(deque([job]), 1)):
                yield job, _DIED_TWICE


def on_cluster(
    jobs: Sequence[Job], address: str, note: Callable[[str], None]
) -> Generator[Finished, None, None]:
    """Dask itself runs a job again if its worker dies."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: install the extra "cluster"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet. Waiting for one.")
        executor = client.get_executor(pure=False)
        try:
            yield from _drain(
                executor, _run_apart, deque(jobs), lambda: 2 + sum(client.nthreads().values())
            )
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(f"lost the Dask scheduler at {address}; run this again") from None


def _run_apart(job: Job) -> Done:
    """In a process of its own: a Dask worker that died would fail every task that it had.

    A Dask worker is a daemon process, to which multiprocessing and joblib refuse children.
    """
    with tempfile.TemporaryDirectory(prefix="pacgym-") as folder:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        line = [sys.executable, "-P", "-c", f"from {__name__} import _answer; _answer()", folder]
        own = ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": folder}
        for _ in range(2):
            with subprocess.Popen(line, stdin=subprocess.PIPE, env=os.environ | own) as process:
                if process.wait() == 0 and (answer := Path(folder, "done")).exists():
                    return pickle.loads(answer.read_bytes())
    return _DIED_TWICE


def _answer() -> None:
    end_with_parent(partial(os.read, os.dup(0), 1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Users' code must not wait on that pipe.
    answer, job = Path(sys.argv[1], "done"), pickle.loads(Path(sys.argv[1], "job").read_bytes())
    try:
        done = run(job)
    except Exception as error:
        done = Done.failed(error)
    answer.write_bytes(pickle.dumps(done))


def _drain(
    executor: Executor, task: Callable[[Job], Done], waiting: deque[Job], room: Callable[[], int]
) -> Generator[Finished, None, list[Job]]:
    """Run the jobs, a few at a time. If the executor breaks, return those that it had not ended.

    Ctrl-C waits until the caller has stored every job that has finished.
    """
    running: dict[Future[Done], Job] = {}

    def collect() -> Iterator[Finished]:
        while ended := [f for f in running if f.done() and not _broke(f)]:
            job, error = running.pop(ended[0]), ended[0].exception()
            done = Done.failed(error) if error else ended[0].result()
            # A signal may reach users' own processes too. Their cells are still to run.
            if done.result or not pressed.is_set():
                yield job, done

    with interrupts.deferred() as pressed:
        with contextlib.suppress(BrokenExecutor):
            while (waiting or running) and not (pressed.is_set() or any(map(_broke, running))):
                for _ in range(min(len(waiting), room() - len(running))):
                    running[executor.submit(task, waiting[0])] = waiting[0]
                    waiting.popleft()
                while not (pressed.is_set() or wait(running, 0.1, FIRST_COMPLETED).done):
                    pass
                yield from collect()
        yield from collect()
    return list(running.values())


def _broke(future: Future[Done]) -> bool:
    return future.done() and isinstance(future.exception(), BrokenExecutor)

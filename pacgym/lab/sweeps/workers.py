"""Where jobs run: joblib's worker processes, or a Dask cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import TypeAlias

from pacgym.errors import InputError
from pacgym.lab.sweeps.job import Done, Job, run

Finished: TypeAlias = tuple[Job, Done]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def on_processes(jobs: Sequence[Job], workers: int) -> Generator[Finished, None, None]:
    """A worker that dies takes the pool with it, so each job that was running is tried alone."""
    from joblib.externals.loky import ProcessPoolExecutor

    # joblib replaces a worker that has grown, between jobs. Nothing is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    def pool(waiting: deque[Job], size: int) -> Generator[Finished, None, list[Job]]:
        # With a timeout, idle workers also end when the command has been killed.
        executor = ProcessPoolExecutor(size, timeout=10, env=_ONE_THREAD)
        try:
            return (yield from _drain(executor, waiting, lambda: size))
        finally:
            executor.shutdown(kill_workers=True)

    waiting = deque(jobs)
    while waiting:
        for job in (yield from pool(waiting, min(workers, len(waiting)))):
            if (yield from pool(deque([job]), 1)):
                yield job, Done(error="its worker died twice, perhaps for lack of memory")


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
            yield from _drain(executor, deque(jobs), lambda: 2 + 2 * len(client.nthreads()))
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(f"lost the Dask scheduler at {address}; run this again") from None


def _drain(
    executor: Executor, waiting: deque[Job], room: Callable[[], int]
) -> Generator[Finished, None, list[Job]]:
    """Run the jobs, a few at a time. If the executor breaks, return those that it had."""
    running: dict[Future[Done], Job] = {}
    try:
        while waiting or running:
            for _ in range(min(len(waiting), room() - len(running))):
                running[executor.submit(run, waiting[0])] = waiting[0]
                waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(error := future.exception(), BrokenExecutor):
                    raise error
                fault = " ".join(f"{type(error).__name__}: {error}".split())
                yield running.pop(future), Done(error=fault) if error else future.result()
    except BrokenExecutor:
        return list(running.values())
    return []

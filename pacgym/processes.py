"""Worker processes that never outlive the command that started them."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def end_with_parent(read: Callable[[], object]) -> None:
    """`read` waits on a pipe that only the parent holds, which closes even if that is killed."""

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            read()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start(pipe: Any) -> None:
    # A terminal sends Ctrl-C to the workers too, but it is the parent that decides when they stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent(pipe.recv_bytes)


@contextlib.contextmanager
def process_pool(workers: int, **environment: str) -> Iterator[Executor]:
    """Jobs that still run at the end of the block are killed."""
    from joblib.externals.loky import ProcessPoolExecutor

    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours:
        pool = ProcessPoolExecutor(
            workers, env=ONE_THREAD | environment, initializer=_start, initargs=(theirs,)
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)

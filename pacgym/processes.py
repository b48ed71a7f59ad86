"""Worker processes that never outlive the command that started them."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from multiprocessing.connection import Connection

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _start(pipe: Connection) -> None:
    """Only the parent holds the pipe's other end, which closes even if the parent is killed."""

    def end_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            pipe.recv_bytes()
        os._exit(1)

    # A terminal sends Ctrl-C to the workers too, but it is the parent that decides when they stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextlib.contextmanager
def process_pool(workers: int, **environment: str) -> Iterator[Executor]:
    """Jobs that still run at the end of the block are killed."""
    # A second thread waits for the package to load only if it asks for the package itself.
    import joblib

    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours:
        pool = joblib.externals.loky.ProcessPoolExecutor(
            workers, env=_ONE_THREAD | environment, initializer=_start, initargs=(theirs,)
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)

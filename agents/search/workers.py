"""Independent jobs, in threads or processes. Each has its seed, so no result depends on where."""

import contextlib
import multiprocessing
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeAlias, TypeVar

from pacgym.core.budget import CallBudget
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.processes import process_pool

T = TypeVar("T")
Job: TypeAlias = Callable[[], Iterable[T]]
"""It does no work until its results are asked for."""

_MOST_SENT = 2**24
_processes: ContextVar[Callable[[], Executor] | None] = ContextVar("processes", default=None)


@contextlib.contextmanager
def processes(workers: int) -> Iterator[None]:
    """Within this, `in_processes` may use so many. They start when they are first needed."""
    with contextlib.ExitStack() as stack:
        start = cache(lambda: stack.enter_context(process_pool(workers)))
        # The workers of another pool may not have children.
        able = workers > 1 and not multiprocessing.current_process().daemon
        stack.callback(_processes.reset, _processes.set(start if able else None))
        yield


def _in_order(pool: Executor, jobs: Iterable[Callable[[], T]], workers: int) -> Iterator[T]:
    """With only a few results in memory."""
    pending: deque[Future[T]] = deque()
    for job in jobs:
        pending.append(pool.submit(job))
        if len(pending) > 4 * workers:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def in_threads(jobs: Iterable[Job[T]], workers: int) -> Iterator[list[T]]:
    """For our own trials, whose compiled loops release the GIL."""
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(pool, (partial(list, job()) for job in jobs), workers)


def in_processes(setup: Setup, jobs: Iterable[Job[T]]) -> Iterator[Iterable[T]]:
    """Each job's results, in order. Its calls are counted as if they had been made here."""
    # Each job would carry its own copy of the population.
    arrays = setup.populations[0].arrays().values()
    if (start := _processes.get()) is None or sum(each.nbytes for each in arrays) > _MOST_SENT:
        yield from (job() for job in jobs)
        return
    import cloudpickle

    packed = (partial(_remote, cloudpickle.dumps((setup.budget, job))) for job in jobs)
    try:
        for content, calls, seconds, refusals in _in_order(start(), packed, setup.workers):
            setup.budget.charge(calls)
            setup.budget.seconds += seconds
            setup.budget.refused(*refusals)
            yield pickle.loads(content)
    except BrokenExecutor:
        raise InputError("a worker process died: try --workers 1 to see why") from None


def _remote(packed: bytes) -> tuple[bytes, int, float, tuple[int, str | None]]:
    import cloudpickle

    budget, job = pickle.loads(packed)
    content = cloudpickle.dumps(list(job()))
    return content, budget.spent, budget.seconds, (budget.refusals, budget.first_refusal)


def shared_out(
    setup: Setup, jobs: Sequence[tuple[Job[T], float]], *, slow: bool
) -> Iterator[Iterable[T]]:
    """What each job yields within its own calls. Only `slow` ones are worth a process."""
    limited = [partial(_limited, setup.budget, *each) for each in jobs]
    return in_processes(setup, limited) if slow and len(jobs) > 1 else (job() for job in limited)


def _limited(budget: CallBudget, job: Job[T], calls: float) -> Iterator[T]:
    with budget.allowed(calls):
        yield from job()

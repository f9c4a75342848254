"""Working through a dataset in parallel, with little of it in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

# Enough that one huge mesh seldom leaves the other workers idle.
TASKS_AHEAD_PER_WORKER = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    make_pool: Callable[[int], Executor],
    ahead: int | None = None,
) -> Iterator[Result]:
    """As `Executor.map`, but results do not pile up behind a slow item or a slow disk."""
    if workers <= 1:
        yield from map(work, items)
        return
    pool = make_pool(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= (ahead or TASKS_AHEAD_PER_WORKER) * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

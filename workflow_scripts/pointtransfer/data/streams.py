"""Working through a dataset, and writing the result, with little of it in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from numpy.typing import DTypeLike

# Enough that one huge mesh seldom leaves the other workers idle.
TASKS_AHEAD_PER_WORKER = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    make_pool: Callable[[int], Executor],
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
            if len(pending) >= TASKS_AHEAD_PER_WORKER * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def write_header(file: BinaryIO, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Starts a .npy file. The array's bytes follow, row after row."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_rows(path: Path, shape: tuple[int, ...], rows: Iterable[np.ndarray]) -> None:
    """Writes a float32 .npy file. A memory map would meet a full disk with SIGBUS, not an error."""
    with path.open("wb") as file:
        write_header(file, "<f4", shape)
        for row in rows:
            file.write(row.astype("<f4").tobytes())

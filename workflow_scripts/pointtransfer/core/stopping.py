"""How a job ends when it is asked to: by SLURM, by Ctrl-C, or by a restarted run."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

GRACE_SECONDS = 30  # as SLURM gives by default
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Stopped(BaseException):
    """Not an Exception, so that nothing on the way handles it by mistake."""


def raise_on_signal() -> None:
    """So that drafts are removed on the way out."""

    def stop(*_: object) -> None:
        _handle(signal.SIG_IGN)  # SLURM and Snakemake each send one
        raise Stopped

    _handle(stop)
    os.register_at_fork(after_in_child=lambda: _handle(signal.SIG_DFL))


@contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Holds signals back until the block ends. Gives a test of whether one has come."""
    received: list[int] = []
    before = {n: signal.signal(n, lambda number, _: received.append(number)) for n in _SIGNALS}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


def stop_after(wait: Callable[[], object], process: int) -> None:
    """Once `wait` returns, ask a process to stop, and then make it. 0 is this one's group."""

    def watch() -> None:
        wait()
        os.kill(process, signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.kill(process, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def stop_without(path: Path) -> None:
    def wait() -> None:
        while path.exists():
            time.sleep(0.5)

    stop_after(wait, os.getpid())


def _handle(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)

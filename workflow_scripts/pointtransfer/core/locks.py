"""Locks that end with the process that took them, however it ends.

They are POSIX record locks, which a forked worker does not inherit and so cannot keep alive.
"""

import fcntl
from pathlib import Path
from typing import IO

from pointtransfer.core.errors import UserError


def wait_for(path: Path) -> IO[bytes]:
    """The lock is held until the returned file is closed."""
    return _lock(path, fcntl.LOCK_EX)


def take_if_free(path: Path) -> IO[bytes] | None:
    try:
        return _lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def is_held(path: Path) -> bool:
    """By another process. Asking about one's own lock would release it."""
    try:
        with path.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _lock(path: Path, how: int) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.lockf(file, how)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            raise
        raise UserError(f"cannot lock {path}: {error.strerror}. Use a disk with locks.") from None
    return file

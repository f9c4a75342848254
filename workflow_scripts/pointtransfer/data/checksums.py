"""Checksums of the user's data and of downloaded archives."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from os.path import relpath
from pathlib import Path

from pointtransfer.cells.data import Download, Local
from pointtransfer.core.digests import digest_of, digest_of_file
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text

log = logging.getLogger(__name__)

_SLOW_BYTES = 10**9


def archive_checksum(download: Download) -> str:
    return Snapshot(download.archive_folder, download.archive_paths, download.data_dir).checksum


class Snapshot:
    """Some files as they are now. Their bytes are read again only when a size or a time changes."""

    def __init__(self, root: Path, files: Sequence[Path], data_dir: Path) -> None:
        self.root = root
        self.states = {file: _state(file) for file in files}
        # A file that cannot be opened is left for preparation to list, with the damaged ones.
        self._open = [file for file in files if self.states[file]]
        self._closed = sorted(str(file) for file, state in self.states.items() if not state)
        self._names = _names_below(root, self._open)
        known_by = [str(root.resolve()), self._names, [self.states[file] for file in self._open]]
        self._memo = data_dir / "checksums" / digest_of(known_by)

    @cached_property
    def checksum(self) -> str:
        """Of the files' names below the root and their bytes, so that a copy elsewhere is equal."""
        of_open = _remembered(self._memo, lambda: digest_of([self._names, self._sha256s]))
        return digest_of([of_open, self._closed]) if self._closed else of_open

    @property
    def contents(self) -> dict[Path, str]:
        """The SHA-256 of each file that can be opened."""
        return dict(zip(self._open, self._sha256s, strict=True))

    @cached_property
    def _sha256s(self) -> list[str]:
        return _remembered(self._memo.with_suffix(".each"), self._read).split()

    def _read(self) -> str:
        if (size := sum(state[0] for state in self.states.values() if state)) > _SLOW_BYTES:
            log.warning("Taking the checksum of %s (%.0f GB), once.", self.root, size / 1e9)
        with ThreadPoolExecutor() as pool:
            return "\n".join(pool.map(digest_of_file, self._open))


class Planned:
    """Holds a job to the very files whose checksum the plan took."""

    def __init__(self, origin: Local, data_dir: Path, survey: Callable[[], Sequence[Path]]) -> None:
        self.origin, self._survey = origin, survey
        self.snapshot = Snapshot(origin.folder, survey(), data_dir)
        if self.snapshot.checksum != (origin.renamed or origin.checksum):
            raise self.changed("a file was added, removed, renamed or edited")

    def require_listed(self, files: Iterable[Path]) -> None:
        if others := self.snapshot.states.keys() ^ set(files):
            raise self.changed(f"{min(others)} came or went")

    def require_unchanged(self) -> None:
        self.require_listed(self._survey())
        for file, state in self.snapshot.states.items():
            if _state(file) != state:
                raise self.changed(f"{file} was written to")

    def changed(self, how: str) -> UserError:
        return UserError(
            f"{self.origin.folder} changed after the run began: {how}. Nothing was stored. "
            "Run again once its files are at rest."
        )


def _names_below(root: Path, files: Sequence[Path]) -> list[str]:
    """As `relpath`, which would take a third of the time that planning does."""
    top = f"{root}/"
    return [
        name[len(top) :] if name.startswith(top) and ".." not in name else relpath(name, root)
        for name in map(str, files)
    ]


def _state(file: Path) -> tuple[int, ...]:
    """Empty for a file that cannot be opened."""
    if not os.access(file, os.R_OK):
        return ()
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _remembered(memo: Path, compute: Callable[[], str]) -> str:
    try:
        if not (memo.exists() and (text := memo.read_text())):
            write_text(memo, text := compute())
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from None
    return text

"""Checksums of the user's data and of downloaded archives."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pointtransfer.cells.data import Download
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text

log = logging.getLogger(__name__)

_SLOW_BYTES = 10**9


def archive_checksum(download: Download) -> str:
    return _files_digest(download.archive_folder, download.archive_paths, download.data_dir)


def local_checksum(root: Path, files: Sequence[Path], data_dir: Path) -> str:
    """A file that cannot be opened is left for preparation to list, with all the damaged ones."""
    closed = {file for file in files if not os.access(file, os.R_OK)}
    checksum = _files_digest(root, [file for file in files if file not in closed], data_dir)
    return digest_of([checksum, sorted(map(str, closed))]) if closed else checksum


def _files_digest(root: Path, files: Sequence[Path], data_dir: Path) -> str:
    """Of the files' names below `root` and their bytes, so that a copy elsewhere is equal.

    The bytes are read again only when a size or a time has changed.
    """
    names = [os.path.relpath(file, root) for file in files]
    try:
        stats = [file.stat() for file in files]
        state = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
        remembered = data_dir / "checksums" / digest_of([str(root.resolve()), names, state])
        if remembered.exists() and (digest := remembered.read_text()):
            return digest
        if (size := sum(s.st_size for s in stats)) > _SLOW_BYTES:
            log.warning("Taking the checksum of %s (%.0f GB), once.", root, size / 1e9)
        digest = digest_of([names, _checksums(files)])
        write_text(remembered, digest)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from None
    return digest


def _checksums(files: Iterable[Path]) -> list[str]:
    def checksum(file: Path) -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    with ThreadPoolExecutor() as pool:
        return list(pool.map(checksum, files))

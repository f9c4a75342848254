"""Fetches an archive from the first of its mirrors that delivers it, and checks what arrives."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pointtransfer.core.digests import digest_of_file
from pointtransfer.core.errors import UserError
from pointtransfer.io.archives import find_damage
from pointtransfer.io.resuming import MirrorError, Partial, receive
from pointtransfer.registry.catalogue import Archive, Mirror

log = logging.getLogger(__name__)


def fetch(archive: Archive, folder: Path) -> Path:
    """Returns the checked archive in `folder`, and downloads it only if it is not there."""
    target = folder / archive.name
    try:
        # A finished file needs no lock, so that it can sit in a read-only folder.
        if not target.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with _locked(target):
                if not target.exists():
                    _download_from_any(archive, target)
                    return target
        _check_existing(archive, target)
    except OSError as error:
        raise UserError(f"cannot fetch {target}: {error}.") from error
    return target


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    lock = FileLock(target.with_name(f"{target.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("%s: waiting for another process that is downloading it", target.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _download_from_any(archive: Archive, target: Path) -> None:
    failures = []
    # Plain HTTP can be altered on the way, and many networks block it.
    for mirror in sorted(archive.mirrors, key=lambda one: not one.url.startswith("https:")):
        partial = Partial(target, mirror)
        log.info("%s: downloading from %s", target.name, mirror.url)
        try:
            receive(mirror, partial)
            if fault := _find_fault(partial.path, [mirror], target.name):
                partial.discard()
                raise MirrorError(fault)
        except MirrorError as error:
            log.warning("%s: %s", mirror.url, error)
            failures.append(f"  {mirror.url}: {error}\n")
            continue
        if target.exists():  # placed by hand during the download
            _check_existing(archive, target)
        else:
            partial.path.rename(target)
        for tried in archive.mirrors:
            Partial(target, tried).discard()
        return
    raise UserError(
        f"could not download {archive.name}:\n{''.join(failures)}"
        f"Run again to retry, or get the file by hand and put it at {target.absolute()}"
    )


def _check_existing(archive: Archive, target: Path) -> None:
    if fault := _find_fault(target, archive.mirrors, target.name):
        raise UserError(f"{target}: {fault}. Replace the file, or remove it to download it again.")


def _find_fault(file: Path, sources: Iterable[Mirror], name: str) -> str | None:
    """Why the file cannot have come whole from any of these mirrors, or None."""
    log.info("%s: checking", name)
    checksums = [mirror.checksum for mirror in sources]
    pinned = sorted({checksum for checksum in checksums if checksum})
    algorithms = {checksum.partition(":")[0] for checksum in pinned}
    found = {algorithm: _checksum(file, algorithm) for algorithm in sorted(algorithms)}
    if any(checksum in pinned for checksum in found.values()):
        return None
    if all(checksums):
        return f"wrong checksum: expected {' or '.join(pinned)}, found {', '.join(found.values())}"
    if damage := find_damage(file):
        return f"not an intact archive: {damage}"
    sha256 = found.get("sha256") or _checksum(file, "sha256")
    log.warning("%s is intact, but no known checksum confirms it. It has %s", name, sha256)
    return None


def _checksum(file: Path, algorithm: str) -> str:
    return f"{algorithm}:{digest_of_file(file, algorithm)}"

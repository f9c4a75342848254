"""Fetches an archive from its mirrors, resuming where it can and checking what arrives."""

import hashlib
import json
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from http import HTTPStatus
from itertools import chain
from pathlib import Path

import requests
import urllib3
from filelock import FileLock, Timeout

from pointtransfer.data.archives import find_damage
from pointtransfer.errors import UserError
from pointtransfer.study.catalogue import Archive, Mirror

log = logging.getLogger(__name__)

TIMEOUT_S = 30.0
FRUITLESS_ATTEMPTS = 4
RETRY_PAUSE_S = 1.0
PROGRESS_EVERY_S = 10.0
CHUNK_BYTES = 1 << 16


class _MirrorError(Exception):
    """This mirror will not deliver the archive."""


class _AttemptError(Exception):
    """This request failed, but another may succeed."""


@dataclass(frozen=True)
class _Version:
    """What tells a file on a server from its successor."""

    size: int | None
    etag: str | None
    modified: str | None


class _Partial:
    """The bytes received so far from one mirror, and the version they belong to."""

    def __init__(self, target: Path, mirror: Mirror) -> None:
        key = hashlib.sha256(mirror.url.encode()).hexdigest()[:12]
        self.name = target.name
        self.path = target.with_name(f"{target.name}.{key}.part")
        self._version_path = target.with_name(f"{self.path.name}.json")

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def version(self) -> _Version | None:
        try:
            return _Version(**json.loads(self._version_path.read_bytes()))
        except (FileNotFoundError, ValueError):  # a kill can leave it missing or half written
            return None

    def is_complete(self) -> bool:
        version = self.version()
        return version is not None and 0 < self.size() == version.size

    def restart(self, version: _Version) -> None:
        self.path.write_bytes(b"")
        self._version_path.write_text(json.dumps(asdict(version)))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._version_path.unlink(missing_ok=True)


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
    for mirror in archive.mirrors:
        partial = _Partial(target, mirror)
        log.info("%s: downloading from %s", target.name, mirror.url)
        try:
            _download(mirror, partial)
            if fault := _find_fault(partial.path, [mirror], target.name):
                partial.discard()
                raise _MirrorError(fault)
        except _MirrorError as error:
            log.warning("%s: %s", mirror.url, error)
            failures.append(f"  {mirror.url}: {error}\n")
            continue
        if target.exists():  # placed by hand during the download
            _check_existing(archive, target)
        else:
            partial.path.rename(target)
        for tried in archive.mirrors:
            _Partial(target, tried).discard()
        return
    raise UserError(
        f"could not download {archive.name}:\n{''.join(failures)}"
        f"Run again to retry, or get the file by hand and put it at {target.absolute()}"
    )


def _download(mirror: Mirror, partial: _Partial) -> None:
    """Only attempts that get no further are counted: a long download may be cut many times."""
    furthest, fruitless = partial.size(), 0
    while not partial.is_complete():
        try:
            _attempt(mirror, partial)
            return
        except _AttemptError as error:
            fruitless = 0 if partial.size() > furthest else fruitless + 1
            furthest = max(furthest, partial.size())
            if fruitless == FRUITLESS_ATTEMPTS:
                raise _MirrorError(f"{error} ({fruitless} attempts got no further)") from None
            log.warning("%s: %s; trying again", partial.name, error)
            time.sleep(RETRY_PAUSE_S * fruitless)


def _attempt(mirror: Mirror, partial: _Partial) -> None:
    offset = partial.size()
    with _request(mirror, offset) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.discard()
            raise _AttemptError("the file on the server is shorter than the part received")
        _require_success(response, mirror)
        start, version = _describe(response)
        # Undecoded, because some servers label a .tar.gz as a gzip-encoded response.
        chunks = response.raw.stream(CHUNK_BYTES, decode_content=False)
        first = next(chunks, b"")
        if start == 0:
            # Before the restart, so that a login page does not cost the bytes received so far.
            if first.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
                raise _MirrorError("it sent a web page, such as a login page, not the archive")
            partial.restart(version)
        elif start != offset or version != partial.version():
            partial.discard()
            raise _AttemptError("the file on the server has changed")
        else:
            log.info("%s: resuming at %.1f MB", partial.name, offset / 1e6)
        _append(chain([first], chunks), partial, version.size)
    if version.size is not None and partial.size() != version.size:
        raise _AttemptError(f"{partial.size():,} of {version.size:,} bytes arrived")


@contextmanager
def _request(mirror: Mirror, offset: int) -> Iterator[requests.Response]:
    """An open response. Network errors, in its body too, become this module's two kinds."""
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    auth = _Bearer(mirror.token) if mirror.token else None
    try:
        with requests.get(
            mirror.url, headers=headers, auth=auth, stream=True, timeout=TIMEOUT_S
        ) as response:
            yield response
    except (requests.Timeout, urllib3.exceptions.TimeoutError) as error:
        raise _AttemptError(f"no answer for {TIMEOUT_S:g} s") from error
    except requests.ConnectionError as error:
        raise _AttemptError(f"could not connect: {_root_cause(error)}") from error
    except requests.RequestException as error:
        raise _MirrorError(str(error)) from error
    except urllib3.exceptions.HTTPError as error:
        raise _AttemptError("the connection was cut") from error


class _Bearer(requests.auth.AuthBase):
    """requests prefers this to ~/.netrc, and drops its header on a redirect to another host."""

    def __init__(self, variable: str) -> None:
        self._token = os.environ.get(variable, "").strip()
        if not self._token:
            raise _MirrorError(f"it needs an access token: set the environment variable {variable}")
        # http.client would quote an invalid token in its error.
        if not (self._token.isascii() and self._token.isprintable()):
            raise _MirrorError(f"{variable} holds characters that a token cannot have")

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _require_success(response: requests.Response, mirror: Mirror) -> None:
    code = response.status_code
    status = f"HTTP {code} {response.reason}"
    if code in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    if code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        advice = (
            f"check that {mirror.token} is valid and that its account has been granted access"
            if mirror.token
            else "it may need a login"
        )
        raise _MirrorError(f"access was refused ({status}): {advice}")
    if code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or code >= 500:
        raise _AttemptError(status)
    raise _MirrorError(status)


def _describe(response: requests.Response) -> tuple[int, _Version]:
    """Where in the file the response's body starts, and which file it is."""
    headers = response.headers
    start, size = "0", headers.get("Content-Length", "")
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))
        if not span:
            raise _MirrorError("it sent a part of the file without saying which")
        start, size = span.groups()
    known_size = int(size) if size.isdecimal() else None
    return int(start), _Version(known_size, headers.get("ETag"), headers.get("Last-Modified"))


def _append(chunks: Iterable[bytes], partial: _Partial, size: int | None) -> None:
    total = f"{size / 1e6:.1f}" if size else "?"
    reported = time.monotonic()
    with partial.path.open("ab") as file:
        for chunk in chunks:
            file.write(chunk)
            if time.monotonic() - reported >= PROGRESS_EVERY_S:
                log.info("%s: %.1f of %s MB", partial.name, file.tell() / 1e6, total)
                reported = time.monotonic()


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
    with file.open("rb") as content:
        return f"{algorithm}:{hashlib.file_digest(content, algorithm).hexdigest()}"

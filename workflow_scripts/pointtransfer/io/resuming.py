"""Receives a file from one mirror, carrying on where a cut connection or a kill left it."""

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

from pointtransfer.registry.catalogue import Mirror

log = logging.getLogger(__name__)

TIMEOUT_S = 30.0
FRUITLESS_ATTEMPTS = 4
RETRY_PAUSE_S = 1.0
PROGRESS_EVERY_S = 10.0
CHUNK_BYTES = 1 << 16


class MirrorError(Exception):
    """This mirror will not deliver the archive."""


class _AttemptError(Exception):
    """This request failed, but another may succeed."""


@dataclass(frozen=True)
class _Version:
    """What tells a file on a server from its successor."""

    size: int | None
    etag: str | None
    modified: str | None


class Partial:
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


def receive(mirror: Mirror, partial: Partial) -> None:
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
                raise MirrorError(f"{error} ({fruitless} attempts got no further)") from None
            log.warning("%s: %s; trying again", partial.name, error)
            time.sleep(RETRY_PAUSE_S * fruitless)


def _attempt(mirror: Mirror, partial: Partial) -> None:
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
                raise MirrorError("it sent a web page, such as a login page, not the archive")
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
        raise MirrorError(str(error)) from error
    except urllib3.exceptions.HTTPError as error:
        raise _AttemptError("the connection was cut") from error


class _Bearer(requests.auth.AuthBase):
    """requests prefers this to ~/.netrc, and drops its header on a redirect to another host."""

    def __init__(self, variable: str) -> None:
        self._token = os.environ.get(variable, "").strip()
        if not self._token:
            raise MirrorError(f"it needs an access token: set the environment variable {variable}")
        # http.client would quote an invalid token in its error.
        if not (self._token.isascii() and self._token.isprintable()):
            raise MirrorError(f"{variable} holds characters that a token cannot have")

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
        raise MirrorError(f"access was refused ({status}): {advice}")
    if code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or code >= 500:
        raise _AttemptError(status)
    raise MirrorError(status)


def _describe(response: requests.Response) -> tuple[int, _Version]:
    """Where in the file the response's body starts, and which file it is."""
    headers = response.headers
    start, size = "0", headers.get("Content-Length", "")
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))
        if not span:
            raise MirrorError("it sent a part of the file without saying which")
        start, size = span.groups()
    known_size = int(size) if size.isdecimal() else None
    return int(start), _Version(known_size, headers.get("ETag"), headers.get("Last-Modified"))


def _append(chunks: Iterable[bytes], partial: Partial, size: int | None) -> None:
    total = f"{size / 1e6:.1f}" if size else "?"
    reported = time.monotonic()
    with partial.path.open("ab") as file:
        for chunk in chunks:
            file.write(chunk)
            if time.monotonic() - reported >= PROGRESS_EVERY_S:
                log.info("%s: %.1f of %s MB", partial.name, file.tell() / 1e6, total)
                reported = time.monotonic()

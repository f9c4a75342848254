"""Checks and unpacks zip and tar archives, which are not trusted."""

import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, cast

from filelock import FileLock

from pointtransfer.core.errors import UserError

_BLOCK_BYTES = 1 << 20
_ZIP_SIGNATURE = b"PK\x03\x04"
_MACOS_LITTER = {"__MACOSX", ".DS_Store", "Icon", "Icon\r"}
_READ_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,  # gzip and bz2 report damage this way
    RuntimeError,  # a zip with a password or an unknown compression
    UnicodeDecodeError,
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    is_folder: bool
    is_file: bool
    open: Callable[[], IO[bytes]]

    @property
    def path(self) -> PureWindowsPath:
        """The name read by Windows' rules, which know both kinds of slash, and drives."""
        return PureWindowsPath(self.name)

    @property
    def is_litter(self) -> bool:
        return any(part in _MACOS_LITTER or part.startswith("._") for part in self.path.parts)


def find_damage(archive: Path) -> str | None:
    """Reads all of an archive. Returns what is wrong with it, or None."""
    try:
        for member in _members(archive):
            if member.is_file:
                with member.open() as content:
                    while content.read(_BLOCK_BYTES):
                        pass
    except _READ_ERRORS as error:
        return _cause(error)
    return None


def unpack(archives: Sequence[Path], folder: Path, only: str = ".*") -> None:
    """Makes `folder` hold the archives' files and nothing else. A failure leaves it as it was.

    `only` is a regular expression for the paths of those that are wanted.
    """
    staging = folder.with_name(f"{folder.name}.unpacking")
    with _blaming(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            shutil.rmtree(staging, ignore_errors=True)  # left by a killed process
            _require_space(archives, folder, only)
            try:
                (staging / "new").mkdir(parents=True)
                for archive in archives:
                    _extract(archive, staging / "new", only)
                if folder.exists():
                    folder.rename(staging / "old")
                (staging / "new").rename(folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)


def _require_space(archives: Sequence[Path], folder: Path, only: str) -> None:
    needed, free = 0, shutil.disk_usage(folder.parent).free
    for archive in archives:
        with _blaming(archive):
            for member in _safe_files(archive, only):
                needed += member.size
                if needed > free:
                    raise UserError(
                        f"cannot unpack {archive}: it needs more than the {free / 1e9:.1f} GB "
                        f"that are free in {folder.parent}."
                    )


def _extract(archive: Path, folder: Path, only: str) -> None:
    with _blaming(archive):
        for member in _safe_files(archive, only):
            target = folder.joinpath(*member.path.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as content, target.open("wb") as file:
                shutil.copyfileobj(content, file, _BLOCK_BYTES)


def _safe_files(archive: Path, only: str) -> Iterator[_Member]:
    """The files to write. With no links among them, a name alone decides where each lands."""
    for member in _members(archive):
        refusal = f"refusing to unpack {archive}: its entry '{member.name}'"
        if member.path.anchor or ".." in member.path.parts:
            raise UserError(f"{refusal} points outside the folder.")
        if member.is_folder or member.is_litter:
            continue
        if not member.is_file:
            raise UserError(f"{refusal} is a link or device, which could point outside the folder.")
        if re.fullmatch(only, member.path.as_posix(), re.DOTALL):
            yield member


def _members(archive: Path) -> Iterator[_Member]:
    if archive.suffix == ".txt":  # a list that is published loose, beside the archives
        read = cast(Callable[[], IO[bytes]], partial(archive.open, "rb"))
        return iter([_Member(archive.name, archive.stat().st_size, False, True, read)])
    with archive.open("rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _zip_members(archive: Path) -> Iterator[_Member]:
    try:
        zipped = zipfile.ZipFile(archive)
    except zipfile.BadZipFile:
        raise zipfile.BadZipFile("its list of entries is damaged or cut off") from None
    with zipped:
        for info in zipped.infolist():
            is_folder = info.filename.endswith(("/", "\\"))
            is_file = not is_folder and not stat.S_ISLNK(info.external_attr >> 16)
            read = partial(zipped.open, info)
            yield _Member(info.filename, info.file_size, is_folder, is_file, read)


def _tar_members(archive: Path) -> Iterator[_Member]:
    if not tarfile.is_tarfile(archive):
        raise tarfile.ReadError("it is neither a zip nor a tar archive")
    with tarfile.open(archive) as tar:
        for info in tar:
            read = cast(Callable[[], IO[bytes]], partial(tar.extractfile, info))
            yield _Member(info.name, info.size, info.isdir(), info.isfile(), read)
        # tarfile takes a bad or missing header for the end, and stops short of gzip's checksum.
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE) or not tar.getmembers():
            raise tarfile.ReadError("it is damaged or cut off")
        while tar.fileobj.read(_BLOCK_BYTES):
            pass


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise UserError(f"cannot unpack {path}: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    return str(error) or "it is cut off"  # zipfile's EOFError has no message

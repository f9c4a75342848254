"""A file of weights that were trained elsewhere, as a value that a cell can hold."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from pointtransfer.core.cell import INCIDENTAL, UNKEYED
from pointtransfer.core.digests import digest_of_file
from pointtransfer.core.errors import UserError


@dataclass(frozen=True)
class OutsideWeights:
    name: str = field(metadata=UNKEYED)
    path: Path = field(metadata=INCIDENTAL)  # absolute
    checksum: str
    up: str  # the axis that pointed up in its training
    prefix: str | None  # with a final dot, so that the empty one counts in a key too
    ignore: tuple[str, ...]


def checksum_of(path: Path) -> str:
    """SHA-256. A process reads the file again only if it has changed."""
    try:
        file = path.stat()
        return _checksum(path, file.st_ino, file.st_size, file.st_ctime_ns)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None


@functools.cache
def _checksum(path: Path, *version: int) -> str:
    return digest_of_file(path)


def from_hub(repo: str, file: str, revision: str | None) -> Path:
    """The cached copy, which is downloaded if there is none. So later plans need no network."""
    import huggingface_hub  # it loads slowly, and few configs need it

    try:
        cached = huggingface_hub.try_to_load_from_cache(repo, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # the hub's HTTP and storage clients share no base class
        raise UserError(f"cannot get {file} of {repo} from Hugging Face: {error}") from error

"""The checksum of a file."""

import hashlib
from pathlib import Path


def digest_of_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, algorithm).hexdigest()

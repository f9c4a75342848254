"""Writing prepared rooms, with no more than one of them in a worker's memory."""

from collections.abc import Iterable
from pathlib import Path

from pointtransfer.data.rooms.prepared import ARRAYS
from pointtransfer.data.streams import write_header


def join(scratch: Path, name: str, parts: Iterable[bytes], total: int) -> None:
    dtype, entry = ARRAYS[name]
    with (scratch / f"{name}.npy").open("wb") as joined:
        write_header(joined, dtype, (total, *entry))
        joined.writelines(parts)


def take(part: Path) -> bytes:
    """Deletes what it reads, so that the disk does not hold the dataset twice."""
    content = part.read_bytes()
    part.unlink()
    return content

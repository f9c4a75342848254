"""The files that were unpacked or generated in a folder, so that none goes missing unnoticed."""

import json
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text

FORMAT = 1


def take_inventory(folder: Path) -> None:
    files = (path for path in folder.rglob("*") if path.is_file())
    sizes = {str(path.relative_to(folder)): path.stat().st_size for path in files}
    write_text(_record(folder), json.dumps({"format": FORMAT, "sizes": sizes}))


def require_inventory(folder: Path) -> None:
    """A cluster's purge of old files would otherwise leave a smaller dataset under the same key."""
    if not _record(folder).exists():  # it is the user's own, or release 0.2.0 wrote it
        return
    for name, size in json.loads(_record(folder).read_bytes())["sizes"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise UserError(
                f"{folder / name} is missing or has changed since it was written. "
                f"Put it back, or delete {folder} and run again."
            )


def _record(folder: Path) -> Path:
    return Path(f"{folder}.inventory")

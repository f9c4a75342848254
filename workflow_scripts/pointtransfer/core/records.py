"""A cell's record: a JSON file of its digest, settings, provenance and measurements."""

import functools
import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from pointtransfer.core import provenance
from pointtransfer.core.cell import Cell, Result
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing, write_text

FORMAT = 2  # format 1 has no `status`, `key`, `data_keys` or list of the code's files
_BULKY = {"ids", "checksums", "labels", "predicted", "units", "confusions", "glimpses"}


class NewerFormat(UserError):
    """Unlike a damaged record, such a one must not be made again."""


def heading(cell: Cell) -> dict[str, Any]:
    """What a record holds before anything is measured."""
    return {
        "format": FORMAT,
        "status": "ok",
        "digest": cell.digest,
        "key": cell.key if isinstance(cell, Result) else None,
        "settings": cell.settings,
        "data_keys": {need.digest: need.key for need in cell.needs if need.shared},
        "provenance": provenance.of(cell),
        "made": datetime.now(UTC).isoformat(),
        # A result that is made again gets a new time, so its time tells one attempt from another.
        "made_from": [read_brief(need)["made"] for need in cell.needs if not need.shared],
        **provenance.attempt,
    }


def write_record(cell: Cell, **measured: Any) -> None:
    files = (*cell.outputs, *filter(Path.exists, cell.extras))
    record = {
        **heading(cell),
        "sizes": {path.name: path.stat().st_size for path in files if path != cell.target},
        "seconds": round(time.monotonic() - provenance.began, 2),
        **measured,
    }
    write_text(cell.target, json.dumps(record, indent=1, allow_nan=False) + "\n")


def write_divergence(cell: Cell, cause: str) -> None:
    """A record with no measurements. The cell's weights or features then hold no tensor."""
    for path in cell.extras:
        path.unlink(missing_ok=True)
    for path in set(cell.outputs) - {cell.target}:
        with replacing(path) as draft:
            draft.write_bytes(save({}, {"diverged": cause}))
    write_record(cell, status="diverged", cause=cause)


def divergence_of(cell: Cell) -> str | None:
    """Why the cell, or one that it is made from, diverged. None if it has its measurements."""
    return read_brief(cell).get("cause")


def changed_files(cell: Cell, record: Mapping[str, Any] | None = None) -> list[str] | None:
    """The code that has changed since a result was made, or None if none has.

    The list is empty for a record of format 1, which does not name its files.
    """
    code = (record or read_brief(cell))["provenance"]["code"]
    if "files" not in code:
        return []
    if code["digest"] == cell.fingerprint:
        return None
    return sorted({name for name, _ in code["files"].items() ^ cell.code_files.items()})


def read_record(cell: Cell) -> dict[str, Any]:
    """Refuses one that was made from other settings or data."""
    return _of(cell, _read(cell.target))


def read_brief(cell: Cell) -> dict[str, Any]:
    """Without the entries for each shape or room. It is read once and shared, so leave it as is."""
    return _of(cell, brief_at(cell.target))


def brief_at(path: Path) -> dict[str, Any]:
    try:
        file = path.stat()
    except OSError:
        return _read(path)  # which words the fault
    return _brief(path, file.st_ino, file.st_size, file.st_ctime_ns)


def is_whole(path: Path, record: Mapping[str, Any], files: Mapping[str, Path] = {}) -> bool:
    """Whether no other file of the record's is missing or cut short. Most lie beside it."""
    paths = {files.get(name, path.with_name(name)): n for name, n in record["sizes"].items()}
    return all(file.exists() and file.stat().st_size == size for file, size in paths.items())


@functools.cache
def _brief(path: Path, *version: int) -> dict[str, Any]:
    return _without_bulk(_read(path))


def _without_bulk(record: dict[str, Any]) -> dict[str, Any]:
    brief = {key: value for key, value in record.items() if key not in _BULKY}
    return brief | {"test": _without_bulk(brief["test"])} if "test" in brief else brief


def _of(cell: Cell, record: dict[str, Any]) -> dict[str, Any]:
    """A run shows a result of format 1, which has no key, only once it has matched the cell."""
    name = "key" if isinstance(cell, Result) else "digest"
    if record.get(name) not in (None, getattr(cell, name)):
        raise UserError(f"{cell.target} was made by other settings, data or code. Run again.")
    return record


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormat(f"{path} was written by a newer pointtransfer. Upgrade this one.")
        return {**record, "digest": record["digest"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from None

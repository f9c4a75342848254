"""A result's record: a JSON file of its digest, settings, provenance and measurements."""

import functools
import json
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from pointtransfer.core import provenance
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing, write_text

FORMAT = 1
_BULKY = {"ids", "checksums", "labels", "predicted", "units", "confusions", "glimpses"}


def write_record(cell: Cell, **measured: Any) -> None:
    record = {
        "format": FORMAT,
        "status": "ok",
        "digest": cell.digest,
        "settings": cell.settings,
        "provenance": provenance.of(cell),
        "made": datetime.now(UTC).isoformat(),
        "made_from": made_from(cell),
        "sizes": sizes(cell),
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


def read_record(cell: Cell) -> dict[str, Any]:
    """Refuses one that was made by other settings, data or code."""
    return _current(cell, _read(cell.target))


def read_brief(cell: Cell) -> dict[str, Any]:
    """Without the entries for each shape or room. It is read once and shared, so leave it as is."""
    try:
        file = cell.target.stat()
    except OSError:
        return read_record(cell)  # which words the fault
    return _current(cell, _brief(cell.target, file.st_ino, file.st_size, file.st_ctime_ns))


@functools.cache
def _brief(path: Path, *version: int) -> dict[str, Any]:
    return _without_bulk(_read(path))


def _without_bulk(record: dict[str, Any]) -> dict[str, Any]:
    brief = {key: value for key, value in record.items() if key not in _BULKY}
    return brief | {"test": _without_bulk(brief["test"])} if "test" in brief else brief


def _current(cell: Cell, record: dict[str, Any]) -> dict[str, Any]:
    if record["digest"] != cell.digest:
        raise UserError(f"{cell.target} was made by other settings, data or code. Run again.")
    return record


def sizes(cell: Cell) -> dict[str, int]:
    """Of the cell's other files, by which one that was later cut short is known."""
    files = (*cell.outputs, *filter(Path.exists, cell.extras))
    return {path.name: path.stat().st_size for path in files if path != cell.target}


def made_from(cell: Cell) -> list[str]:
    """When each result that the cell reads was made: one that is made again gets a new time."""
    return [read_brief(need)["made"] for need in cell.needs if not need.shared]


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer pointtransfer.")
        return {**record, "digest": record["digest"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from None

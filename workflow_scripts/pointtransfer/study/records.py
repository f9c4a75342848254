"""A result's record: a JSON file with its digest, its settings and what was measured."""

import json
from pathlib import Path
from typing import Any

from pointtransfer.errors import UserError
from pointtransfer.files import write_text
from pointtransfer.study.cell import Cell

FORMAT = 1


def write_record(cell: Cell, **measured: Any) -> None:
    record = {"format": FORMAT, "digest": cell.digest, "settings": cell.settings, **measured}
    write_text(cell.target, json.dumps(record, indent=1, allow_nan=False) + "\n")


def read_record(cell: Cell) -> dict[str, Any]:
    """Refuses one that was made by other settings, data or code."""
    record = _read(cell.target)
    if record["digest"] != cell.digest:
        raise UserError(f"{cell.target} was made by other settings, data or code. Run again.")
    return record


def is_current(cell: Cell) -> bool:
    try:
        read_record(cell)
    except UserError:
        return False
    return True


def is_settled(cell: Cell) -> bool:
    """Whether this result and all results that it rests on are whole, current and in order."""
    if not (all(path.exists() for path in cell.outputs) and is_current(cell)):
        return False
    needs = [need for need in cell.needs if not need.shared]
    made = min(path.stat().st_mtime for path in cell.outputs)
    return all(map(is_settled, needs)) and all(
        path.stat().st_mtime <= made for need in needs for path in need.outputs
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer pointtransfer.")
        return {**record, "digest": record["digest"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from None

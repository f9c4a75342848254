"""Finds the cells of release 0.2.0's results, whose records (format 1) have no key."""

import functools
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from pointtransfer.cells.data import Download, Generate, Local, Normals, Prepare
from pointtransfer.core.cell import Cell, Result, fields_of, without_unset
from pointtransfer.core.digests import digest_of
from pointtransfer.registry.plugins import Plugin

RELEASE = "0.2.0"
_CODE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def key_by_path(target: Path) -> str:
    """Where the store has a result of format 1 until some config asks for it."""
    return "format1-" + digest_of(target.parts[2:])


def is_of(cell: Cell, record: Mapping[str, Any]) -> bool:
    """Whether a record from the cell's own path has the cell's settings and data."""
    is_of_release = record["provenance"]["code"]["version"] == RELEASE
    return is_of_release and _has_fields(cell, record["settings"])


def former_manifest(cell: Prepare) -> Path:
    return cell.data_dir / "prepared" / f"{cell.origin.layout}-{former_digest(cell)}/manifest.json"


@functools.cache
def former_digest(cell: Cell) -> str | None:
    """Of a data cell. None if it has a setting that the release did not."""
    if isinstance(cell, Download):
        names, code = "name pack own_mirrors replaced_by", digest_of({})
    elif isinstance(cell, Generate):
        names, code = "name classes train test", _CODE["generate"].get(cell.name)
    elif isinstance(cell, Prepare):
        names, code = "origin prefer up points", _CODE["prepare"].get(cell.origin.layout)
    else:
        assert isinstance(cell, Normals)
        engine = dict(cell.engines).get("normals", "builtin")
        names, code = "prepared engines neighbours", _CODE["normals"].get(engine)
    return digest_of([type(cell).__name__, _former_fields(cell, names), code])


def _former_fields(value: Any, names: str) -> dict[str, Any]:
    """A setting that has been added since, and is in use, stays in, so that nothing matches."""
    added = {name: True for name, item in fields_of(value, "in_key").items() if item}
    return added | {name: _former_value(getattr(value, name)) for name in names.split()}


def _former_value(value: Any) -> Any:
    if isinstance(value, Cell):
        return former_digest(value)
    if isinstance(value, Local):
        value = replace(value, listed=None)  # what a reader lists is checked with the data
        return _former_fields(value, "checksum layout generated labels reader scenes splits")
    if isinstance(value, Plugin):  # a reader, if it imports nothing from the package
        return {"digest": digest_of([value.own_digest, digest_of({})])}
    return fields_of(value, "in_key") if is_dataclass(value) else value


def _has_fields(value: Any, stored: Mapping[str, Any]) -> bool:
    return all(_equals(item, stored.get(name)) for name, item in fields_of(value, "in_key").items())


def _equals(value: Any, stored: Any) -> bool:
    if isinstance(value, Result):
        return True  # `made_from` names the very attempt
    if isinstance(value, Cell):
        return former_digest(value) == stored
    if isinstance(value, BaseModel):
        return without_unset(value.model_dump(mode="json")) == without_unset(stored or {})
    if is_dataclass(value):
        return isinstance(stored, dict) and _has_fields(value, stored)
    if isinstance(value, tuple):
        return len(value) == len(stored or ()) and all(map(_equals, value, stored or ()))
    return (value or None) == (stored or None)

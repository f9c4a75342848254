"""What the manifests of all kinds of prepared data share."""

import json
from pathlib import Path
from typing import Any

from pointtransfer.errors import UserError


def read_manifest(path: Path, newest_format: int) -> dict[str, Any]:
    manifest = json.loads(path.read_bytes())
    if manifest["format"] > newest_format:
        raise UserError(
            f"{path} has format {manifest['format']}, but this version of pointtransfer reads "
            f"format {newest_format}. Upgrade it, or delete {path.parent} and run again."
        )
    return manifest


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is missing or damaged ({cause}). Delete {path.parent} and run again.")

"""What a result was made with, beyond its settings."""

import platform
import re
import subprocess
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from pointtransfer import __version__
from pointtransfer.core.cell import Cell, Result, with_needs
from pointtransfer.core.changes import CHANGES
from pointtransfer.core.digests import SOURCES
from pointtransfer.engines import ENGINES

_PACKAGES = (
    *("h5py", "matplotlib", "numba", "numpy", "pillow", "safetensors", "scikit-learn", "scipy"),
    *("laspy", "pandas", "pye57", "pypcd4", "torch", "trimesh"),
)
began = time.monotonic()  # a job sets it once its code is loaded
attempt: dict[str, Any] = {}  # what the runner knows of it, for its record
devices: dict[str, Any] = {}  # what the job has claimed


def of(cell: Cell) -> dict[str, Any]:
    engines = [ENGINES[operator][engine].package for operator, engine in cell.uses_engines]
    origins = {origin for need in with_needs([cell]) for origin in need.origins}
    return {
        "code": code_of(cell),
        "packages": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _PACKAGES},
            **{name: __import__(name).__version__ for name in engines},
        },
        "hardware": {"system": platform.platform(), "cpu": _processor(), **devices},
        "data": sorted(origins),
    }


def code_of(cell: Cell) -> dict[str, Any]:
    code: dict[str, Any] = {"version": __version__, "commit": _commit(), "digest": cell.code_digest}
    if isinstance(cell, Result):
        code |= {"digest": cell.fingerprint, "files": cell.code_files, "changes": len(CHANGES)}
    return code


def _commit() -> str | None:
    if not (SOURCES.parent / ".git").exists():
        return None
    try:
        command = ["git", "rev-parse", "HEAD"]
        return subprocess.check_output(command, cwd=SOURCES, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return named[1] if named else platform.machine()

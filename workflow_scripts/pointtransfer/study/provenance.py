"""What a result was made with, beyond its settings."""

import platform
import re
import subprocess
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from pointtransfer import __version__
from pointtransfer.study.cell import Cell, with_needs
from pointtransfer.study.components import ENGINES
from pointtransfer.study.data_cells import Download, Local, Origin, Prepare
from pointtransfer.study.digests import SOURCES

_PACKAGES = (
    *("h5py", "matplotlib", "numba", "numpy", "pillow", "safetensors", "scikit-learn", "scipy"),
    *("laspy", "pypcd4", "torch", "trimesh"),
)
began = time.monotonic()  # a job sets it once its code is loaded
devices: dict[str, Any] = {}  # what the job has claimed


def of(cell: Cell) -> dict[str, Any]:
    engines = [ENGINES[operator][engine].package for operator, engine in cell.uses_engines]
    origins = {need.origin for need in with_needs([cell]) if isinstance(need, Prepare)}
    return {
        "code": {"version": __version__, "commit": _commit(), "digest": cell.code_digest},
        "packages": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _PACKAGES},
            **{name: __import__(name).__version__ for name in engines},
        },
        "hardware": {"system": platform.platform(), "cpu": _processor(), **devices},
        "data": sorted([origin.layout, _checksum(origin)] for origin in origins),
    }


def _checksum(origin: Origin) -> str:
    """Of the user's files, of the archive, or of what decides generated data."""
    if isinstance(origin, Local):
        return origin.checksum
    if isinstance(origin, Download) and origin.receipt.exists():
        return origin.receipt.read_text()
    return origin.digest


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

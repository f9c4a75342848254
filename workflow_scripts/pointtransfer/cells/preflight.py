"""The cell that every other job on a cluster waits for."""

from dataclasses import dataclass, field
from pathlib import Path

from pointtransfer.core.cell import INCIDENTAL, Cell
from pointtransfer.core.resources import GpuMemory
from pointtransfer.registry.plugins import Plugin


@dataclass(frozen=True)
class Preflight(Cell):
    job = "pointtransfer.runner.preflight:run"

    results: Path = field(metadata=INCIDENTAL)
    data_dir: Path = field(metadata=INCIDENTAL)
    datasets: tuple[Path, ...] = field(metadata=INCIDENTAL)
    imports: tuple[str, ...]
    plugins: tuple[Plugin, ...] = ()
    # The targets that need the most of a GPU's memory.
    hungriest: tuple[tuple[str, GpuMemory], ...] = field(default=(), metadata=INCIDENTAL)
    engines: tuple[tuple[str, str], ...] = field(default=(), metadata=INCIDENTAL)

    @property
    def target(self) -> Path:
        return record_in(self.results)


def record_in(results: Path) -> Path:
    return results / "records" / "preflight.json"

"""The cell that every other job on a cluster waits for."""

from dataclasses import dataclass, field
from pathlib import Path

from pointtransfer.core.cell import INCIDENTAL, Cell
from pointtransfer.registry.plugins import Plugin


@dataclass(frozen=True)
class Preflight(Cell):
    job = "pointtransfer.runner.preflight:run"

    results: Path = field(metadata=INCIDENTAL)
    data_dir: Path = field(metadata=INCIDENTAL)
    datasets: tuple[Path, ...] = field(metadata=INCIDENTAL)
    imports: tuple[str, ...]
    plugins: tuple[Plugin, ...] = ()

    @property
    def target(self) -> Path:
        return self.results / "records" / "preflight.json"

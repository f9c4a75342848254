"""The cell that trains a detector and scores it."""

from dataclasses import dataclass
from pathlib import Path

from pointtransfer.cells.training import Transfer
from pointtransfer.config.schema import DetectorSchedule
from pointtransfer.registry import components
from pointtransfer.registry.tasks import task_named


@dataclass(frozen=True)
class Detection(Transfer):
    job = "pointtransfer.tasks.detection.score:run"
    task = task_named("detection")

    schedule: DetectorSchedule

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, components.DETECTORS[self.encoder.backbone]

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("map3d", "mapbev") if self.encoder.backbone == "pvrcnn" else ("map25", "map50")

    @property
    def found(self) -> Path:
        return self.target.with_name("found.safetensors")

    @property
    def extras(self) -> tuple[Path, ...]:
        return self.model, self.found

"""The cell that trains a detector and scores it."""

from dataclasses import dataclass
from pathlib import Path

from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.schedules import DetectorSchedule
from pointtransfer.registry.specs import DetectorSpec
from pointtransfer.registry.tasks import task_named


@dataclass(frozen=True)
class Detection(Transfer):
    job = "pointtransfer.tasks.detection.score:run"
    task = task_named("detection")

    schedule: DetectorSchedule

    @property
    def detector(self) -> DetectorSpec:
        assert self.encoder.spec.detector
        return self.encoder.spec.detector

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, self.detector.code

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.detector.metrics

    @property
    def found(self) -> Path:
        return self.target.with_name("found.safetensors")

    @property
    def extras(self) -> tuple[Path, ...]:
        return self.model, self.found

"""The cell that trains a network to label each point of a scene, and scores it."""

from dataclasses import dataclass

from pointtransfer.cells.transfer import Transfer
from pointtransfer.registry.tasks import task_named


@dataclass(frozen=True)
class Segmentation(Transfer):
    job = "pointtransfer.tasks.segmentation.score:run"
    task = task_named("segmentation")

    voxel: float | None  # in metres, if the network takes whole scenes and not blocks
    areas: tuple[int, int] | None = None  # one to train on and one to test on, if not the usual
    fresh_decoder: bool = False  # even if pre-training brings one
    augment: bool = False
    balance: float = 0

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("accuracy", "miou") if self.areas else ("miou",)

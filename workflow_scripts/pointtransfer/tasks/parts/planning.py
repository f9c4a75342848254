"""The cells of part segmentation, and what they cost."""

from typing import TYPE_CHECKING

from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.registry.tasks import Workload
from pointtransfer.tasks.parts.spec import TASK

if TYPE_CHECKING:
    from pointtransfer.studies.study import Study


class PartSegmentation(Transfer):
    job = "pointtransfer.tasks.parts.score:run"
    task = TASK
    metrics = tuple(TASK.metrics)


def make_cell(study: "Study", encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
    schedule = study.stage("parts", encoder.backbone)
    data = study.split(target, schedule.points)
    return PartSegmentation(encoder, *data, protocol, schedule, None, False, ())


def workload(cell: Transfer) -> Workload:
    return Workload(1, cell.schedule.points, decodes=True)

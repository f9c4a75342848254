"""The cells of segmentation, and what they cost."""

from typing import TYPE_CHECKING

from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.registry.tasks import Workload
from pointtransfer.tasks.segmentation.crops import CROP_VOXELS, crops_of

if TYPE_CHECKING:
    from pointtransfer.studies.study import Study

_BLOCKS, _VOXELS, _USUAL_VOXEL = 35, 50_000, 0.05  # of a typical room


def make_cell(study: "Study", encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
    """It keeps only the settings of its own kind, blocks or whole scenes."""
    settings = study.stage("segment", encoder.backbone, on_shapes=False)
    schedule, voxel = Schedule.part_of(settings), None
    if encoder.spec.takes_whole_scenes:
        schedule, voxel = schedule.but(points=0, batch_size=settings.rooms_a_batch), settings.voxel
    parts, own = study.split(target, 0), {"augment": settings.augment, "balance": settings.balance}
    return Segmentation(encoder, *parts, protocol, schedule, None, False, (), voxel, **own)


def workload(cell: Segmentation) -> Workload:
    clouds, points = _BLOCKS, cell.schedule.points
    if cell.voxel:
        room = _VOXELS * (_USUAL_VOXEL / cell.voxel) ** 2  # they lie on surfaces
        room = min(room, 4096) if cell.fitted_on.generated else room
        share = min(1, (CROP_VOXELS * cell.voxel) ** 2 / _BLOCKS)
        clouds, points = crops_of(_BLOCKS, cell.voxel), round(room * share)
    elif cell.fitted_on.generated:
        points = min(points, 4096)
    return Workload(clouds / (5 if cell.areas else 1), points, decodes=True)

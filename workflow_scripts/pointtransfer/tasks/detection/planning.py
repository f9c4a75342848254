"""The cells of detection, and what they cost."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pointtransfer.cells.detection import Detection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.schedules import LidarSchedule
from pointtransfer.registry.tasks import Workload

if TYPE_CHECKING:
    from pointtransfer.studies.study import Study

MOST_FRAME_POINTS, POINTS_TO_DRAW_FROM = 50_000, 4  # the second is times those of a step


def make_cell(study: "Study", encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
    assert encoder.spec.detector
    schedule = getattr(study.config, encoder.spec.detector.stage)
    kept = max(schedule.points, min(MOST_FRAME_POINTS, POINTS_TO_DRAW_FROM * schedule.points))
    if isinstance(schedule, LidarSchedule):  # its voxels take every point
        encoder, kept = replace(encoder, voxel=schedule.voxel), 0
    return Detection(encoder, *study.split(target, kept), protocol, schedule, None, False, ())


def workload(cell: Detection) -> Workload:
    return Workload(1, round(cell.schedule.points * cell.detector.work_a_point))

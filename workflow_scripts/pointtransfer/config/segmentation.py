"""How segmentation is trained."""

from pointtransfer.config.schedules import Schedule
from pointtransfer.config.values import (
    BatchSize,
    Voxel,
)


class RoomSchedule(Schedule):
    """`points` and `batch_size` are of blocks. The others are for a backbone of whole scenes."""

    rooms_a_batch: BatchSize
    voxel: Voxel

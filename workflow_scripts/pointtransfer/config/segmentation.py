"""How segmentation is trained."""

from pointtransfer.config.schedules import Schedule
from pointtransfer.config.values import (
    BatchSize,
    Share,
    Voxel,
)


class RoomSchedule(Schedule):
    """`points` and `batch_size` are of blocks. The others are for a backbone of whole scenes."""

    rooms_a_batch: BatchSize
    voxel: Voxel
    augment: bool = False  # whether training turns, mirrors, scales and relights its examples
    balance: Share = 0  # at 1, the network learns as if all classes were equally common

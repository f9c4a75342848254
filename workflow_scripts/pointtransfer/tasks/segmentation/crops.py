"""The size and number of the crops on which a network of whole scenes trains."""

CROP_VOXELS = 32  # a crop's side: two voxels of MinkowskiNet's coarsest level
COVER = 2.5  # how many times an epoch's crops cover the floor


def crops_of(blocks: int, voxel: float) -> int:
    """How many crops an epoch takes from a scene of that many blocks. `voxel` is in blocks."""
    return max(1, round(COVER * blocks / (CROP_VOXELS * voxel) ** 2))

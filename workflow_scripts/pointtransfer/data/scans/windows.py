"""Which key frames of a scan may be paired."""

from collections.abc import Sequence

import numpy as np

from pointtransfer.data.scans.frames import KEY_FRAME_STEP

REACH = 5  # key frames on either side


def windows(kept: Sequence[int], dropped: Sequence[int]) -> np.ndarray:
    """(kept, 2): each kept frame's first partner and the one after its last, as places in `kept`.

    Both lists hold frame numbers, in order. A dropped frame still takes up its time, so that a
    window does not jump over a stretch of lost tracking.
    """
    times = np.array(kept, np.int64) // KEY_FRAME_STEP
    gaps = np.diff(np.array(sorted([*kept, *dropped]), np.int64) // KEY_FRAME_STEP)
    # scannet_frames_25k has every 100th frame. There, STRL's code pairs next neighbours.
    reach = max(REACH, min(gaps, default=0))
    return np.stack([times.searchsorted(times - reach), times.searchsorted(times + reach + 1)], 1)

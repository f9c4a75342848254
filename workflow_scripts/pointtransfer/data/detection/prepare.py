"""Reads a dataset's frames, and writes them as a prepared folder."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from pointtransfer.data.detection.prepared import FORMAT, Frame
from pointtransfer.data.engine import Draft, read_all
from pointtransfer.data.splits import assign_splits

MOST_NAMED = 20  # a download that was cut off damages thousands of frames


def write_frames(
    draft: Draft, read: Callable[[str], Frame], given: Mapping[str, str], workers: int, **about: Any
) -> None:
    """Writes the frame of each id in `given`. `about` joins the manifest, and has `classes`."""
    counts = []
    for frame in read_all(read, list(given), workers, most_named=MOST_NAMED):
        counts.append((len(frame.points), len(frame.boxes)))
        draft.append(points=frame.points, boxes=frame.boxes, labels=frame.labels)
        if frame.camera and frame.visibility is not None:
            draft.append(visibility=frame.visibility, cameras=frame.camera.as_row()[None])
    # A tenth of the training frames move to "validation", by their ids alone.
    hashes = [hashlib.sha256(name.encode()).hexdigest() for name in given]
    splits = assign_splits([0] * len(given), hashes, list(given.values())).tolist()
    about |= {"channels": draft.shapes["points"][1], "cameras": "cameras" in draft.shapes}
    draft.finish(FORMAT, {**about, "ids": list(given), "splits": splits, "counts": counts})

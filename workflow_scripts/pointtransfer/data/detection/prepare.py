"""Reads a dataset's frames or sweeps, and writes them as a prepared folder."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.detection.prepared import FORMAT, Frame
from pointtransfer.data.manifests import drafting, write_manifest
from pointtransfer.data.splits import assign_splits
from pointtransfer.data.streams import map_in_order, write_header

MOST_NAMED = 20

Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


def with_validation(given: Mapping[str, str]) -> dict[str, str]:
    """Moves a tenth of the training frames to "validation", by their ids alone."""
    hashes = [hashlib.sha256(name.encode()).hexdigest() for name in given]
    splits = assign_splits([0] * len(given), hashes, list(given.values()))
    return dict(zip(given, splits.tolist(), strict=True))


def write_frames(
    out: Path,
    read: Callable[[str], Frame],
    splits: Mapping[str, str],
    *,
    workers: int = 1,
    **recorded: Any,
) -> None:
    """Writes the frame of each id in `splits`. `recorded` joins the manifest, and has `classes`."""
    counts = []

    def arrays(frame: Frame) -> dict[str, np.ndarray]:
        counts.append((len(frame.points), len(frame.boxes)))
        named = {"points": frame.points, "boxes": frame.boxes, "labels": frame.labels}
        if frame.camera and frame.visibility is not None:
            named |= {"visibility": frame.visibility, "cameras": frame.camera.as_row()[None]}
        return named

    with drafting(out) as draft:
        shapes = write_joined(draft, map(arrays, read_all(read, list(splits), workers)))
        manifest = {
            **recorded,
            "channels": shapes["points"][1],
            "cameras": "cameras" in shapes,
            "ids": list(splits),
            "splits": list(splits.values()),
            "counts": counts,
        }
        write_manifest(draft, FORMAT, manifest)
    logger.info(
        "Prepared %d boxes in %s frames", shapes["boxes"][0], dict(Counter(splits.values()))
    )


def read_all(
    read: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    """Goes on past a damaged file, so that one error can name them all."""

    def attempt(item: Item) -> Result | UserError:
        try:
            return read(item)
        except UserError as error:
            return error

    damage: list[str] = []
    # Threads are enough: the time goes into the disk, zlib and NumPy, which release the lock.
    results = map_in_order(attempt, items, workers, ThreadPoolExecutor)
    for result in with_progress(results, len(items), "Reading frames"):
        if isinstance(result, UserError):
            damage.append(str(result))
            if len(damage) == MOST_NAMED:
                damage.append("The rest were not read.")
                break
        elif not damage:
            yield result
    if damage:
        raise UserError("\n  ".join(["some files are damaged. Fetch them again:", *damage]))


def write_joined(
    folder: Path, pieces: Iterable[Mapping[str, np.ndarray]]
) -> dict[str, tuple[int, ...]]:
    """Appends each piece's arrays to <name>.npy, one piece at a time. Returns the shapes."""
    files, dtypes, shapes = {}, {}, {}
    with ExitStack() as stack:
        for piece in pieces:
            for name, array in piece.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.npy").open("wb"))
                    dtypes[name], shapes[name] = array.dtype, (0, *array.shape[1:])
                    write_header(files[name], dtypes[name], shapes[name])
                files[name].write(array.tobytes())
                shapes[name] = (shapes[name][0] + len(array), *array.shape[1:])
        for name, file in files.items():
            file.seek(0)  # NumPy leaves room in a header for the first axis to grow
            write_header(file, dtypes[name], shapes[name])
    return shapes

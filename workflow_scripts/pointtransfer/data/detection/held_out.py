"""Which of KITTI's raw drives hold a held-out frame of its object set, and so may not be used."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.detection.lists import read_ids
from pointtransfer.data.engine import blaming
from pointtransfer.data.manifests import read_manifest
from pointtransfer.io.text import read_rows

OWN_LIST, ORDER, MAPPING = (
    "ImageSets/val.txt",
    "mapping/train_rand.txt",
    "mapping/train_mapping.txt",
)
# The usual val.txt, traced through the object devkit's mapping: 45 drives, none with a frame of
# the usual train.txt. They are written out so that a copy without those files is safe too.
_USUAL_DRIVES = {
    "2011_09_26": (2, 9, 14, 17, 22, 23, 32, 39, 52, 64, 70, 86, 93, 95, 101),
    "2011_09_28": (2, 35, 39, 45, 53, 54, 65, 70, 71, 82, 89, 100, 113, 125, 132, 146, 153, 168,
                   171, 174, 177, 183, 191, 192, 209, 220, 222),
    "2011_09_29": (26, 71),
    "2011_10_03": (47,),
}  # fmt: skip
USUAL = frozenset(
    f"{day}_drive_{number:04}_sync" for day, numbers in _USUAL_DRIVES.items() for number in numbers
)
_USUAL_LIST_SHA256 = "8d4fe611fc45fac1219529b1a2c37979df1d008952c72789622e4e93c0adcfc3"


def is_usual(ids: Iterable[str]) -> bool:
    return hashlib.sha256(" ".join(sorted(set(ids))).encode()).hexdigest() == _USUAL_LIST_SHA256


def held_out_drives(folder: Path) -> tuple[frozenset[str], list[Path]]:
    """The usual drives, with those of the folder's own list if it has one; and the files read."""
    files = [folder / name for name in (OWN_LIST, ORDER, MAPPING)]
    if not files[0].exists() or is_usual(ids := read_ids(files[0])):
        return USUAL, []
    if not all(file.is_file() for file in files):
        raise UserError(
            f"{files[0]} is not the usual list. To tell which drives hold its frames, unpack the "
            f"mapping folder of KITTI's devkit_object.zip as {files[1].parent}."
        )
    return USUAL | trace(ids, files[1], files[2]), files


def require_held_out(ids: Sequence[str], prepared_drives: Path) -> None:
    """Refuses frames to score on, unless the drives were chosen with them in mind."""
    guarded = read_manifest(prepared_drives)["own_held_out_frames"]
    if not is_usual(ids) and not set(ids) <= set(guarded):
        raise UserError(
            "kitti's val.txt is not the usual list, so pre-training may have seen its drives. Put "
            f"it as {OWN_LIST} in kitti_raw's 'path', with {ORDER} and {MAPPING} from KITTI's "
            "devkit_object.zip."
        )


def trace(ids: Iterable[str], order_file: Path, mapping_file: Path) -> set[str]:
    """Entry n of the order is the row of the mapping, counted from 1, that has frame n's drive."""
    with blaming(mapping_file):
        rows = read_rows(mapping_file)
        for number, words in rows.items():
            if len(words) != 3:
                raise ValueError(f"line {number} is not a day, a drive and a frame")
    drives = [drive for _, drive, _ in rows.values()]
    with blaming(order_file):
        order = list(map(int, order_file.read_text("utf-8-sig").replace(",", " ").split()))
        if sorted(order) != list(range(1, len(drives) + 1)):
            raise ValueError(f"it is not an order of the {len(drives)} rows of {mapping_file}")
        frames = list(map(int, ids))
        if max(frames, default=-1) >= len(order):
            raise ValueError(f"it has no entry for the held-out frame {max(frames):06}")
    return {drives[order[frame] - 1] for frame in frames}

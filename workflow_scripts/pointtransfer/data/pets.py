"""Oxford-IIIT Pet, from its native layout to a prepared folder: images.npy and manifest.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pointtransfer.core.digests import digest_of_file
from pointtransfer.core.errors import UserError
from pointtransfer.data.checksums import Planned
from pointtransfer.data.engine import Draft, Inventory, blaming, find_folder, read_all
from pointtransfer.data.manifests import map_array, read_columns, reading_manifest
from pointtransfer.data.splits import assign_splits
from pointtransfer.io.text import read_rows

LAYOUT = "oxford_pets"
LISTS = {"train": "annotations/trainval.txt", "test": "annotations/test.txt"}
CROP_SHARE = 0.875  # with bicubic resizing, as the pre-trained weights' config.json says
FORMAT = 1
IMAGES_FILE = "images.npy"


@dataclass(frozen=True, eq=False)
class Images:
    """N prepared pictures. Every array has one row a picture."""

    images: np.ndarray  # (N, size, size, 3) uint8, a read-only memory map
    labels: np.ndarray  # int64, indices into `classes`
    classes: tuple[str, ...]
    ids: np.ndarray
    splits: np.ndarray  # "train", "validation" or "test"

    @classmethod
    def open(cls, folder: str | Path) -> "Images":
        with reading_manifest(Path(folder), FORMAT) as manifest:
            columns, size = read_columns(manifest, "ids"), manifest["size"]
        shape = (len(columns["ids"]), size, size, 3)
        return cls(map_array(Path(folder) / IMAGES_FILE, np.uint8, shape), **columns)


class _Entry(NamedTuple):
    path: Path
    label: int
    split: str


def survey(root: Path) -> Inventory:
    """What the lists under `root` say. No picture is opened."""
    return _list_pictures(root)[0]


def prepare_images(
    root: Path, out: Path, *, size: int, workers: int = 1, planned: Planned | None = None
) -> None:
    """Decodes, resizes, crops and splits every listed picture under `root`, into `out`."""
    if size < 1:
        raise UserError(f"size is {size}, but a picture needs at least one pixel.")
    found, entries = _list_pictures(root)
    paths, labels, given = zip(*entries, strict=True)
    with Draft(out, planned, found.files) as draft:
        checksums = []
        for pixels, checksum in read_all(partial(_read, size=size), paths, workers):
            draft.append(images=pixels[None])
            checksums.append(checksum)
        splits = assign_splits(labels, checksums, given).tolist()
        about = {"layout": LAYOUT, "size": size, "classes": found.classes}
        columns = {"labels": labels, "ids": [path.stem for path in paths], "splits": splits}
        draft.finish(FORMAT, {**about, **columns})


def resize_and_crop(picture: Image.Image, size: int) -> np.ndarray:
    """The central (size, size, 3) pixels, once the shorter side is size / CROP_SHARE."""
    shorter = int(size / CROP_SHARE)
    width, height = (shorter * side // min(picture.size) for side in picture.size)
    resized = picture.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return np.array(resized.crop((left, top, left + size, top + size)))


def _list_pictures(root: Path) -> tuple[Inventory, list[_Entry]]:
    missing = f"has no {LISTS['train']}. Unpack images.tar.gz and annotations.tar.gz there."
    folder = find_folder(root, lambda place: (place.path / LISTS["train"]).exists(), missing).path
    entries = _read_lists(folder)
    files = [*(folder / name for name in LISTS.values()), *(entry.path for entry in entries)]
    return Inventory(_classes(folder, entries), tuple(sorted(files))), entries


def _read_lists(folder: Path) -> list[_Entry]:
    entries: dict[str, _Entry] = {}
    for split, name in LISTS.items():
        path = folder / name
        with blaming(path):
            rows = read_rows(path)
        before = len(entries)
        for number, fields in rows.items():
            if fields[0].startswith("#"):
                continue
            if len(fields) != 4 or not fields[1].isdecimal():
                raise UserError(f"{path}, line {number}: expected name, class, species and breed.")
            if fields[0] in entries:
                raise UserError(f"{path}, line {number}: {fields[0]} is listed twice.")
            picture = folder / "images" / f"{fields[0]}.jpg"
            entries[fields[0]] = _Entry(picture, int(fields[1]) - 1, split)
        if len(entries) == before:
            raise UserError(f"{path} lists no pictures.")
    return list(entries.values())


def _classes(folder: Path, entries: Sequence[_Entry]) -> tuple[str, ...]:
    """The breeds in label order. The lists name them only through <breed>_<n>."""
    pairs = sorted({(entry.label, entry.path.stem.rsplit("_", 1)[0].lower()) for entry in entries})
    classes = tuple(breed for _, breed in pairs)
    for place, (label, breed) in enumerate(pairs):
        if label != place or classes.count(breed) > 1:
            raise UserError(
                f"the lists in {folder} must number the breeds from 1, with one number a breed "
                f"and no gap, but {breed} has class {label + 1}."
            )
    trained = {entry.label for entry in entries if entry.split == "train"}
    if untrained := [breed for label, breed in pairs if label not in trained]:
        raise UserError(f"{folder} has no training pictures of: {', '.join(untrained)}.")
    return classes


def _read(path: Path, size: int) -> tuple[np.ndarray, str]:
    """The pixels, and a checksum of the file, so that the splits do not depend on the size."""
    # Pillow goes by content: some .jpg files are PNG or GIF.
    with blaming(path, SyntaxError, Image.DecompressionBombError), Image.open(path) as picture:
        return resize_and_crop(picture, size), digest_of_file(path)

"""Oxford-IIIT Pet, from its native layout to a prepared folder: images.npy and manifest.json."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from PIL import Image

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.layouts import MOST_TOP_FOLDERS, Survey
from pointtransfer.data.manifests import MANIFEST_FILE, drafting, write_manifest
from pointtransfer.data.splits import SPLITS, assign_splits
from pointtransfer.data.streams import map_in_order, write_header

logger = logging.getLogger(__name__)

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
        try:
            manifest = json.loads((Path(folder) / MANIFEST_FILE).read_bytes())
            if manifest["format"] > FORMAT:
                raise UserError(f"a newer pointtransfer wrote {folder}. Upgrade, or delete it.")
            images = np.lib.format.open_memmap(Path(folder) / IMAGES_FILE, mode="r")
            classes, size = tuple(manifest["classes"]), manifest["size"]
            labels = np.array(manifest["labels"], np.int64)
            ids, splits = np.array(manifest["ids"], str), np.array(manifest["splits"], str)
            shapes = {(len(column), size, size, 3) for column in (labels, ids, splits)}
            if shapes != {images.shape} or images.dtype != np.uint8:
                raise ValueError(f"{IMAGES_FILE} does not match {MANIFEST_FILE}")
            if not (np.isin(labels, range(len(classes))) & np.isin(splits, SPLITS)).all():
                raise ValueError("a label or a split is unknown")
        except (OSError, ValueError, KeyError, TypeError, TokenError) as error:
            raise UserError(
                f"{folder} is missing or damaged ({error}). Delete it and run again."
            ) from error
        return cls(images, labels, classes, ids, splits)


class _Entry(NamedTuple):
    path: Path
    label: int
    split: str


def survey(root: Path) -> Survey:
    """What the lists under `root` say. No picture is opened."""
    folder = _locate(root)
    entries = _read_lists(folder)
    files = [*(folder / name for name in LISTS.values()), *(entry.path for entry in entries)]
    return Survey(LAYOUT, _classes(folder, entries), "z", tuple(sorted(files)))


def prepare_images(root: Path, out: Path, *, size: int, workers: int = 1) -> None:
    """Decodes, resizes, crops and splits every listed picture under `root`, into `out`."""
    if size < 1:
        raise UserError(f"size is {size}, but a picture needs at least one pixel.")
    folder = _locate(root)
    entries = _read_lists(folder)
    classes = _classes(folder, entries)
    paths, labels, given = zip(*entries, strict=True)
    with drafting(out) as draft:
        checksums = _write_images(draft / IMAGES_FILE, paths, size, workers)
        splits = assign_splits(labels, checksums, given).tolist()
        about = {"layout": LAYOUT, "size": size, "classes": classes}
        columns = {"labels": labels, "ids": [path.stem for path in paths], "splits": splits}
        write_manifest(draft, FORMAT, {**about, **columns})
    logger.info("Prepared %d pictures: %s", len(paths), dict(Counter(splits)))


def resize_and_crop(picture: Image.Image, size: int) -> np.ndarray:
    """The central (size, size, 3) pixels, once the shorter side is size / CROP_SHARE."""
    shorter = int(size / CROP_SHARE)
    width, height = (shorter * side // min(picture.size) for side in picture.size)
    resized = picture.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return np.array(resized.crop((left, top, left + size, top + size)))


def _locate(root: Path) -> Path:
    if not root.is_dir():
        raise UserError(f"{root} {'is a file, not a folder' if root.exists() else 'is missing'}.")
    for depth in range(MOST_TOP_FOLDERS + 1):
        found = sorted(path.parents[1] for path in root.glob("*/" * depth + LISTS["train"]))
        if len(found) > 1:
            listed = "".join(f"\n  {folder}" for folder in found)
            raise UserError(f"{root} holds several datasets. Give the path of one:{listed}")
        if found:
            return found[0]
    raise UserError(
        f"{root} has no {LISTS['train']}. Unpack images.tar.gz and annotations.tar.gz there."
    )


def _read_lists(folder: Path) -> list[_Entry]:
    entries: dict[str, _Entry] = {}
    for split, name in LISTS.items():
        path = folder / name
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except (OSError, ValueError) as error:
            raise UserError(f"cannot read {path}: {error}") from error
        before = len(entries)
        for number, fields in enumerate(map(str.split, lines), 1):
            if not fields or fields[0].startswith("#"):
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


def _write_images(target: Path, paths: Sequence[Path], size: int, workers: int) -> list[str]:
    """Returns each picture's checksum."""
    checksums, damage = [], []
    # Threads are enough: Pillow decodes outside the GIL.
    decoded = map_in_order(partial(_decode, size=size), paths, workers, ThreadPoolExecutor)
    with target.open("wb") as file:
        write_header(file, np.uint8, (len(paths), size, size, 3))
        for row, pixels in enumerate(with_progress(decoded, len(paths), "Reading pictures")):
            if isinstance(pixels, str):
                damage.append(f"\n  {paths[row]}: {pixels}")
            else:
                file.write(pixels.tobytes())
                checksums.append(_checksum(paths[row]))
    if damage:
        raise UserError(
            f"listed pictures are damaged or missing. Mend or unlist them:{''.join(damage)}"
        )
    return checksums


def _decode(path: Path, size: int) -> np.ndarray | str:
    """The pixels, or what is wrong with the file."""
    try:
        with Image.open(path) as picture:  # by content: some .jpg files are PNG or GIF
            return resize_and_crop(picture, size)
    except FileNotFoundError:
        return "missing"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return str(error)


def _checksum(path: Path) -> str:
    """Of the file, not the pixels, so that the splits do not depend on the size."""
    return hashlib.sha256(path.read_bytes()).hexdigest()

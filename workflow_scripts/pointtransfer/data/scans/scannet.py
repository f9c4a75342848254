"""Finds ScanNet's scans under a folder, as streams or as exported frames, each of them once."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.engine import Inventory, blaming
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.scans.exports import DEPTH, INTRINSICS, POSE, Export
from pointtransfer.data.scans.streams import Stream

LAYOUT = "scannet"
MOST_LEVELS = 5  # enough for ScanNet/v2/tasks/scannet_frames_25k/<scan>
_SCAN_ID = re.compile(r"scene\d{4}_\d\d")
# These hold thousands of pictures and never a scan, so listing them would only take time.
_PICTURES = re.compile(r"color|pose|(label|instance)(-filt)?")

Scan = Stream | Export


def survey(root: Path) -> Inventory:
    """What `root` holds, without opening any file."""
    files = [file for scan in list_scans(root).values() for file in scan.files()]
    return Inventory((), tuple(sorted(files, key=os.fspath)))


def list_scans(root: Path) -> dict[str, Scan]:
    """Every scan in order of name. `root` may also be one scan's folder, or one stream."""
    if not root.exists():
        raise _no_dataset(root, "does not exist")
    if root.is_file() and root.suffix != ".sens":
        raise _no_dataset(root, "is neither a folder nor a stream")
    copies = defaultdict(list)
    with blaming(root):
        for scan in [Stream(root)] if root.is_file() else _search(Folder(root), MOST_LEVELS):
            copies[_name(scan, root)].append(scan)
        scans = {name: _fullest(copies[name]) for name in sorted(copies)}
    if not scans:
        raise _no_dataset(root, "holds no scan")
    return scans


def _search(folder: Folder, levels: int) -> Iterator[Scan]:
    streams = folder.paths(r".*\.sens")
    yield from map(Stream, streams)
    if DEPTH in folder.folders:
        # Beside a stream, the frames are its export. With no poses and no id, they are not ours.
        if not streams and (POSE in folder.folders or _SCAN_ID.search(folder.path.name)):
            yield Export(folder.path)
        if streams or POSE in folder.folders:
            return
    for name, child in folder.folders.items():
        if levels and name != DEPTH and not _PICTURES.fullmatch(name):
            yield from _search(child, levels - 1)


def _name(scan: Scan, root: Path) -> str:
    """ScanNet's id, by which copies in several places are known, or else the path."""
    path = scan.path.absolute()
    found = _SCAN_ID.search(path.name) or _SCAN_ID.fullmatch(path.parent.name)
    return found[0] if found else scan.path.relative_to(root).as_posix()


def _fullest(copies: list[Scan]) -> Scan:
    """A stream if there is one, as an export may be thinned, resized or unfinished."""
    if streams := [scan for scan in copies if isinstance(scan, Stream)]:
        return max(streams, key=lambda stream: stream.path.stat().st_size)
    exports = [scan for scan in copies if isinstance(scan, Export)]
    return max(exports, key=lambda export: len(export.key_stems))


def _no_dataset(root: Path, problem: str) -> UserError:
    return UserError(
        f"{root} {problem}. ScanNet is read as <scan>.sens streams, or unpacked as "
        f"<scan>/{DEPTH}/<n>.png with {POSE}/<n>.txt and {INTRINSICS[0]}."
    )

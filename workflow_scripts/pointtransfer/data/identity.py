"""Knows a user's dataset again after its files were renamed.

A dataset is described by its examples' content, labels, groups and given splits, in no order. The
first time that a description is seen, a record keeps the checksum, names and order that the dataset
has then. From then on results are keyed by that checksum, and rows are prepared in that order.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pointtransfer.cells.data import Download, Local
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text
from pointtransfer.data.checksums import Planned, Snapshot
from pointtransfer.data.layouts._listing import Block, Listing
from pointtransfer.io.point_labels import label_file

FORMAT = 1
RECORDS = Path("splits/identities")
_EXTENSION = re.compile(r"(\.pcd)?\.[^.]*$")  # it chooses the parser, so it is part of the content


class Identity(NamedTuple):
    """A dataset as it was first seen."""

    checksum: str
    version: str  # under which the split record knows it
    blocks: list[tuple[str, list[str]]]  # in order: what each holds, and its examples' names


def identify(origin: Local, listing: Listing, snapshot: Snapshot) -> tuple[Path, Identity]:
    """The dataset's record, which is written if it is new, and where it is kept."""
    blocks, _ = listing.blocks()  # preparation names the damaged files
    description, holds = _describe(origin, listing, blocks, snapshot)
    path = RECORDS / f"{description}.json"
    if path.exists():
        return path, _read(path)
    reader = origin.reader and origin.reader.digest
    version = digest_of([origin.checksum, origin.labels, reader, *(origin.columns or ())])
    named = [(held, list(block.ids)) for held, block in zip(holds, blocks, strict=True)]
    identity = Identity(origin.checksum, version, named)
    write_text(path, json.dumps({"format": FORMAT, **identity._asdict()}))
    return path, identity


def first_checksum(download: Download) -> str | None:
    """Of the archive that was first unpacked. It is noted here, since the data may be deleted."""
    path = RECORDS / download.receipt.name
    if download.receipt.exists() and not path.exists():
        write_text(path, download.receipt.read_text())
    return path.read_text() if path.exists() else None


def in_first_order(
    planned: Planned | None, listing: Listing, blocks: list[Block]
) -> tuple[list[Block], list[str]]:
    """The blocks in the order in which they were first seen, and their examples' names then."""
    if not planned or not (path := planned.origin.identity):
        return blocks, [name for block in blocks for name in block.ids]
    description, holds = _describe(planned.origin, listing, blocks, planned.snapshot)
    if description != path.stem:
        raise planned.changed("it now lists other examples, labels or splits")
    first = _read(path)
    if first.checksum != planned.origin.checksum:
        raise UserError(f"{path} changed after the run began. Run again.")
    alike = defaultdict(list)
    for held, block in zip(holds[::-1], blocks[::-1], strict=True):
        alike[held].append(block)
    ordered = [alike[held].pop() for held, _ in first.blocks]
    return ordered, [name for _, names in first.blocks for name in names]


def _describe(
    origin: Local, listing: Listing, blocks: Sequence[Block], snapshot: Snapshot
) -> tuple[str, list[str]]:
    """A digest of the whole, and what each block holds."""
    contents, earlier, holds = snapshot.contents, Counter[Path](), []
    used = {block.path for block in blocks}
    for block in blocks:
        files = [block.path]
        beside = listing.label_files.get(block.path)
        if beside := label_file(block.path, origin.labels) if origin.scenes else beside:
            files.append(beside)
            used.add(beside)
        # What a reader lists need not be a file. Then its name is all that tells it apart.
        held = [f"{contents.get(f, block.ids)}{_extension(f)}" for f in files]
        about = f"{block.split} {list(block.class_names)}{block.group}"
        holds.append(f"{held} {earlier[block.path]} {about}")
        earlier[block.path] += 1

    others = sorted(content for file, content in contents.items() if file not in used)
    reads_itself = origin.reader and listing.sources[0].path == origin.folder
    if reads_itself and others:
        # It may pair any of those files with an example by name, so then names count.
        holds = [f"{held} {block.ids}" for held, block in zip(holds, blocks, strict=True)]
        others = [snapshot.checksum]
    elif origin.reader or origin.layout == "label_table":
        others = []  # they only list examples, and change with the names
    settings = [origin.layout, origin.labels, origin.columns]
    return digest_of([settings, listing.classes, sorted(holds), others]), holds


def _extension(file: Path) -> str:
    return found[0] if (found := _EXTENSION.search(file.name.lower())) else ""


def _read(path: Path) -> Identity:
    try:
        record = json.loads(path.read_bytes())
        if record.pop("format") > FORMAT:
            raise UserError(f"{path} was written by a newer pointtransfer. Upgrade it.")
        return Identity(**record)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is missing or damaged ({error}). Restore it, or delete it and run again; "
            "a dataset whose files were renamed then counts as a new one."
        ) from error

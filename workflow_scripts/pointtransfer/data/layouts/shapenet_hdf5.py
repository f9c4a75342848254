"""shapenetcorev2_hdf5_2048: <split><i>.h5, with each row's class and file in JSON beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Block, Listing
from pointtransfer.data.layouts.hdf5_files import row_blocks, split_files
from pointtransfer.data.layouts.synsets import (
    SYNSETS,
    note_on,
    part_numbers,
    read_json_list,
    second_entries,
)
from pointtransfer.io.geometry import Shape

UP = "y"


@dataclass(frozen=True)
class NamedFile:
    path: Path
    split: str
    ids: Sequence[str]
    class_names: Sequence[str]
    left_out: frozenset[str] = frozenset()

    def blocks(self) -> list[Block]:
        blocks = []
        for block in row_blocks(self.path, self.split, self.ids, self.class_names):
            kept = [name not in self.left_out for name in block.ids]
            ids, names = (list(compress(part, kept)) for part in (block.ids, block.class_names))
            blocks.append(Block(self.path, self.split, ids, names, partial(_read, block, kept)))
        return blocks


def _read(block: Block, kept: list[bool]) -> list[Shape]:
    return list(compress(block.read(), kept))


def fits(folder: Folder) -> bool:
    return bool(split_files(folder) and folder.matching(r".*_id2name\.json"))


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    sources, lists = [], []
    for path, split in split_files(folder).items():
        pair = [path.with_name(f"{path.stem}_id2{kind}.json") for kind in ("file", "name")]
        ids, names = map(read_json_list, pair)
        if len(ids) != len(names):
            raise UserError(f"{pair[0]} and {pair[1]} differ in length.")
        # The pack has its own names for some synsets; ours agree with the other layouts.
        ours = [SYNSETS.get(i[:8], n.replace(" ", "_")) for i, n in zip(ids, names, strict=True)]
        sources.append(NamedFile(path, split, ids, ours))
        lists += pair
    extra = second_entries(name for source in sources for name in source.ids)
    entries = (entry for s in sources for entry in zip(s.ids, s.class_names, strict=True))
    classes = sorted({label for name, label in entries if name not in extra})
    sources = [replace(source, left_out=frozenset(extra)) for source in sources]
    return Listing(tuple(classes), sources, lists, note_on(extra), part_numbers())

"""shapenetcorev2_hdf5_2048: <split><i>.h5, with each row's class and file in JSON beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._hdf5 import row_blocks, split_files
from pointtransfer.data.layouts._listing import Block, Listing
from pointtransfer.data.layouts._shapenet import SYNSETS, read_json_list

UP = "y"


@dataclass(frozen=True)
class NamedFile:
    path: Path
    split: str
    ids: Sequence[str]
    class_names: Sequence[str]

    def blocks(self) -> list[Block]:
        return row_blocks(self.path, self.split, self.ids, self.class_names)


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
    classes = sorted({name for source in sources for name in source.class_names})
    return Listing(tuple(classes), sources, lists)

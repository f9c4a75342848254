"""What `init` finds in a folder of data, and how the config names it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pointtransfer.cells.data import reads_parts
from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts import Survey, list_dataset
from pointtransfer.data.layouts._listing import Block
from pointtransfer.data.links import refuse_dangling_links
from pointtransfer.io.columns import Names

LABELLED, SCENES = "labelled shapes", "scenes"
# A larger dataset gets fewer epochs, so that the comparison still fits in a sitting.
_SHAPES_A_STAGE, _FEWEST_EPOCHS, _MOST_EPOCHS = 16_000, 5, 40


class Dataset(NamedTuple):
    name: str
    path: Path
    found: Survey
    examples: int
    settings: dict[str, object]  # its keys in the config, after `path`
    blocks: Sequence[Block] = ()

    @property
    def epochs(self) -> int:
        return min(max(round(_SHAPES_A_STAGE / self.examples), _FEWEST_EPOCHS), _MOST_EPOCHS)


def section(*datasets: Dataset | None) -> str:
    """The config's `datasets`."""
    lines = ["datasets:  # `up` is the axis that points up in the files"]
    for one in filter(None, datasets):
        settings = {"path": str(one.path)} | one.settings
        fields = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in settings.items() if v)
        lines.append(f"  {one.name}: {{{', '.join(fields)}}}")
    return "\n".join(lines)


def look_at(
    folder: Path,
    name: str,
    path: Path,
    up: str | None,
    usual_up: str | None = None,
    columns: Names = None,
    group: str | None = None,
    task: str | None = None,
) -> Dataset:
    path = path.expanduser().resolve()
    if folder.resolve().is_relative_to(path):
        raise UserError(
            f"{folder} lies in {path}, where its results would pass for data. "
            "Choose a folder outside it."
        )
    found, listing = list_dataset(path, name, columns=columns, group=group, parts=reads_parts(task))
    refuse_dangling_links(path, found.files, everywhere=True)
    for note in listing.notes:
        print(f"{path}: {note}")
    if found.is_own and (unreadable := listing.sampled_damage()):
        raise UserError("\n  ".join([f"{path} has files that cannot be read:", *unreadable]))
    if not up:  # a public pack knows its axis, whereas z is only what other layouts assume
        up = usual_up if usual_up and found.up == "z" else found.up
    blocks, damage = listing.blocks()
    examples = sum(len(block.ids) for block in blocks) + len(damage)
    count = len(found.classes)
    classes = f" in {count} class{'es' * (count > 1)}" * bool(count)
    print(f"{path}: {examples:,} {found.holds}{classes}, read as {up} up.")
    settings: dict[str, object] = {"task": task, "up": up}
    settings |= {"columns": list(columns or ()), "group": group}
    return Dataset(name, path, found, examples, settings, blocks)

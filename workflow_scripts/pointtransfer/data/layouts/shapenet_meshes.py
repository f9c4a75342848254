"""ShapeNetCore v2: <synset>/<model>/models/model_normalized.obj, perhaps with all.csv."""

import csv
from dataclasses import replace
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import (
    SPLIT_NAMES,
    Listing,
    ShapeFile,
    follow_split_lists,
    passed_over,
)
from pointtransfer.data.layouts.synsets import class_name, synset_folders, with_one_label
from pointtransfer.io.text import read_lines

UP = "y"
MESH = "models/model_normalized.obj"


def fits(folder: Folder) -> bool:
    models = (m for synset in synset_folders(folder).values() for m in synset.folders.values())
    return any((model.path / MESH).is_file() for model in models)


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    shapes, meshless = [], []
    for synset, models in synset_folders(folder).items():
        for name, model in models.folders.items():
            shape = ShapeFile(model.path / MESH, f"{synset}/{name}", class_name(synset))
            if shape.path.is_file():
                shapes.append(shape)
            else:
                meshless.append(shape.id)
    lists = folder.paths(r"all\.csv")
    official = _official_splits(lists[0]) if lists else {}
    # The official list names some models that the release lacks.
    present = {shape.id: official[shape.id] for shape in shapes if shape.id in official}
    listing = with_one_label(follow_split_lists(shapes, present, lists))
    return replace(listing, notes=[*listing.notes, *passed_over("models with no mesh", meshless)])


def _official_splits(path: Path) -> dict[str, str]:
    splits = {}
    for row in csv.reader(read_lines(path)):
        match row:
            case [_, synset, _, model, split] if split in SPLIT_NAMES:
                splits[f"{synset.zfill(8)}/{model}"] = SPLIT_NAMES[split]
            case [*_, "split"]:
                continue
            case _:
                raise UserError(f"{path}: {row} is not id, synset, sub-synset, model and split.")
    return splits

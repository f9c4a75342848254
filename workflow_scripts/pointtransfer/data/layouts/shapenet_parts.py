"""ShapeNet's part benchmark: <synset>/<model>.txt, whose last column is each point's part."""

from dataclasses import replace

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import SPLIT_NAMES, Listing, ShapeFile, follow_split_lists
from pointtransfer.data.layouts.synsets import (
    class_name,
    part_numbers,
    read_json_list,
    synset_folders,
    with_one_label,
)

UP = "y"


def fits(folder: Folder) -> bool:
    return "synsetoffset2category.txt" in folder.files


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    shapes = []
    for synset, models in synset_folders(folder).items():
        # The release without normals has <synset>/points/<model>.pts.
        clouds = models.folders.get("points", models)
        for path in clouds.paths(r".*\.(txt|pts)"):
            shapes.append(ShapeFile(path, f"{synset}/{path.stem}", class_name(synset)))
    lists, split_of_id = [], {}
    if splits := folder.folders.get("train_test_split"):
        lists = splits.paths(r"shuffled_(train|val|test)_file_list\.json")
    for path in lists:
        for entry in read_json_list(path):
            split_of_id[entry.removeprefix("shape_data/")] = SPLIT_NAMES[path.name.split("_")[1]]
    listing = with_one_label(follow_split_lists(shapes, split_of_id, lists))
    return replace(listing, parts=part_numbers(any(one.path.suffix == ".pts" for one in shapes)))

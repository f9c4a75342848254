"""ScanObjectNN's three usual variants, in its main split."""

import re
from os.path import normpath
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.data.layouts.hdf5_files import LabelledFile
from pointtransfer.io.text import some

UP = "y"
CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
# Each one's files, as seen from main_split/. The first, which is the hardest, is the default.
VARIANTS = {
    "pb_t50_rs": "{}_objectdataset_augmentedrot_scale75.h5",
    "obj_bg": "{}_objectdataset.h5",
    "obj_only": "../main_split_nobg/{}_objectdataset.h5",
}
SPLITS = {"training": "train", "test": "test"}
# These folders hold other data under the same file names.
OTHER_SPLITS = re.compile(r"split\d.*|.*_nobg")


def fits(folder: Folder) -> bool:
    holds_objects = folder.matching(r"(training|test)_objectdataset.*\.h5")
    return bool(holds_objects) and not OTHER_SPLITS.fullmatch(folder.path.resolve().name)


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    variant = prefer if prefer in VARIANTS else next(iter(VARIANTS))
    paths = {
        Path(normpath(folder.path / VARIANTS[variant].format(word))): split
        for word, split in SPLITS.items()
    }
    if absent := [str(path) for path in paths if not path.is_file()]:
        raise UserError(f"{folder.path} lacks the {variant.upper()} files: {some(absent)}.")
    names = dict(enumerate(CLASSES))
    return Listing(CLASSES, [LabelledFile(path, split, names) for path, split in paths.items()])

"""ScanObjectNN's hardest variant, PB_T50_RS, in its main split and with backgrounds."""

import re

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._hdf5 import LabelledFile
from pointtransfer.data.layouts._listing import Listing, some

UP = "y"
CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
FILES = {
    "training_objectdataset_augmentedrot_scale75.h5": "train",
    "test_objectdataset_augmentedrot_scale75.h5": "test",
}
# These folders hold other data under the same file names.
OTHER_SPLITS = re.compile(r"split\d.*|.*_nobg")


def fits(folder: Folder) -> bool:
    holds_objects = folder.matching(r"(training|test)_objectdataset.*\.h5")
    return bool(holds_objects) and not OTHER_SPLITS.fullmatch(folder.path.resolve().name)


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    if absent := FILES.keys() - set(folder.files):
        raise UserError(f"{folder.path} lacks the PB_T50_RS files: {some(absent)}.")
    names = dict(enumerate(CLASSES))
    sources = [LabelledFile(folder.path / name, split, names) for name, split in FILES.items()]
    return Listing(CLASSES, sources)

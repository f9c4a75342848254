"""The fixture follows the dataset's own description of its archive."""

import re

import h5py
import numpy as np
import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import open_shapes
from pointtransfer.registry.catalogue import CATALOGUE
from studies import make, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
FILES = {
    "main_split/{}_objectdataset_augmentedrot_scale75.h5": 4,
    "main_split/{}_objectdataset.h5": 3,
    "main_split_nobg/{}_objectdataset.h5": 2,
}
VARIANTS = {name: {"subset_of": "scanobjectnn", "variant": name} for name in ("obj_bg", "obj_only")}
GRID = {"backbones": "pointnet", "strategies": "scratch", "protocols": "svm"}


@pytest.fixture
def datasets(in_tmp):
    rng = np.random.default_rng(0)
    for name, each in FILES.items():
        for split in ("training", "test"):
            path = in_tmp / "h5_files" / name.format(split)
            path.parent.mkdir(parents=True, exist_ok=True)
            with h5py.File(path, "w") as file:
                file.update(data=rng.random((15 * each, 32, 3)), label=[*range(15)] * each)
    return {"scanobjectnn": {"path": "h5_files"}, **VARIANTS}


def test_each_variant_is_a_target_with_its_own_files(datasets):
    cells = smoke(datasets=datasets, grid=GRID | {"targets": [*datasets]}).report.metrics.shows
    for cell in cells:
        make(cell.scored_on.prepared)
    found = [(len(open_shapes(cell.scored_on)), cell.scored_on.copies_each) for cell in cells]
    assert found == [(60, 5), (45, 1), (30, 1)]


def test_the_variants_share_one_archive_from_which_each_is_unpacked():
    cells = smoke(datasets=VARIANTS, grid=GRID | {"targets": [*VARIANTS]}).report.metrics.shows
    assert len({make(cell).scored_on.prepared.origin for cell in cells}) == 1
    wanted = CATALOGUE["scanobjectnn"].packs["hdf5"].unpack_only
    assert all(re.fullmatch(wanted, f"h5_files/{name.format('test')}") for name in FILES)


@pytest.mark.parametrize(
    ("name", "cause"), [("scanobjectnn", "unknown variant 'obj_gb'"), ("modelnet40", "no variants")]
)
def test_a_variant_that_does_not_exist_is_refused(name, cause):
    with pytest.raises(UserError, match=cause):
        smoke(datasets={name: {"variant": "obj_gb"}})

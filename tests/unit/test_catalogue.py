import re
import subprocess
import sys

import pytest
from pydantic import ValidationError

from pointtransfer.registry.catalogue import CATALOGUE, Archive, Mirror

URL = "http://127.0.0.1/shapes.zip"


@pytest.mark.parametrize(
    ("name", "classes", "default_pack", "licensed"),
    [
        ("shapenet", 55, "meshes", True),
        ("modelnet40", 40, "meshes", False),
        ("modelnet10", 10, "meshes", False),
        ("scanobjectnn", 15, "hdf5", True),
        ("s3dis", 13, "aligned", True),
        ("oxford_pets", 37, "images", False),
    ],
)
def test_datasets_are_as_published(name, classes, default_pack, licensed):
    entry = CATALOGUE[name]
    assert len(set(entry.classes)) == len(entry.classes) == classes
    assert next(iter(entry.packs)) == default_pack
    assert (entry.licence is not None) == licensed


def test_pet_breeds_are_in_alphabetical_order():
    breeds = CATALOGUE["oxford_pets"].classes
    assert list(breeds) == sorted(map(str.lower, breeds))


def test_modelnet10_is_a_subset_of_modelnet40():
    assert set(CATALOGUE["modelnet10"].classes) < set(CATALOGUE["modelnet40"].classes)


@pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
def test_archives_of_a_dataset_can_share_a_folder(entry):
    names = [archive.name for pack in entry.packs.values() for archive in pack.archives]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
def test_plain_http_has_a_checksum_and_no_token(entry):
    for pack in entry.packs.values():
        for mirror in (mirror for archive in pack.archives for mirror in archive.mirrors):
            assert mirror.url.startswith("https://") or (mirror.checksum and not mirror.token)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("checksum", "a" * 64),
        ("checksum", "sha256:" + "a" * 32),
        ("checksum", "md5:" + "z" * 32),
        ("url", "shapes.zip"),
        ("sha256", "a" * 64),
    ],
)
def test_a_malformed_mirror_names_its_key(key, value):
    with pytest.raises(ValidationError) as caught:
        Mirror(**{"url": URL, key: value})
    assert caught.value.errors()[0]["loc"] == (key,)


def test_checksums_ignore_case():
    assert Mirror(url=URL, checksum="MD5:" + "AB" * 16).checksum == "md5:" + "ab" * 16


@pytest.mark.parametrize("name", ["", ".", "..", "../shapes.zip", "/shapes.zip"])
def test_an_archive_name_is_not_a_path(name):
    with pytest.raises(ValidationError, match="no folder"):
        Archive(name=name, mirrors=[Mirror(url=URL)])


def test_the_catalogue_imports_no_heavy_library():
    code = "import sys, pointtransfer.registry.catalogue; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "requests"} & set(modules)


@pytest.mark.parametrize(
    ("name", "entry", "is_read"),
    [
        ("scanobjectnn", "h5_files/main_split/test_objectdataset_augmentedrot_scale75.h5", True),
        ("scanobjectnn", "main_split/training_objectdataset_augmentedrot_scale75.h5", True),
        ("scanobjectnn", "h5_files/split1/test_objectdataset_augmentedrot_scale75.h5", False),
        ("scanobjectnn", "h5_files/main_split/test_objectdataset.h5", True),
        ("shapenet", "ShapeNetCore.v2/03001627/1a/models/model_normalized.obj", True),
        ("shapenet", "ShapeNetCore.v2/03001627/1a/images/texture0.jpg", False),
    ],
)
def test_only_what_is_read_is_unpacked(name, entry, is_read):
    pack = next(iter(CATALOGUE[name].packs.values()))
    assert bool(re.fullmatch(pack.unpack_only, entry)) == is_read

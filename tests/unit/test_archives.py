import gzip
import io
import random
import shutil
import stat
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.io.archives import find_damage, unpack

FILES = {"set/chair/a.off": random.Random(0).randbytes(4096), "set/b.off": b"OFF"}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, **fields):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            info.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            for field, value in fields.items():
                setattr(info, field, value)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def gzipped(files):
    return gzip.compress(tarred(files))


def flipped(content, index):
    return content[:index] + bytes([content[index] ^ 0xFF]) + content[index + 1 :]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


every_format = pytest.mark.parametrize("pack", [zipped, tarred, gzipped])


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "shapes.bin"  # the suffix gives no hint of the format


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "unpacked"


@every_format
def test_files_are_unpacked_and_litter_is_not(pack, archive, folder):
    litter = ["./", "set/", "__MACOSX/set/b.off", "set/._b.off", "set/.DS_Store", "set/Icon\r"]
    archive.write_bytes(pack(dict.fromkeys(litter, b"") | FILES))
    unpack([archive], folder)
    assert contents(folder) == FILES
    assert find_damage(archive) is None


def test_several_archives_share_the_folder(tmp_path, folder):
    (tmp_path / "one").write_bytes(zipped({"set\\a": b"a"}))
    (tmp_path / "two").write_bytes(gzipped({"./set/b": b"b"}))
    unpack([tmp_path / "one", tmp_path / "two"], folder)
    assert contents(folder) == {"set/a": b"a", "set/b": b"b"}


@every_format
@pytest.mark.parametrize(
    "name", ["../x", "a/../../../../x", "{tmp}/x", "..\\x", "\\x", "C:\\x", "__MACOSX/../../x"]
)
def test_an_entry_outside_the_folder_is_refused(pack, name, archive, folder, tmp_path):
    name = name.format(tmp=tmp_path)
    archive.write_bytes(pack(FILES | {name: b"x"}))
    with pytest.raises(UserError, match="outside the folder") as caught:
        unpack([archive], folder)
    assert str(archive) in str(caught.value)
    assert name in str(caught.value)
    assert list(contents(tmp_path)) == [archive.name]
    assert not folder.exists()


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_link_in_a_tar_is_refused(kind, archive, folder):
    archive.write_bytes(tarred({"door": b""}, type=kind, linkname="../.."))
    with pytest.raises(UserError, match="'door' is a link"):
        unpack([archive], folder)


def test_a_link_in_a_zip_is_refused(archive, folder):
    link = zipfile.ZipInfo("door")
    link.external_attr = stat.S_IFLNK << 16
    archive.write_bytes(zipped({link: b"../..", "door/x": b"x"}))
    with pytest.raises(UserError, match="'door' is a link"):
        unpack([archive], folder)


DAMAGED = {
    "empty": b"",
    "zeros": bytes(4096),
    "web page": b"<html>Sign in</html>",
    "cut zip": zipped(FILES)[:3000],
    "changed zip": flipped(zipped(FILES), 2000),
    "tar cut in a file": tarred(FILES)[:3000],
    "tar cut between files": tarred(FILES)[: 512 + 4096],
    "tar with a bad header": flipped(tarred(FILES), 512 + 4096),
    "cut gzip": gzipped(FILES)[:3000],
    "changed gzip": flipped(gzipped(FILES), -6),
}


@pytest.mark.parametrize("content", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_archive_is_named_and_leaves_nothing(content, archive, folder):
    archive.write_bytes(content)
    assert find_damage(archive)
    with pytest.raises(UserError, match=r"cannot unpack \S*shapes.bin: \w"):
        unpack([archive], folder)
    assert contents(folder.parent) == {}
    assert not folder.exists()


def test_a_missing_archive_is_named(archive, folder):
    with pytest.raises(UserError, match=r"shapes\.bin.*No such file"):
        unpack([archive], folder)


@every_format
def test_too_little_disk_is_refused(pack, archive, folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=6000))
    archive.write_bytes(pack(FILES))
    with pytest.raises(UserError, match="GB that are free"):
        unpack([archive, archive], folder)
    assert contents(folder.parent) == {}


def test_an_earlier_folder_is_replaced_only_on_success(archive, folder):
    folder.mkdir(parents=True)
    (folder / "earlier").write_bytes(b"x")
    archive.write_bytes(DAMAGED["changed zip"])
    with pytest.raises(UserError):
        unpack([archive], folder)
    assert contents(folder) == {"earlier": b"x"}
    archive.write_bytes(zipped(FILES))
    unpack([archive], folder)
    assert contents(folder) == FILES


def test_the_remains_of_a_killed_run_are_cleared(archive, folder):
    remains = folder.with_name("unpacked.unpacking") / "new"
    remains.mkdir(parents=True)
    (remains / "half").write_bytes(b"x")
    archive.write_bytes(zipped({"a": b"a"}))
    unpack([archive], folder)
    assert contents(folder.parent) == {"unpacked/a": b"a"}

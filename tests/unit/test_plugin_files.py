"""A user's file as a value: what its digest covers, and how it loads."""

import pickle
import sys

import pytest

from pointtransfer.core import digests
from pointtransfer.core.errors import UserError
from pointtransfer.registry.plugins import Plugin


def write(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('__in__', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Plugin.at(folder / f"{next(iter(files))}.py")


def test_code_counts_and_its_place_comments_and_layout_do_not(tmp_path):
    first = write(tmp_path / "a", own="def f():\n    return 1\n")
    moved = write(tmp_path / "b é", other='"""Words."""\ndef f( ):  # why\n\n\treturn (1)\n')
    assert first.digest == moved.digest
    assert first.digest != write(tmp_path / "c", own="def f():\n    return 2\n").digest


def test_a_file_as_windows_saves_it_is_the_same(tmp_path):
    (tmp_path / "saved.py").write_bytes(b"\xef\xbb\xbfX = 1\r\nY = 2\r\n")
    saved = Plugin.at(tmp_path / "saved.py")
    assert saved.digest == write(tmp_path, own="X = 1\nY = 2\n").digest
    assert saved.load().Y == 2


def test_files_beside_it_count_if_it_imports_them(tmp_path):
    files = {
        "own": "from parts.block import X\n",
        "parts__in__block": "from .size import X\n",
        "parts__in__size": "X = 1\n",
    }
    before = write(tmp_path, **files)
    assert before.load().X == 1
    assert write(tmp_path, **files, unused="X = 3\n") == before
    after = write(tmp_path, **files | {"parts__in__size": "X = 2\n"})
    assert after.digest != before.digest
    assert after.load().X == 2
    with pytest.raises(UserError, match="edited after the run began"):
        before.load()


def test_what_it_imports_from_the_package_counts(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(digests, "code_digest", lambda modules: asked.append(modules))
    write(tmp_path, own="import near, numpy\n", near="from pointtransfer.ops import sampling\n")
    assert asked == [{"pointtransfer.ops", "pointtransfer.ops.sampling"}]


def test_two_plugins_each_have_their_own_neighbour(tmp_path):
    plugins = [write(tmp_path / x, own="import utils\n", utils=f"X = '{x}'\n") for x in "ab"]
    assert [pickle.loads(pickle.dumps(p)).load().utils.X for p in plugins] == ["a", "b"]
    assert plugins[0].load() is plugins[0].load()
    assert "utils" not in sys.modules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X = 1\ndef f(:\n", r"own.py, line 2: invalid syntax"),
        ("import broken\n", r"broken.py, line 1: "),
        ("from . import near\n", r"own.py, line 1: import a file beside it by its plain name"),
        ("def f():\n    import near\n", r"own.py: import 'near' at the top, not in 'f'"),
        ("\nimport no_such_package\n", r"own.py, line 2: it cannot be loaded: ModuleNotFound"),
        ("import near\nnear.f()\n", r"near.py, line 2: it cannot be loaded: ZeroDivisionError"),
    ],
)
def test_a_fault_names_the_file_and_the_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        write(tmp_path, own=text, broken="(", near="def f():\n    1 / 0\n").load()


def test_a_missing_file_or_another_kind_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.py: No such file"):
        Plugin.at(tmp_path / "absent.py")
    with pytest.raises(UserError, match=r"notes\.ipynb: expected a Python file"):
        Plugin.at(tmp_path / "notes.ipynb")

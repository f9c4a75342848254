"""A link that leads nowhere would pass for a stray file, and its class would be left out."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pointtransfer.data.engine import blaming, refuse_damage
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts.left_out import UNRELATED


def refuse_dangling_links(root: Path, files: Sequence[Path], *, everywhere: bool) -> None:
    """Looks among the files, and below `root`: everywhere, or only on the way to the files."""
    listed = set(map(os.fspath, files))
    with blaming(root):
        places = _places(root, files, everywhere) if root.is_dir() else []
        beside = (
            os.path.join(place.path, name)  # noqa: PTH118
            for place in places
            for name in place.files
            if not UNRELATED.fullmatch(name)
        )
        links = filter(os.path.islink, listed.union(beside))
        dangling = [Path(link) for link in links if not Path(link).exists()]
    refuse_damage("some links lead nowhere", [f"{link} -> {link.readlink()}" for link in dangling])


def _places(root: Path, files: Sequence[Path], everywhere: bool) -> Iterable[Folder]:
    if everywhere:
        return (place for _, place in Folder(root).walk())
    folders = {file.parent for file in files}
    above = {root, *(path for folder in folders for path in (folder, *folder.parents))}
    return (Folder(path) for path in above if path.is_relative_to(root) and path.is_dir())

"""The files that a user means by some paths."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pointtransfer.data.formats import READERS
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.errors import UserError

_LISTS = ("classes.txt", "labels.csv")

Paths = str | os.PathLike | Iterable[str | os.PathLike]


def find_files(paths: Paths, but: Path | None = None) -> list[Path]:
    """Files as given, and those in known formats below each folder, sorted. Never `but`."""
    found: list[Path] = []
    unwanted = but.resolve() if but else None
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if not path.is_dir():
            if path.resolve() == unwanted:
                raise UserError(f"{path} is to be read, so it cannot be the output.")
            found.append(path)
            continue
        below = [file for file in _below(Folder(path), ()) if not _is(file, unwanted)]
        if not below:
            raise UserError(f"{path} holds no file that ends in {', '.join(READERS)}.")
        found += below
    if not found:
        raise UserError("no file was given.")
    return found


def _is(file: Path, other: Path | None) -> bool:
    return other is not None and file.name == other.name and file.resolve() == other


def _below(folder: Folder, above: Collection[Path]) -> Iterator[Path]:
    if (here := folder.path.resolve()) in above:  # a link back up
        return
    names = (name for name in folder.files if Path(name).suffix.lower() in READERS)
    yield from (folder.path / name for name in names if name.lower() not in _LISTS)
    for child in folder.folders.values():
        yield from _below(child, {*above, here})

"""A folder that is listed at most once, and without its clutter."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|__pycache__|@eaDir|Icon\r?|lost\+found|System Volume Information"
    r"|(?i:\$recycle\.bin|(readme|licen[cs]e)(\.(txt|md))?)",
    re.DOTALL,
)
DEEPEST_WALK = 8


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _entries(self) -> list[tuple[str, bool]]:
        with os.scandir(self.path) as entries:
            return sorted((e.name, e.is_dir()) for e in entries if not CLUTTER.fullmatch(e.name))

    @cached_property
    def files(self) -> list[str]:
        return [name for name, is_folder in self._entries if not is_folder]

    @cached_property
    def folders(self) -> dict[str, "Folder"]:
        return {name: Folder(self.path / name) for name, is_folder in self._entries if is_folder}

    def keeping(self, names: Iterable[str]) -> "Folder":
        """This folder as if it had only the named subfolders."""
        narrowed = Folder(self.path)
        narrowed.folders = {name: self.folders[name] for name in names}
        return narrowed

    def walk(
        self,
        levels: int = DEEPEST_WALK,
        enters: Callable[["Folder"], bool] = lambda folder: True,
    ) -> Iterator[tuple[tuple[str, ...], "Folder"]]:
        """This folder and those up to `levels` below it, each with the names that lead to it."""
        yield (), self
        for name, child in self.folders.items() if levels else ():
            if enters(child):
                for parts, place in child.walk(levels - 1, enters):
                    yield (name, *parts), place

    def matching(self, pattern: str) -> list[str]:
        """The files whose whole name matches the regular expression."""
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def paths(self, pattern: str = "(?s).*") -> list[Path]:
        """As `matching`, with the folder before each name."""
        return [self.path / name for name in self.matching(pattern)]

    def paths_below(self, pattern: str = "(?s).*") -> list[Path]:
        """As `paths`, at any depth."""
        return [path for _, place in self.walk() for path in place.paths(pattern)]

"""Text as users write it."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

MOST_NAMED = 10


def read_text(path: Path) -> str:
    """The file as UTF-8. A ValueError says if it is plainly something else."""
    text = path.read_text("utf-8-sig", errors="replace")
    if text[:100].count("\0") > 2:
        raise ValueError("it is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    return text


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    lines = path.read_text("utf-8-sig", errors="replace").replace("\x1a", "").splitlines()
    return [line.strip() for line in lines if line.strip()]


def read_rows(path: Path) -> dict[int, list[str]]:
    """The words of each line that has any, by its number."""
    lines = enumerate(path.read_text("utf-8-sig").splitlines(), 1)
    return {number: words for number, line in lines if (words := line.split())}


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, which a keyboard does not."""
    return unicodedata.normalize("NFC", name)


def some(names: Iterable[object]) -> str:
    """The first few names, for a message."""
    ordered = sorted(map(str, names))
    rest = f" and {len(ordered) - MOST_NAMED} more" if len(ordered) > MOST_NAMED else ""
    return ", ".join(ordered[:MOST_NAMED]) + rest

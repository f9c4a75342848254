"""Text as users write it."""

import unicodedata
from pathlib import Path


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


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, which a keyboard does not."""
    return unicodedata.normalize("NFC", name)

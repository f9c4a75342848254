"""Files such as classes.txt, which name a dataset's classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.io.text import composed, some

_PADDING = " \t,;|\0\x1a"
_NO_ENTRY = re.compile(r"#(\s.*)?|```\w*|sep=|")
_NUMBER = r'"?(?P<number>\d+(\.\d*)?([eE]\+?\d+)?)"?'
_NUMBER_FIRST = re.compile(rf"{_NUMBER}[\s,;:=|]+(?P<name>.+)")
_NUMBER_LAST = re.compile(rf"(?P<name>.+?) *[\t,;:=|]\s*{_NUMBER}")
_HEADING = re.compile(r"(?i).*([\t,;:=|]|\b(id|number|name|class|classes|label|labels)\b).*")


def read_class_names(path: Path) -> tuple[str, ...]:
    """The name on each line, in order."""
    names = [_unquoted(line.strip(_PADDING)) for _, line in _entries(path)]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise UserError(f"{path} names a class more than once: {some(repeated)}.")
    return tuple(names)


def read_class_numbers(path: Path) -> dict[str, str]:
    """Each number's name, from lines of a number and a name, or of names that count from 0."""
    entries = _entries(path)
    lines = [composed(line.strip(_PADDING)) for _, line in entries]
    for form in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = list(map(form.fullmatch, lines))
        if 2 * sum(map(bool, matches)) > len(lines):
            break
    else:
        return {str(number): _unquoted(name) for number, name in enumerate(lines)}
    names: dict[str, str] = {}
    for (place, line), match in zip(entries, matches, strict=True):
        if not match and not names and _HEADING.fullmatch(line):
            continue
        if not match or float(match["number"]) % 1:
            raise UserError(
                f"{path}: line {place} is {line[:80]!r}, but most lines are a whole number and a "
                "name. Number every line, or none."
            )
        if (number := str(int(float(match["number"])))) in names:
            raise UserError(f"{path} gives a number more than once: {number}.")
        names[number] = _unquoted(match["name"])
    return names


def _entries(path: Path) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, each with its number."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise UserError(f"{path} is not text in UTF-8 ({error}). Save it as that.") from error
    return [(n, x) for n, x in enumerate(lines, 1) if not _NO_ENTRY.fullmatch(x.strip(_PADDING))]


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"').strip() if re.fullmatch('".+"', name) else name


def refuse_two_spellings(where: object, labels: Iterable[str]) -> None:
    """Refuses labels that differ only in case or width. 'a' and 'A' may be two classes, though."""
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    if twice := [" and ".join(v) for key, v in spellings.items() if len(v) > 1 and len(key) > 1]:
        raise UserError(f"{where} spells a label in two ways: {some(twice)}. Choose one.")

"""A PLY file's vertices, a part at a time, and a copy of the file with their classes."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from pointtransfer.io.geometry import Shape, cloud_from_columns
from pointtransfer.io.limits import require_complete
from pointtransfer.io.mesh_files import PLY_TYPES

CLASS, CONFIDENCE = "predicted_class", "predicted_confidence"
_MOST_HEADER_BYTES = 2**20
_VERTICES = re.compile(
    rb"(?m)^[ \t]*element\s+(\S+)\s+(\d+)[ \t]*(\r?\n)((?:\s*(?:property|comment|obj_info).*\n)*)"
)


class _Header(NamedTuple):
    text: bytes
    after_properties: int  # of the vertices, in `text`
    line_end: bytes
    vertices: int
    row: np.dtype
    order: str  # "<" or ">", or "" for text


def is_plain_ply(path: Path) -> bool:
    """Whether its vertices come first and hold no lists, as they do in nearly every file."""
    with path.open("rb") as file:
        return _read_header(file) is not None


def ply_parts(path: Path, size: int) -> Iterator[Shape]:
    """The vertices of a plain file, `size` at a time."""
    with path.open("rb") as file:
        header = _read_header(file)
        assert header and header.row.names
        for part in _parts(file, header, size):
            names = header.row.names
            if isinstance(part, list):
                table = np.loadtxt(part, usecols=range(len(names)), ndmin=2)
                yield cloud_from_columns(dict(zip(names, table.T, strict=True)))
            else:
                yield cloud_from_columns({name: part[name] for name in names})


def copy_ply(
    path: Path,
    out: Path,
    classes: Sequence[str],
    codes: Sequence[int] | None,
    size: int,
    found: Iterable[tuple[np.ndarray, np.ndarray]],
) -> None:
    """With two more properties. `found` has each part's classes, -1 for none, and confidences.

    Classes without `codes` are numbered from 0. The header's comments name them all.
    """
    numbers = np.array([*(codes or range(len(classes))), -1])
    with path.open("rb") as file, out.open("wb") as copy:
        header = _read_header(file)
        if not header:
            raise ValueError("it is not PLY, or its vertices hold lists or do not come first")
        if {CLASS, CONFIDENCE} & set(header.row.names or ()):
            raise ValueError(f"it has a {CLASS} already; give the file that it was made from")
        if numbers.max() >= 2**31:
            raise ValueError(f"PLY's int cannot hold the class {numbers.max()}")
        lines = [f"property int {CLASS}", f"property float {CONFIDENCE}"]
        for number, name in zip(numbers, classes, strict=False):
            lines += [f"comment {CLASS} {number} {name!a}"] * (name != str(number))
        added = b"".join(line.encode() + header.line_end for line in lines)
        at = header.after_properties
        copy.write(header.text[:at] + added + header.text[at:])
        for (labels, confidence), part in zip(found, _parts(file, header, size), strict=True):
            if isinstance(part, list):
                rows = zip(part, numbers[labels].tolist(), confidence.tolist(), strict=True)
                end = header.line_end
                copy.writelines(b"%s %d %.4f%s" % (a.rstrip(), b, c, end) for a, b, c in rows)
            else:
                row = [("own", header.row), *((kind, header.order + kind) for kind in ("i4", "f4"))]
                longer = np.empty(len(part), row)
                longer["own"], longer["i4"], longer["f4"] = part, numbers[labels], confidence
                copy.write(longer.tobytes())
        shutil.copyfileobj(file, copy)  # faces, and whatever else follows


def _read_header(file: IO[bytes]) -> _Header | None:
    start = file.read(_MOST_HEADER_BYTES)
    end = re.search(rb"(?m)^[ \t]*end_header[ \t]*\r?\n", start)
    text = start[: end.end()] if end else b""
    encoding = re.search(rb"(?m)^[ \t]*format\s+(ascii|binary_little|binary_big)", text)
    first = _VERTICES.search(text)
    if not (encoding and first and first[1] == b"vertex"):
        return None
    order = {b"ascii": "", b"binary_little": "<", b"binary_big": ">"}[encoding[1]]
    properties = re.findall(rb"(?m)^\s*property\s+(\S+)\s+(\S+)", first[4])
    if not properties or any(kind not in PLY_TYPES for kind, _ in properties):
        return None
    row = np.dtype([(name.decode("latin-1"), order + PLY_TYPES[kind]) for kind, name in properties])
    file.seek(len(text))
    return _Header(text, first.end(), first[3], int(first[2]), row, order)


def _parts(file: IO[bytes], header: _Header, size: int) -> Iterator[np.ndarray | list[bytes]]:
    """Rows, or lines of text."""
    for done in range(0, header.vertices, size):
        count = min(size, header.vertices - done)
        part: np.ndarray | list[bytes]
        if header.order:
            content = file.read(count * header.row.itemsize)
            part = np.frombuffer(content, header.row, len(content) // header.row.itemsize)
        else:
            part = list(islice(filter(bytes.strip, file), count))
        if len(part) < count:
            require_complete(done + len(part), header.vertices)
        yield part

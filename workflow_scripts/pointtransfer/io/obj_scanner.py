"""One compiled pass over an OBJ file. Regular expressions took most of ShapeNet's preparation."""

import numpy as np

from pointtransfer.core.loops import compiled

NEWLINE, TAB, SPACE, SLASH, PLUS, MINUS, ZERO, NINE, VERTEX, FACE = b"\n\t /+-09vf"
# A larger index is out of range all the same, and must not wrap round into it.
HUGE_INDEX = 2**58


def scan_obj(text: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The vertices' rows, the faces as fans of triangles (m, 3), and each fan's size.

    `text` has no comments.
    """
    content = f"{text}\n".encode()
    rows, corners, sizes, bad = _scan(np.frombuffer(content, np.uint8))
    if bad >= 0:
        face = content[bad : content.index(b"\n", bad)].decode()
        raise ValueError(
            f"the face '{face[:80]}' is truncated: it needs three or more whole numbers"
        )
    return rows.tobytes().decode().splitlines(), corners.reshape(-1, 3), sizes


@compiled
def _scan(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Also says where the first bad face starts, or -1. A final newline stops every loop."""
    rows, corners, sizes = np.empty_like(text), [0][:0], [0][:0]  # empty lists that numba can type
    at = written = vertices = 0
    while at < len(text):
        line = _skip_blanks(text, at)
        kind = text[line]
        if kind not in (VERTEX, FACE) or not _is_blank(text[line + 1]):
            at = line
            while text[at] != NEWLINE:
                at += 1
        elif kind == VERTEX:
            at = _skip_blanks(text, line + 1)
            vertices += text[at] != NEWLINE
            while text[at] != NEWLINE:
                rows[written] = text[at]
                at, written = at + 1, written + 1
            rows[written] = NEWLINE
            written += 1
        else:
            at = _skip_blanks(text, line + 1)
            count = first = previous = 0
            while text[at] != NEWLINE:
                number, at = _corner(text, at)
                if at < 0:
                    return rows[:0], np.array(corners), np.array(sizes), line
                # A negative index counts back from the latest vertex.
                corner = number + vertices if number < 0 else number - 1
                if count == 0:
                    first = corner
                elif count > 1:
                    corners.extend((first, previous, corner))
                count, previous = count + 1, corner
            if 0 < count < 3:
                return rows[:0], np.array(corners), np.array(sizes), line
            if count:
                sizes.append(count - 2)
        at += 1
    return rows[:written], np.array(corners), np.array(sizes), -1


@compiled
def _corner(text: np.ndarray, at: int) -> tuple[int, int]:
    """The vertex number of `v`, `v/t`, `v//n` or `v/t/n`, and where the next starts, or -1."""
    sign = -1 if text[at] == MINUS else 1
    at += text[at] in (PLUS, MINUS)
    start, number = at, 0
    while ZERO <= text[at] <= NINE:
        number = min(10 * number + (text[at] - ZERO), HUGE_INDEX)
        at += 1
    if at == start or text[at] not in (SLASH, SPACE, TAB, NEWLINE):
        return 0, -1
    while text[at] not in (SPACE, TAB, NEWLINE):
        at += 1
    return sign * number, _skip_blanks(text, at)


@compiled
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while _is_blank(text[at]):
        at += 1
    return at


@compiled
def _is_blank(byte: int) -> bool:
    return byte in (SPACE, TAB)

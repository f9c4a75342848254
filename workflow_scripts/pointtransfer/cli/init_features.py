"""Which of size, colour, intensity and returns `init` finds in a folder of shapes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from pointtransfer.config.datasets import FEATURES
from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._listing import Block
from pointtransfer.data.measures import measure
from pointtransfer.io.columns import advice
from pointtransfer.io.geometry import Shape
from pointtransfer.io.point_labels import ends_in_colour

MOST_SHAPES, MOST_BYTES = 1000, 200e6  # that it looks at
_LEAST_SPREAD = 0.01  # of a length's logarithm


def features_in(blocks: Sequence[Block], up: str) -> list[str]:
    """Those that every shape has, and in which the shapes differ."""
    found: dict[str, list[np.ndarray]] = {name: [] for name in FEATURES}
    sides, like_colour = [], []
    for shape in _some(blocks):
        sides.append(np.ptp(shape.vertices, axis=0))
        if "colour" in found and all(map(str.isdecimal, columns := shape.columns())):
            like_colour.append(ends_in_colour(columns))
        for name in list(found):
            try:
                found[name].append(measure(shape, [name], up)[name])
            except ValueError as error:
                if found.pop(name):
                    print(f"The {name} is left out, since in one of the shapes {error}.")
    # One of three unnamed columns may be the label, which would give the answer away.
    if found.get("colour") and 2 * sum(like_colour) < len(like_colour):
        del found["colour"]
        print("The last three columns are left out, since they do not look like a colour.", end=" ")
        print(advice("x, y, z, red, green, blue"))
    if found.get("size") and _is_normalised(np.array(found["size"]), np.array(sides)):
        del found["size"]
    return [name for name, rows in found.items() if rows and np.ptp(rows, axis=0).any()]


def _some(blocks: Sequence[Block]) -> Iterator[Shape]:
    """In random order, so that every class has its turn. Preparation names the damaged ones."""
    count, sizes = 0, {}
    for place in np.random.default_rng(0).permutation(len(blocks)):
        block = blocks[place]
        with suppress(OSError, ValueError, UserError):
            shapes = (shape.without_non_finite() for shape in block.read()[:MOST_SHAPES])
            yield from (shape for shape in shapes if np.ptp(shape.vertices, axis=0).any())
            sizes[block.path] = block.path.stat().st_size
        count += len(block.ids)
        if count >= MOST_SHAPES or sum(sizes.values()) >= MOST_BYTES:
            return


def _is_normalised(sizes: np.ndarray, sides: np.ndarray) -> bool:
    """To a sphere, a cube or a diagonal. New files would then not be on the same scale."""
    lengths = sizes[:, 0], np.log(sides.max(1)), np.log(np.linalg.norm(sides, axis=1))
    return any(one.std() < _LEAST_SPREAD for one in lengths)

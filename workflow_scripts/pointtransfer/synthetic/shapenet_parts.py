"""A stand-in for ShapeNetPart: each category is a body, with one kind of part on each side."""

import json
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import numpy as np

from pointtransfer.data.layouts.synsets import SYNSETS, part_numbers
from pointtransfer.data.sampling import TO_Z_UP, sample_with_vertices
from pointtransfer.io.geometry import Shape
from pointtransfer.synthetic.shapes.designs import Design, mirrored
from pointtransfer.synthetic.shapes.families import MOST_TURN, SIDES, seeded
from pointtransfer.synthetic.shapes.parts import BULKY, PARTS, Mesh, join
from pointtransfer.synthetic.stand_ins import stand_in, write_file

POINTS = 512
OMISSION_CHANCE = 0.15  # that a shape lacks one given part, other than its body
NO_NORMAL = "0 0 0"  # the format has three columns for one, which nothing reads


def generate_parts(
    folder: Path, *, name: str, classes: Sequence[str], train: int, test: int
) -> None:
    """Writes `train` and `test` shapes a class, as the release with normals is laid out."""
    synsets = {one: synset for synset, one in SYNSETS.items()}
    with stand_in(name, folder) as draft:
        lines = (f"{one.capitalize()}\t{synsets[one]}\n" for one in classes)
        write_file(draft / "synsetoffset2category.txt", "".join(lines))
        for split, count in (("train", train), ("test", test)):
            entries = []
            for one, number in np.ndindex(len(classes), count):
                rng, text = seeded("parts", classes[one], split, number), StringIO()
                np.savetxt(text, _rows(classes[one], rng), f"%.6f %.6f %.6f {NO_NORMAL} %.6f")
                model = f"{synsets[classes[one]]}/{rng.bytes(16).hex()}"
                write_file(draft / f"{model}.txt", text.getvalue())
                entries.append(f"shape_data/{model}")
            listed = draft / "train_test_split" / f"shuffled_{split}_file_list.json"
            write_file(listed, json.dumps(entries))


def _rows(name: str, rng: np.random.Generator) -> np.ndarray:
    """(POINTS, 4): x, y and z with y up, and the number of the part."""
    numbers = np.array(list(part_numbers()[name]), int)
    parts = _parts(Design(seeded("parts", name), rng), len(numbers))
    kept = [0, *(place for place in range(1, len(parts)) if rng.random() > OMISSION_CHANCE)]
    mesh = join([parts[place] for place in kept])
    mesh = mesh.turned(np.radians(rng.uniform(-MOST_TURN, MOST_TURN))).normalised()
    labels = np.repeat(numbers[kept], [len(parts[place].vertices) for place in kept])
    xyz, vertices = sample_with_vertices(Shape(*mesh), POINTS, rng)
    return np.c_[xyz @ TO_Z_UP["y"], labels[vertices]]


def _parts(d: Design, count: int) -> list[Mesh]:
    body = np.array([d.size(0.6, 1.4) for _ in range(3)])
    parts = [d.pick(*BULKY.values()).scaled(body)]
    for side in d.common.permutation(len(SIDES))[: count - 1]:
        axis, sign = SIDES[side]
        part = d.pick(*PARTS.values()).along(d.count(0, 2)).scaled(d.size(0.45, 0.7))
        spot = body * [d.share(-0.5, 0.5) for _ in range(3)]
        spot[axis] = sign * (0.9 * body[axis] + np.abs(part.vertices[:, axis]).max())
        parts.append(join(mirrored(part.moved(spot))) if axis == 1 else part.moved(spot))
    return parts

"""Writes generated shapes in each real dataset's own format. `counts` is per split and class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.layouts import scanobjectnn, shapenet_meshes
from pointtransfer.data.layouts.synsets import SYNSETS
from pointtransfer.data.sampling import TO_Z_UP
from pointtransfer.synthetic.shapes.families import draw_shape, seeded
from pointtransfer.synthetic.shapes.parts import Mesh
from pointtransfer.synthetic.shapes.scans import scan
from pointtransfer.synthetic.stand_ins import stand_in, write_file

GLUED_HEADER_CHANCE = 0.25  # many real files run the counts into the keyword: "OFF1046 900 0"


def _generator(write: Callable[[Path, Sequence[str], Mapping[str, int]], None]) -> Callable:
    def generate(folder: Path, *, name: str, classes: Sequence[str], train: int, test: int) -> None:
        """Writes `train` and `test` shapes a class into `folder`, which is absent or empty."""
        with stand_in(name, folder) as draft:
            draft.mkdir()
            write(draft, classes, {"train": train, "test": test})

    return generate


@_generator
def generate_shapenet(folder: Path, classes: Sequence[str], counts: Mapping[str, int]) -> None:
    synset_of = {name: synset for synset, name in SYNSETS.items()}
    _require_known(classes, list(synset_of))
    for name in classes:
        for shape, rng in _draw("shapenet", name, "all", sum(counts.values())):
            text = _rows("v %.6f %.6f %.6f", _y_up(shape.vertices))
            text += _rows("f %d %d %d", shape.faces + 1)
            write_file(folder / synset_of[name] / rng.bytes(16).hex() / shapenet_meshes.MESH, text)


@_generator
def generate_modelnet(folder: Path, classes: Sequence[str], counts: Mapping[str, int]) -> None:
    """ModelNet10 and ModelNet40 share the shapes of the classes they share, as the real ones do."""
    for name in classes:
        number = 0
        for split, count in counts.items():
            for shape, rng in _draw("modelnet", name, split, count):
                number += 1
                placed = shape.moved(rng.uniform(0, 1, 3)).scaled(10 ** rng.uniform(0, 3))
                text = "OFF" if rng.random() < GLUED_HEADER_CHANCE else "OFF\n"
                text += f"{len(shape.vertices)} {len(shape.faces)} 0\n"
                text += _rows("%.6f %.6f %.6f", placed.vertices) + _rows("3 %d %d %d", shape.faces)
                write_file(folder / name / split / f"{name}_{number:04d}.off", text)


@_generator
def generate_scanobjectnn(folder: Path, classes: Sequence[str], counts: Mapping[str, int]) -> None:
    _require_known(classes, scanobjectnn.CLASSES)
    folder = folder / "h5_files" / "main_split"
    folder.mkdir(parents=True)
    (folder.parent / "main_split_nobg").mkdir()
    for word, split in scanobjectnn.SPLITS.items():
        clouds, labels, masks = [], [], []
        for name in classes:
            label = scanobjectnn.CLASSES.index(name)
            for shape, rng in _draw("scanobjectnn", name, split, counts[split]):
                xyz, background = scan(shape, rng)
                in_metres = xyz * rng.uniform(0.5, 2.5) + rng.uniform(-2, 2, 3)
                clouds.append(_y_up(in_metres).astype(np.float32))
                labels.append(label)
                masks.append(np.where(background, -1, label).astype(np.int8))
        objects = [np.resize(xyz[m >= 0], xyz.shape) for xyz, m in zip(clouds, masks, strict=True)]
        for variant, name in scanobjectnn.VARIANTS.items():
            with h5py.File(folder / name.format(word), "w", locking=False) as file:
                file.update(data=np.array(objects if variant == "obj_only" else clouds))
                file.update(label=np.array(labels), mask=np.array(masks))


def _draw(
    dataset: str, name: str, split: str, count: int
) -> Iterator[tuple[Mesh, np.random.Generator]]:
    """Each shape has a generator to itself, so asking for more leaves the first ones alone."""
    for index in range(count):
        rng = seeded(dataset, name, split, index)
        yield draw_shape(name, rng), rng


def _require_known(classes: Sequence[str], known: Sequence[str]) -> None:
    for name in classes:
        if name not in known:
            raise UserError(unknown("class", name, known))


def _y_up(xyz: np.ndarray) -> np.ndarray:
    """The inverse of the rotation that reading applies."""
    return xyz @ TO_Z_UP["y"]


def _rows(template: str, table: np.ndarray) -> str:
    return (f"{template}\n" * len(table)) % tuple(table.ravel().tolist())

"""The cells that make data. Runs share their outputs, so the digest is in the path."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pointtransfer.cells.split_record import SplitRecord
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, Cell
from pointtransfer.core.digests import digest_of
from pointtransfer.registry.catalogue import CATALOGUE, Archive, DatasetSpec, Holds, spec_of
from pointtransfer.registry.plugins import Plugin
from pointtransfer.registry.tasks import task_named

# The datasets that the papers' exhibits name.
ROOMS, IMAGES, SCANS = "s3dis", "oxford_pets", "scannet"
INDOOR, OUTDOOR, DRIVES = "sunrgbd", "kitti", "kitti_raw"


class SceneSettings(NamedTuple):
    """Scenes' classes are known only once they are read, so it is there that some are chosen."""

    block: float  # a column's side, in the files' unit
    classes: tuple[str, ...]  # those to keep, if not all
    exclude: tuple[str, ...]

    def keeps(self, name: str) -> bool:
        return bool(name) and name not in self.exclude and name in (self.classes or [name])


@dataclass(frozen=True)
class Local:
    """A folder of the user's, or the file that lists or holds the shapes."""

    folder: Path = field(metadata=INCIDENTAL)
    checksum: str  # of its files and their names, when it was first seen
    layout: str
    generated: bool
    labels: str | None = None
    reader: Plugin | None = None
    scenes: SceneSettings | None = None
    splits: SplitRecord | None = None
    columns: tuple[str, ...] | None = None  # the names of a row's fields
    group: str | None = None  # the table's column that says which shapes show one object
    files: int = field(default=0, metadata=INCIDENTAL)  # that hold one example each, for `plan`
    renamed: str | None = field(default=None, metadata=UNKEYED)  # the checksum now, if it differs
    identity: Path | None = field(default=None, metadata=INCIDENTAL)  # see data/identity.py
    listed: str | None = None  # a digest of what the reader lists, which no checksum covers
    areas: int | None = None  # into which each scene is cut before the split
    parts: bool = False  # whether each point of its shapes is read with its label


@dataclass(frozen=True)
class Download(Cell):
    job = "pointtransfer.data.download:run"
    shared = True
    generated = False

    data_dir: Path = field(metadata=INCIDENTAL)
    archives: tuple[Archive, ...] = field(metadata=INCIDENTAL)
    licence_accepted: bool = field(metadata=INCIDENTAL)
    name: str
    pack: str
    own_mirrors: tuple[str, ...]  # by checksum, or by address where there is none
    replaced_by: str | None = None  # the archive's checksum, if it is not the one first unpacked

    @property
    def code(self) -> tuple[str, ...]:
        return ()  # an archive holds the same files however it was fetched

    @property
    def layout(self) -> str:
        return CATALOGUE[self.name].packs[self.pack].layout

    @property
    def archive_folder(self) -> Path:
        folder = self.data_dir / "downloads" / self.name
        # With no checksum to test it by, a file from elsewhere could pass for this mirror's.
        addresses = [mirror for mirror in self.own_mirrors if mirror.startswith("http")]
        return folder / digest_of(addresses) if addresses else folder

    @property
    def archive_paths(self) -> list[Path]:
        return [self.archive_folder / archive.name for archive in self.archives]

    @property
    def receipt(self) -> Path:
        """Holds the checksum of the archive that was unpacked."""
        return self.folder.with_suffix(".archive")

    @property
    def folder(self) -> Path:
        return self.data_dir / "unpacked" / f"{self.name}-{self.digest}"

    @property
    def target(self) -> Path:
        return self.folder


@dataclass(frozen=True)
class Generate(Cell):
    job = "pointtransfer.synthetic.stand_ins:run"
    shared = True
    generated = True

    data_dir: Path = field(metadata=INCIDENTAL)
    name: str
    classes: tuple[str, ...]
    train: int
    test: int

    @property
    def generator(self) -> str:
        return str(CATALOGUE[self.name].generator)

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, self.generator

    @property
    def layout(self) -> str:
        return CATALOGUE[self.name].layout

    @property
    def folder(self) -> Path:
        return self.data_dir / "generated" / f"{self.name}-{self.digest}"

    @property
    def target(self) -> Path:
        return self.folder


Origin = Local | Download | Generate


def reads_parts(task: str | None) -> bool:
    """Whether the task of this name needs a label for each point of a shape."""
    return (
        task is not None and task_named(task).holds == "shapes" and task_named(task).labels_points
    )


@dataclass(frozen=True)
class Prepare(Cell):
    """Every class of a dataset, so that all choices of classes share one copy."""

    job = "pointtransfer.data.job:run"
    shared = True

    data_dir: Path = field(metadata=INCIDENTAL)
    origin: Origin
    prefer: str | None  # which dataset or variant to read from a pack that holds several
    up: str | None
    points: int  # for pictures, the pixels a side; scenes keep every point
    # What to measure of each shape beside its points. A cell that reads any of it names that.
    features: tuple[str, ...] = field(default=(), metadata=UNKEYED)

    @property
    def spec(self) -> DatasetSpec:
        return spec_of(self.origin.layout)

    @property
    def parts(self) -> bool:
        """Whether each point of its shapes is stored with its label."""
        if isinstance(self.origin, Local):
            return self.origin.parts
        return reads_parts(CATALOGUE[self.origin.name].task)

    @property
    def code(self) -> tuple[str, ...]:
        reader = self.spec.survey or f"pointtransfer.data.layouts.{self.origin.layout}"
        has_groups = isinstance(self.origin, Local) and self.origin.group
        groups = ["pointtransfer.data.layouts.groups"] if has_groups else []
        parts = ["pointtransfer.data.layouts.parts"] if self.parts else []
        return self.job, self.spec.prepare, reader, *groups, *parts

    @property
    def origins(self) -> tuple[tuple[str, str], ...]:
        """The checksum is of the user's files, of the archive, or of what decides a stand-in."""
        origin = self.origin
        if isinstance(origin, Download) and origin.receipt.exists():
            return ((origin.layout, origin.receipt.read_text()),)
        if isinstance(origin, Local):
            return ((origin.layout, origin.renamed or origin.checksum),)
        return ((origin.layout, origin.digest),)

    @property
    def methods(self) -> frozenset[str]:
        kind = "stand_in" if isinstance(self.origin, Generate) else "layout"
        return frozenset([f"{kind}:{self.origin.layout}"])

    @property
    def needs(self) -> tuple[Cell, ...]:
        return (self.origin,) if isinstance(self.origin, Cell) else ()

    @property
    def folder(self) -> Path:
        return self.data_dir / "prepared" / f"{self.origin.layout}-{self.digest}"

    @property
    def target(self) -> Path:
        return self.folder / "manifest.json"


@dataclass(frozen=True)
class Normals(Cell):
    job = "pointtransfer.data.normals:run"
    shared = True

    prepared: Prepare
    engines: tuple[tuple[str, str], ...]
    neighbours: int = 30

    @property
    def uses_engines(self) -> tuple[tuple[str, str], ...]:
        return self.engines

    @property
    def needs(self) -> tuple[Cell, ...]:
        return (self.prepared,)

    @property
    def target(self) -> Path:
        return self.prepared.data_dir / "normals" / f"{self.digest}.npy"


@dataclass(frozen=True)
class Selection:
    """Some classes and splits of a prepared dataset, under the name that the config gives it."""

    name: str = field(metadata=UNKEYED)
    prepared: Prepare
    classes: tuple[str, ...]
    excluded: tuple[str, ...]
    splits: tuple[str, ...]

    @property
    def generated(self) -> bool:
        return self.prepared.origin.generated

    @property
    def holds(self) -> Holds:
        """Shapes, scenes, pictures, depth videos, frames with boxes, or lidar drives."""
        return self.prepared.spec.holds

    @property
    def rotates(self) -> bool:
        """Whether fine-tuning turns its shapes about the vertical."""
        return self.prepared.spec.rotates

    @property
    def copies_each(self) -> int:
        """The most copies of one object that its files hold without marking them."""
        spec, variant = self.prepared.spec, self.prepared.prefer or ""
        return 1 if self.generated else spec.variants.get(variant, spec.copies_each)

"""The comparison that `init` writes for labelled scenes."""

from collections.abc import Iterable, Sequence
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointtransfer.cli.init_datasets import SCENES, Dataset, section
from pointtransfer.data.engine import blaming
from pointtransfer.data.layouts import NO_LABELS
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import SAMPLED_BYTES, Block
from pointtransfer.data.layouts.scenes import class_lists, readable
from pointtransfer.data.rooms.labelled import read_labelled
from pointtransfer.data.rooms.spacing import block_for, voxel_for
from pointtransfer.data.sampling import turn_upright
from pointtransfer.io.class_lists import read_class_numbers
from pointtransfer.io.parts import LAS
from pointtransfer.tasks.segmentation.crops import crops_of

_AREAS = 16  # in all, where there are too few scenes to split
_MOST_SEEN = 10
_FEWEST_SCENE_BLOCKS, _MOST_AREAS = 6, 1000  # of a source's file; a smaller one is a shape
# Training takes about so many crops, whatever the dataset's size.
_CROPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 2400, 2, 60
_NO_CLASS = (
    *("unlabeled", "unlabelled", "unannotated", "never classified"),
    *("none", "void", "ignore"),
)
_COMPARISON = """\
{datasets}

grid:  # every combination runs, beside a forest on hand-made features
  source: {source}  # {about_source}
  backbones: [minkowski]  # pointnet, dgcnn, pointmlp and pct see one block, and no colours
  strategies: [{strategies}]  # scratch is the control
  targets: [own]
  protocols: [finetune]

# To go larger, raise these, or delete them for the published sizes, which need a GPU.
seeds: [0]  # [0, 1, 2] tells close results apart, in three times as long
points: 256  # published: 1024
width: 0.25  # of the networks; published: 1
pretrain: {{epochs: {source_epochs}, batch_size: 16, lr: 0.003}}
segment:
  voxel: {voxel}  # in blocks, from the spacing of your points
  epochs: {epochs}
  augment: true  # turns, mirrors, scales and relights each crop
  balance: 0.5  # from 0 to 1: how far rare classes count as much as common ones
  rooms_a_batch: 4
  points: 512
  batch_size: 8
  optimizer: adamw
  lr: 0.005
  weight_decay: 0.05"""


class _Seen(NamedTuple):
    xyz: np.ndarray  # upright
    labels: list[str]
    is_las: bool
    file_bytes: int


def comparison(own: Dataset, other: Dataset | None) -> str:
    strategies = ["scratch", "point_contrast", "dae", "strl"]
    if other:
        if len(other.found.classes) > 1:
            strategies.insert(1, "supervised")
        name, about = "other", "what the encoders are pre-trained on"
    else:
        strategies = ["scratch"]
        name, about = "shapenet", "unused until you add a strategy; see `init --source`"
    training = [file for file in own.blocks if file.split == "train"] or own.blocks
    seen = _glance(own, training)
    block = block_for(scene.xyz for scene in seen)
    voxel = voxel_for(scene.xyz / block for scene in seen)
    print(f"Blocks are {block:g} wide and voxels {voxel * block:.2g}, in the files' unit.")
    share = sum(one.file_bytes for one in seen) / sum(one.path.stat().st_size for one in training)
    crops = crops_of(round(sum(_blocks_of(one.xyz, block) for one in seen) / share), voxel)
    settings = {"block": block, "exclude": _unlabelled(own, seen), "areas": _areas(own)}
    other = other and _as_source(other, block)
    return _COMPARISON.format(
        datasets=section(own._replace(settings=own.settings | settings), other),
        source=name,
        about_source=about,
        strategies=", ".join(strategies),
        source_epochs=(other or own).epochs,
        voxel=voxel,
        epochs=min(max(round(_CROPS / crops), _FEWEST_EPOCHS), _MOST_EPOCHS),
    )


def _as_source(other: Dataset, block: float) -> Dataset:
    """If its files are scenes, each is cut into shapes of about a block."""
    if other.found.layout not in ("scenes", "loose_files"):
        return other
    up = str(other.settings["up"])
    clouds = (one.without_non_finite().vertices for one in readable([b.path for b in other.blocks]))
    blocks = round(np.median([_blocks_of(turn_upright(xyz, up), block) for xyz in clouds]))
    is_labelled = other.found.holds == SCENES
    if not is_labelled and blocks < _FEWEST_SCENE_BLOCKS:
        return other
    areas = min(max(blocks, 2), _MOST_AREAS)
    print(f"{other.path}: pre-training takes {areas} areas of each scene, without any labels.")
    settings = other.settings | {"labels": NO_LABELS, "areas": areas}
    return other._replace(settings=settings, examples=other.examples * areas)


def _blocks_of(xyz: np.ndarray, block: float) -> int:
    return len(np.unique((xyz[:, :2] - xyz[:, :2].min(0)) // block @ [1, 1j]))


def _typical(paths: Iterable[Path]) -> list[Path]:
    """A few files, from the one that holds the middle byte down: the smallest are often slivers."""
    sizes = dict(sorted(((path, path.stat().st_size) for path in paths), key=lambda p: -p[1]))
    middle = np.searchsorted(np.cumsum([*sizes.values()]), sum(sizes.values()) / 2)
    chosen = list(sizes)[middle:][:_MOST_SEEN]
    fitting = np.searchsorted(np.cumsum([sizes[path] for path in chosen]), SAMPLED_BYTES)
    return chosen[: max(1, int(fitting))]


def _glance(own: Dataset, files: Sequence[Block]) -> list[_Seen]:
    by_path, seen = {file.path: file for file in files}, []
    for path in _typical(by_path):
        with blaming(path):
            scene = read_labelled(by_path[path], None)
        xyz = turn_upright(scene.cloud.points - scene.cloud.points[0], str(own.settings["up"]))
        seen.append(_Seen(xyz, scene.names, path.suffix.lower() in LAS, path.stat().st_size))
    return seen


def _unlabelled(own: Dataset, seen: list[_Seen]) -> list[str]:
    """The labels that stand for no class."""
    named = next(map(read_class_numbers, class_lists(Folder(own.path))), {})
    labels = {named.get(label, label) for scene in seen for label in scene.labels} - {""}
    reasons = {name: "its name says so" for name in labels if name.lower() in _NO_CLASS}
    numbers = [int(label) for label in labels if label.isdecimal()]
    if "0" in labels and len(labels) > 2:  # of two, 0 is the background
        if any(scene.is_las for scene in seen):
            reasons["0"] = "in LAS it means never classified"
        elif max(numbers) >= 2 * len(numbers):
            reasons["0"] = "the labels are codes with gaps, among which 0 usually means none"
    for label, reason in sorted(reasons.items()):
        print(f"Label {label} counts as unlabelled: {reason}. If it is a class, delete 'exclude'.")
    if "0" in labels - reasons.keys():
        print("Label 0 counts as a class. If it means none, add 'exclude: [0]' to the dataset.")
    return sorted(reasons)


def _areas(own: Dataset) -> int | None:
    """Into how many each file must be cut, if any split would otherwise be empty."""
    splits = [file.split for file in own.blocks]
    count, lacking = splits.count("train"), {"validation", "test"} - set(splits)
    if own.settings["group"] or not 0 < count <= len(lacking):
        return None
    areas = ceil(_AREAS / count)
    print(f"There are too few scenes to hold some out, so each is split by area, into {areas}.")
    return areas

"""Makes a study's folder: a config to edit, and the profile for SLURM."""

import argparse
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from pointtransfer.core.errors import UserError
from pointtransfer.core.installation import WORKFLOW
from pointtransfer.data.layouts import Survey, list_dataset
from pointtransfer.data.links import refuse_dangling_links
from pointtransfer.io.columns import Names

_PROFILE = Path("profiles", "slurm", "config.yaml")
_LABELLED, _SCENES = "labelled shapes", "scenes"
_SELF_SUPERVISED = ("point_contrast", "dae", "strl")
# A larger dataset gets fewer epochs, so that the comparison still fits in a sitting.
_SHAPES_A_STAGE, _FEWEST_EPOCHS, _MOST_EPOCHS = 16_000, 5, 40

_COMPARISON = """\
# Which backbone and which pre-training suit your data? Sized for a laptop's CPU.
# `pointtransfer plan` says what it will cost. `pointtransfer run` makes results/own/report.html.
name: own
scale: paper  # real data only, and the published settings for whatever is not set here
exhibits: [answer]  # ranks the grid on validation shapes, and then scores it on the test shapes

datasets:  # `up` is the axis that points up in the files
{datasets}

grid:  # every combination runs
  source: {source}  # {about_source}
  backbones: [pointnet, dgcnn, pointmlp, minkowski, pct]
  strategies: [{strategies}]  # scratch is the control
  targets: [own]
  protocols: [{protocols}]

# To go larger, raise these, or delete them for the published sizes, which need a GPU.
seeds: [0]  # [0, 1, 2] tells close results apart, in three times as long
points: 256  # published: 1024
width: 0.25  # of the networks; published: 1
networks: {{pointmlp: {{width: 0.125}}, minkowski: {{width: 0.125}}}}
pretrain: {{epochs: {source_epochs}, batch_size: 16, lr: 0.003}}
{transfer}
threads: 1  # a job's; jobs run side by side

# For `pointtransfer run --profile profiles/slurm`:
# slurm: {{account: my-lab, gpu_partition: gpu, cpu_partition: cpu}}
"""
_ON_SHAPES = "finetune: {{epochs: {epochs}, batch_size: 16, optimizer: adam, lr: 0.003}}"
_ON_SCENES = """\
segment: {points: 512, epochs: 10, batch_size: 8, rooms_a_batch: 8, optimizer: adam, lr: 0.003}"""


class _Dataset(NamedTuple):
    found: Survey
    examples: int
    line: str  # in the config


def main(options: argparse.Namespace) -> None:
    source = options.source, options.source_up
    init(options.folder, options.data, options.up, *source, options.columns, options.group)


def init(
    folder: Path,
    data: Path | None,
    up: str | None,
    source: Path | None,
    source_up: str | None,
    columns: Names = None,
    group: str | None = None,
) -> None:
    if (not data and (up or source or columns or group)) or (source_up and not source):
        raise UserError(
            "--columns, --group, --up and --source go with --data, and --source-up with --source."
        )
    folder = folder.expanduser()
    config = folder / "config.yaml"
    if config.exists():
        raise UserError(f"{config} is there already. Edit it, or choose another folder.")
    if data:
        text = _comparison(folder, data, up, source, source_up, columns, group)
    else:
        text = (WORKFLOW / "config.yaml").read_text("utf-8")

    (folder / _PROFILE).parent.mkdir(parents=True, exist_ok=True)
    if not (folder / _PROFILE).exists():
        shutil.copyfile(WORKFLOW / _PROFILE, folder / _PROFILE)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    steps = (f"cd {shlex.quote(str(folder))}", "pointtransfer plan", "pointtransfer run")
    print(f"Wrote {config}. Next:", *steps, sep="\n  ")


def _comparison(
    folder: Path,
    data: Path,
    up: str | None,
    source: Path | None,
    source_up: str | None,
    columns: Names,
    group: str | None,
) -> str:
    own = learnt_from = _dataset(folder, "own", data, up, columns=columns, group=group)
    holds, classes = own.found.holds, own.found.classes
    if holds not in (_LABELLED, _SCENES):
        raise UserError(
            f"{data} has no labels. Give --data a folder for each class, or a CSV of file and "
            "label. If each point has a label, say which field it is, as in --columns x,y,z,label. "
            "Unlabelled shapes can be the --source."
        )
    if len(classes) == 1:
        raise UserError(f"{data} has the one class '{classes[0]}', and a classifier needs two.")
    on_scenes, lines = holds == _SCENES, [own.line]
    strategies = ["scratch", *_SELF_SUPERVISED]
    if source:
        learnt_from = _dataset(folder, "other", source, source_up, usual_up=up)
        if learnt_from.found.holds == _SCENES:
            raise UserError(f"{source} holds scenes, but --source takes single shapes.")
        lines.append(learnt_from.line)
        if len(learnt_from.found.classes) > 1:
            strategies.insert(1, "supervised")
        name, about = "other", "what the encoders are pre-trained on"
    elif on_scenes:
        strategies = ["scratch"]
        name, about = "shapenet", "unused until you add a strategy; see `init --source`"
    else:
        name, about = "own", "pre-training sees its training split, without the labels"
    return _COMPARISON.format(
        datasets="\n".join(lines),
        source=name,
        about_source=about,
        strategies=", ".join(strategies),
        protocols="finetune" if on_scenes else "svm, finetune",
        source_epochs=_epochs(learnt_from),
        transfer=_ON_SCENES if on_scenes else _ON_SHAPES.format(epochs=_epochs(own)),
    )


def _dataset(
    folder: Path,
    name: str,
    path: Path,
    up: str | None,
    usual_up: str | None = None,
    columns: Names = None,
    group: str | None = None,
) -> _Dataset:
    path = path.expanduser().resolve()
    if folder.resolve().is_relative_to(path):
        raise UserError(
            f"{folder} lies in {path}, where its results would pass for data. "
            "Choose a folder outside it."
        )
    found, listing = list_dataset(path, name, columns=columns, group=group)
    refuse_dangling_links(path, found.files, everywhere=True)
    for note in listing.notes:
        print(f"{path}: {note}")
    if found.is_own and (unreadable := listing.sampled_damage()):
        raise UserError("\n  ".join([f"{path} has files that cannot be read:", *unreadable]))
    if not up:  # a public pack knows its axis, whereas z is only what other layouts assume
        up = usual_up if usual_up and found.up == "z" else found.up
    blocks, damage = listing.blocks()
    examples = sum(len(block.ids) for block in blocks) + len(damage)
    classes = f" in {len(found.classes)} classes" if found.classes else ""
    print(f"{path}: {examples:,} {found.holds}{classes}, read as {up} up.")
    written = {"columns": list(columns or ()), "group": group}
    fields = "".join(f", {k}: {json.dumps(v, ensure_ascii=False)}" for k, v in written.items() if v)
    line = f"  {name}: {{path: {json.dumps(str(path), ensure_ascii=False)}, up: {up}{fields}}}"
    return _Dataset(found, examples, line)


def _epochs(dataset: _Dataset) -> int:
    return min(max(round(_SHAPES_A_STAGE / dataset.examples), _FEWEST_EPOCHS), _MOST_EPOCHS)

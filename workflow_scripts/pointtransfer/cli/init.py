"""Makes a study's folder: a config to edit, and the profile for SLURM."""

import argparse
import shlex
import shutil
from pathlib import Path

from pointtransfer.cli import init_parts, init_scenes, init_shapes
from pointtransfer.cli.init_datasets import LABELLED, SCENES, look_at
from pointtransfer.core.errors import UserError
from pointtransfer.core.installation import WORKFLOW
from pointtransfer.io.columns import Names

_PROFILE = Path("profiles", "slurm", "config.yaml")
_CONFIG = """\
# Which backbone and which pre-training suit your data? Sized for a laptop's CPU.
# `pointtransfer plan` says what it will cost. `pointtransfer run` makes results/own/report.html.
name: own
scale: paper  # real data only, and the published settings for whatever is not set here
exhibits: [answer]  # chooses on validation data, and makes the final model for `predict`

{comparison}
threads: 1  # a job's; jobs run side by side

# For `pointtransfer run --profile profiles/slurm`:
# slurm: {{account: my-lab, gpu_partition: gpu, cpu_partition: cpu}}
"""


def main(options: argparse.Namespace) -> None:
    source = options.source, options.source_up
    reading = options.columns, options.group, options.task
    init(options.folder, options.data, options.up, *source, *reading)


def init(
    folder: Path,
    data: Path | None,
    up: str | None,
    source: Path | None,
    source_up: str | None,
    columns: Names = None,
    group: str | None = None,
    task: str | None = None,
) -> None:
    if (not data and (up or source or columns or group or task)) or (source_up and not source):
        raise UserError(
            "--columns, --group, --task, --up and --source go with --data, "
            "and --source-up with --source."
        )
    folder = folder.expanduser()
    config = folder / "config.yaml"
    if config.exists():
        raise UserError(f"{config} is there already. Edit it, or choose another folder.")
    if data:
        text = _comparison(folder, data, up, source, source_up, columns, group, task)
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
    task: str | None,
) -> str:
    own = look_at(folder, "own", data, up, columns=columns, group=group, task=task)
    holds, classes = own.found.holds, own.found.classes
    if holds not in (LABELLED, SCENES):
        raise UserError(
            f"{data} has no labels. Give --data a folder for each class, or a CSV of file and "
            "label. If each point has a label, say which field it is, as in --columns x,y,z,label. "
            "Unlabelled shapes can be the --source."
        )
    if not task and (hint := init_parts.hint(own)):
        print(hint)
    if len(classes) == 1 and not task:
        raise UserError(f"{data} has the one class '{classes[0]}', and a classifier needs two.")
    other = look_at(folder, "other", source, source_up, usual_up=up) if source else None
    starter = init_parts if task else init_scenes if holds == SCENES else init_shapes
    return _CONFIG.format(comparison=starter.comparison(own, other))

"""What a reader must be told about where an exhibit's numbers come from."""

from collections.abc import Sequence

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.schedules import LidarSchedule, Schedule
from pointtransfer.exhibits.by_backbone import listed, points_said, schedules_said
from pointtransfer.exhibits.style import dataset_title
from pointtransfer.registry.components import PUBLISHED_VOXEL

GENERATED = "Generated data, not the real datasets."


def notes(cells: Sequence[Transfer | Analysis], measured: str) -> list[str]:
    # The exhibit gives a swept setting's values beside each score.
    parts = [part for cell in cells if isinstance(cell, Transfer) for part in cell.values]
    swept = {key.rpartition(".")[2] for part in parts for key, _ in part}
    sources = {_source(cell.encoder) for cell in cells if cell.encoder.source_name}
    lines = [GENERATED, measured] if any(cell.generated for cell in cells) else [measured]
    if sources:
        lines.append(f"Pre-trained on {', '.join(sorted(sources))}.")
    layers = {cell.encoder.regularised_layer for cell in cells} - {None}
    if len(layers) == 1:
        lines.append(f"Regularised layer: {layers.pop()}.")
    plans = [(cell.encoder.family, cell.encoder.pretraining) for cell in cells]
    lines += points_said(cells) + schedules_said(cells)
    schedules = [plan.schedule for _, plan in plans if plan]
    schedules += [
        cell.schedule
        for cell in cells
        if isinstance(cell, Transfer) and isinstance(cell.schedule, Schedule)
    ]
    if "precision" not in swept and any(schedule.precision == "bfloat16" for schedule in schedules):
        lines.append("Trained in mixed precision.")
    voxels = {cell.encoder.voxel for cell in cells} - {None, PUBLISHED_VOXEL}
    if lidar := {schedule for schedule in schedules if isinstance(schedule, LidarSchedule)}:
        lines += [
            f"Voxels of {s.voxel:g} m, to {s.ahead:g} m ahead, {s.aside:g} m aside." for s in lidar
        ]
    elif voxels and not any("voxel" in dict(part) for part in parts):
        lines.append(f"Voxels of {voxels.pop():g} on shapes.")
    if "width" in swept:
        return lines
    if each := listed({cell.encoder.family: f"{cell.encoder.width:g}" for cell in cells}):
        lines.append(f"Share of the published width: {each}.")
    elif (width := cells[0].encoder.width) != 1:
        lines.append(f"Networks at {width:g} of the published width.")
    return lines


def _source(encoder: Encoder) -> str:
    if encoder.source:
        return describe(encoder.source)
    return dataset_title(encoder.source_name) + " (generated)" * encoder.generated


def describe(shapes: Selection) -> str:
    name = dataset_title(shapes.name)
    marks = ["generated"] * shapes.generated
    marks += [f"{len(shapes.classes)} classes"] * bool(shapes.excluded)
    return f"{name} ({', '.join(marks)})" if marks else name

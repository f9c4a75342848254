"""What a reader must be told about where an exhibit's numbers come from."""

from collections.abc import Iterable, Sequence

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import FewShot, Knn, Robustness, Transfer
from pointtransfer.config.schedules import LidarSchedule, Schedule
from pointtransfer.exhibits.by_backbone import listed, points_said, schedules_said
from pointtransfer.exhibits.style import dataset_title, title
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
    lines += outside_weights(cells) + _blind_regularisers(cells) + protocols_said(cells)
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


def outside_weights(cells: Iterable[Transfer | Analysis]) -> list[str]:
    """A sentence, if any of the cells starts from weights that were trained elsewhere."""
    names = dict.fromkeys(title(cell.encoder.strategy) for cell in cells if cell.encoder.outside)
    line = (
        f"The weights of {' and '.join(names)} were trained elsewhere. Their training data is "
        "unknown to us, and may include the scored shapes."
    )
    return [line] * bool(names)


def protocols_said(cells: Iterable[Transfer | Analysis]) -> list[str]:
    """How the protocols were set whose names alone do not say it."""
    lines = []
    for cell in cells:
        if isinstance(cell, Knn):
            lines.append(f"kNN takes a vote of the {cell.neighbours} nearest training shapes.")
        elif isinstance(cell, FewShot):
            lines.append(f"Few-shot is an SVM on frozen features, over {cell.episodes} episodes.")
        elif isinstance(cell, Robustness):
            lines.append(
                f"Robustness is the accuracy of the '{cell.fitted.protocol}' model under "
                "ModelNet-C's seven corruptions, as a mean over their five levels. They are "
                "regenerated here, so these are not scores on the published files."
            )
    return list(dict.fromkeys(lines))


def _blind_regularisers(cells: Iterable[Transfer | Analysis]) -> list[str]:
    blind = dict.fromkeys(
        f"layer {layer} of {title(cell.encoder.family)}"
        for cell in cells
        if (plan := cell.encoder.pretraining)
        and (layer := plan.regularised_layer or 0) > 0  # a plugin's last has no number yet
        and not cell.encoder.spec.sees_neighbours(layer)
    )
    line = (
        f"At {' and at '.join(blind)}, a point sees no neighbours, so the regulariser has no local "
        "shape from which to predict its normal."
    )
    return [line] * bool(blind)


def _source(encoder: Encoder) -> str:
    if encoder.source:
        return describe(encoder.source)
    return dataset_title(encoder.source_name) + " (generated)" * encoder.generated


def describe(shapes: Selection) -> str:
    name = dataset_title(shapes.name)
    marks = ["generated"] * shapes.generated
    marks += [f"{len(shapes.classes)} classes"] * bool(shapes.excluded)
    return f"{name} ({', '.join(marks)})" if marks else name

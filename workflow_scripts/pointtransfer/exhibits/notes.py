"""What a reader must be told about where an exhibit's numbers come from."""

from collections.abc import Iterable, Sequence

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.answer import CrossValidated
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import FewShot, Knn, Robustness, Transfer
from pointtransfer.config.schedules import LidarSchedule, Schedule
from pointtransfer.exhibits.by_backbone import listed, points_said, schedules_said
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.registry.catalogue import CATALOGUE
from pointtransfer.registry.components import PUBLISHED_VOXEL

GENERATED = "Generated data, not the real datasets."


def notes(cells: Sequence[Transfer | Analysis], measured: str) -> list[str]:
    """The sentences of a caption: what was measured, and whatever could mislead without a word."""
    sources = {source_title(cell.encoder) for cell in cells if cell.encoder.source_name}
    lines = [GENERATED, measured] if any(cell.generated for cell in cells) else [measured]
    if sources:
        lines.append(f"Pre-trained on {', '.join(sorted(sources))}.")
    return lines + outside_weights(cells) + _blind_regularisers(cells) + protocols_said(cells)


def settings(cells: Sequence[Transfer | Analysis]) -> list[str]:
    """For a table's own files, which travel without the report and its section of settings."""
    # The exhibit gives a swept setting's values beside each score.
    parts = [part for cell in cells if isinstance(cell, Transfer) for part in cell.values]
    swept = {key.rpartition(".")[2] for part in parts for key, _ in part}
    layers = {cell.encoder.regularised_layer for cell in cells} - {None}
    lines = [f"Regularised layer: {layer}." for layer in layers if len(layers) == 1]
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
    if lidar := lidar_said(schedules):
        lines += lidar
    elif voxels and not any("voxel" in dict(part) for part in parts):
        lines.append(f"Voxels of {voxels.pop():g} on shapes.")
    if "width" in swept:
        return lines
    if each := listed({cell.encoder.family: f"{cell.encoder.width:g}" for cell in cells}):
        lines.append(f"Share of the published width: {each}.")
    elif (width := cells[0].encoder.width) != 1:
        lines.append(f"Networks at {width:g} of the published width.")
    return lines


def lidar_said(schedules: Iterable[Schedule]) -> list[str]:
    """The voxels and the range of each of them that is for lidar."""
    lidar = (one for one in schedules if isinstance(one, LidarSchedule))
    return sorted(
        {f"Voxels of {s.voxel:g} m, to {s.ahead:g} m ahead, {s.aside:g} m aside." for s in lidar}
    )


def outside_weights(cells: Iterable[Transfer | Analysis]) -> list[str]:
    """Sentences, if any of the cells starts from weights that this run did not train."""
    encoders = [cell.encoder for cell in cells]
    names = dict.fromkeys(title(encoder.strategy) for encoder in encoders if encoder.outside)
    line = (
        f"The weights of {' and '.join(names)} were trained elsewhere. Their training data is "
        "unknown to us, and may include the scored shapes."
    )
    shipped = "The shipped encoder was pre-trained on generated shapes alone."
    return [line] * bool(names) + [shipped] * any(encoder.shipped for encoder in encoders)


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


def source_title(encoder: Encoder) -> str:
    if encoder.source:
        return describe(encoder.source)
    return dataset_title(encoder.source_name) + " (generated)" * encoder.generated


def describe(shapes: Selection) -> str:
    """Its title, with whatever sets it apart from the real dataset of that name."""
    marks = ", ".join(filter(None, ["generated" * shapes.generated, class_count(shapes)]))
    return dataset_title(shapes.name) + f" ({marks})" * bool(marks)


def split_title(cell: Transfer) -> str:
    return "cross-validated" if isinstance(cell, CrossValidated) else cell.scored_on.splits[0]


def class_count(shapes: Selection) -> str:
    """Such as "10 classes". Empty if it has as many as the whole, real dataset."""
    count, real = len(shapes.classes), CATALOGUE.get(shapes.name)
    differs = shapes.excluded or (real and real.classes and count != len(real.classes))
    return f"{count} class{'es' * (count > 1)}" if count and differs else ""

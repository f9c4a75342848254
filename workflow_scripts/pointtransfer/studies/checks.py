"""Refuses, before any job, settings that fit the schema but not the data or the networks."""

from collections.abc import Iterable

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.data import (
    FOR_DETECTION,
    IMAGES,
    SCANS,
    SCENES,
    SEGMENTED,
    Selection,
)
from pointtransfer.cells.training import Encoder, Segmentation, Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import unknown
from pointtransfer.registry.components import DEPTHS, ON_STRL_VIEWS, SCRATCH
from pointtransfer.studies.study import Study


def check_grid(study: Study) -> None:
    grid = study.config.grid
    seeds = {frozenset(study.seeds(backbone)) for backbone in study.config.grid_backbones}
    if "answer" in study.config.exhibits and len(seeds) > 1:
        cause = "'answer' compares backbones seed by seed, so the grid's need the same 'seeds'."
        raise bad_setting("networks", cause)
    for key, name in [("source", grid.source), *(("targets", t) for t in grid.targets)]:
        if name not in study.datasets:
            raise bad_setting(f"grid.{key}", unknown("dataset", name, study.datasets))
        layout = study.datasets[name].origin.layout
        if layout == SCANS and key == "source":
            if not set(grid.strategies) <= {SCRATCH, *ON_STRL_VIEWS}:
                raise bad_setting(
                    "grid.strategies", f"only 'strl' and 'simclr' learn from '{name}'."
                )
        elif layout in (IMAGES, SCANS, *FOR_DETECTION) or (layout in SEGMENTED and key == "source"):
            hint = " If its files are shapes, set its 'labels' to none." * (layout == SCENES)
            raise bad_setting(f"grid.{key}", f"'{name}' does not hold shapes.{hint}")
        if layout in SEGMENTED and grid.protocols == ("svm",):
            raise bad_setting("grid.protocols", f"'{name}' needs 'probe' or 'finetune'.")


def check_cells(cells: Iterable[Cell]) -> None:
    for cell in cells:
        if isinstance(cell, Transfer) and not isinstance(cell, Segmentation):
            _require_two_classes(cell.fitted_on)
        elif isinstance(cell, Analysis):
            _require_two_classes(cell.shapes)
        elif isinstance(cell, Encoder) and cell.pretraining:
            if cell.pretraining.objective == "supervised":
                _require_two_classes(cell.pretraining.source)
            depth = DEPTHS.get(cell.backbone)  # a plugin's job checks its own
            if depth and (cell.pretraining.regularised_layer or 0) > depth:
                raise bad_setting("regularised_layer", f"{cell.backbone} has {depth} layers.")


def _require_two_classes(shapes: Selection) -> None:
    if not shapes.classes:
        cause = (
            "its shapes have no labels, so it can be neither a target nor a source for "
            "'supervised'. It can be the source of the other strategies. For labels, put the files "
            "in class folders, give a CSV of file and label, or set 'labels' to the points' column."
        )
        raise bad_setting(f"datasets.{shapes.name}", cause)
    if len(shapes.classes) < 2:
        cause = f"it has the one class '{shapes.classes[0]}', and a classifier needs two."
        raise bad_setting(f"datasets.{shapes.name}", cause)

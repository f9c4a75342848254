"""Refuses, before any job, settings that fit the schema but not the data or the networks."""

from collections.abc import Iterable

from pointtransfer.cells.analysis import Analysis, Drift, Embedding
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import InnerSvms, Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import unknown
from pointtransfer.registry.catalogue import OWN_SCENES
from pointtransfer.registry.components import SCRATCH, STRATEGIES, WITH_NORMALS
from pointtransfer.studies.recipes import RECIPES
from pointtransfer.studies.study import Study


def check_grid(study: Study) -> None:
    grid = study.config.grid
    seeds = {frozenset(study.seeds(backbone)) for backbone in study.config.grid_backbones}
    if "answer" in study.config.exhibits and len(seeds) > 1:
        cause = "'answer' compares backbones seed by seed, so the grid's need the same 'seeds'."
        raise bad_setting("networks", cause)
    for name, network in study.config.networks.items():
        if (
            network.recipe == "published"
            and (study.backbone(name).variant_of or name) not in RECIPES
        ):
            raise bad_setting(f"networks.{name}.recipe", f"only {', '.join(RECIPES)} have one.")
        if network.width and name in study.config.plugins and study.config.plugins[name].class_name:
            raise bad_setting(
                f"networks.{name}.width", "a plain module's size is in its 'settings'."
            )
    for key, name in [("source", grid.source), *(("targets", t) for t in grid.targets)]:
        if name not in study.datasets:
            raise bad_setting(f"grid.{key}", unknown("dataset", name, study.datasets))
        dataset = study.datasets[name]
        task = dataset.task
        if key == "source" and dataset.holds in ("shapes", "depth videos"):
            _require_learners(study, name, dataset.holds)
        elif key == "source" or not (task and task.in_grid):
            is_own = dataset.spec is OWN_SCENES
            hint = " If its files are shapes, set its 'labels' to none." * is_own
            raise bad_setting(f"grid.{key}", f"'{name}' does not hold shapes.{hint}")
        elif not set(grid.protocols) & set(task.protocol_names):
            needed = " or ".join(map(repr, task.protocol_names))
            raise bad_setting("grid.protocols", f"'{name}' needs {needed}.")
        else:
            _require_same_network(study, name, task.form or task.name)


def check_cells(cells: Iterable[Cell]) -> None:
    for cell in cells:
        _require_layers(cell)
        if isinstance(cell, Transfer) and cell.task.needs_two_classes:
            _require_two_classes(cell.fitted_on)
        elif isinstance(cell, Analysis):
            _require_two_classes(cell.shapes)
        elif isinstance(cell, Encoder) and cell.pretraining:
            if cell.pretraining.spec.needs_labels:
                _require_two_classes(cell.pretraining.source)
            depth = cell.spec.depth  # a plugin's job checks its own
            if depth and (cell.pretraining.regularised_layer or 0) > depth:
                raise bad_setting("regularised_layer", f"{cell.backbone} has {depth} layers.")


def _require_same_network(study: Study, target: str, task: str) -> None:
    """A backbone may have another form for some task, which outside weights do not fit."""
    for name in study.config.weights.keys() & set(study.config.grid.strategies):
        backbone = study.config.weights[name].backbone
        if other := dict(study.backbone(backbone).for_tasks).get(task):
            cause = f"they are for '{backbone}', and '{target}' is scored with '{other}'."
            raise bad_setting(f"weights.{name}", cause)


def _require_layers(cell: Cell) -> None:
    """Of a plain module. Only a trial shows whether those that it names have what is needed."""
    encoder = cell.encoder if isinstance(cell, Transfer | Analysis) else cell
    if not (isinstance(encoder, Encoder) and encoder.own and encoder.own.module):
        return
    if not encoder.own.module.layers and (reader := _reader_of_layers(cell)):
        raise bad_setting(
            f"plugins.{encoder.backbone}",
            f"{reader} reads inner layers. Name some submodules under 'layers', or leave it out.",
        )


def _reader_of_layers(cell: Cell) -> str | None:
    if isinstance(cell, Encoder) and (plan := cell.pretraining):
        reads = plan.normals or plan.spec.trains_decoder or plan.spec.reads_rows
        return f"the strategy '{cell.strategy}'" if reads else None
    if isinstance(cell, Transfer) and not cell.task.classifies_shapes:
        return f"the target '{cell.fitted_on.name}'"
    is_by_layer = isinstance(cell, InnerSvms | Drift | Embedding)
    is_by_layer |= isinstance(cell, Transfer) and cell.layer == "first"
    return "an exhibit that compares layers" if is_by_layer else None


def _require_learners(study: Study, source: str, holds: str) -> None:
    for name in set(study.config.grid.strategies) - {SCRATCH, *study.config.weights}:
        lacks_normals = name.endswith(WITH_NORMALS) and holds != "shapes"
        if lacks_normals or holds not in study.strategy(name).learns_from:
            able = (repr(one) for one, spec in STRATEGIES.items() if holds in spec.learns_from)
            raise bad_setting(
                "grid.strategies", f"only {' and '.join(able)} learn from '{source}'."
            )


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

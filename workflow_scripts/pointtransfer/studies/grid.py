"""The cells of the config's `grid`.

No table says what a swept setting affects. Cells are made with and without it, and compared.
"""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import product

from pointtransfer.cells.exhibits import Exhibit, GradientLines, Scatter
from pointtransfer.cells.training import Variant
from pointtransfer.cells.transfer import OnFeatures, Rescored, Swept, Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config, Grid
from pointtransfer.registry.tasks import Protocol, all_tasks
from pointtransfer.studies.study import Study
from pointtransfer.studies.sweeps import Sweep

log = logging.getLogger(__name__)

ANALYSES = ("grid_gradients", "grid_tsne")
MOST_SWEPT_SCORES = 5000
_LONGEST_FOLDER_NAME = 255  # bytes


def grid_transfers(study: Study, protocols: Sequence[str] | None = None) -> tuple[Transfer, ...]:
    """Each once, with every sweep. A control comes before the cells that it is for."""
    config = study.config
    grid = config.grid.but(
        backbones=config.grid_backbones, protocols=protocols or config.grid.protocols
    )
    if not grid.sweep:
        return _transfers(study, grid)
    sweep = Sweep(config)
    cells = swept(study, grid, sweep.combinations, sweep.config_at)
    _check(cells, sweep)
    return cells


def swept(
    study: Study,
    grid: Grid,
    combinations: Sequence[Variant],
    config_at: Callable[[Variant], Config],
) -> tuple[Transfer, ...]:
    """The cells of a grid that names its backbones, under the config of each combination."""
    study_at = functools.cache(lambda marks: study.under(config_at(marks)))
    _refuse_too_many(list(map(study_at, combinations)), grid)
    cells_at = functools.cache(lambda marks: _transfers(study_at(marks), grid))

    cells: list[Transfer] = []
    for place in range(len(cells_at(()))):
        cells += _variants(lambda marks: cells_at(marks)[place], combinations)  # noqa: B023
    families = list(dict.fromkeys(cell.encoder.family for cell in cells))
    networks = list(dict.fromkeys(cell.values.network for cell in cells))
    cells.sort(key=lambda c: (families.index(c.encoder.family), networks.index(c.values.network)))
    return tuple(cells)


def grid_analyses(study: Study) -> dict[str, list[Exhibit]]:
    """Of the grid's encoders on its targets of shapes, at the config's own values."""
    grid, backbones, targets = study.config.grid, study.config.grid_backbones, shape_targets(study)
    if not targets:
        return {}
    gradients = study.gradients(backbones, grid.strategies, targets, grid.source)
    embeddings = study.embeddings(backbones, grid.strategies, targets[0], grid.source)
    of_gradients = "Gradient norms of the grid's encoders."
    of_embeddings = "t-SNE of the first layer's pooled features, by class."
    made = [
        GradientLines(study.results, ANALYSES[0], of_gradients, gradients),
        Scatter(study.results, ANALYSES[1], of_embeddings, embeddings),
    ]
    return {exhibit.name: [exhibit] for exhibit in made}


def shape_targets(study: Study) -> list[str]:
    """Those of the grid whose shapes are classified."""
    tasks = {name: study.datasets[name].task for name in study.config.grid.targets}
    return [name for name, task in tasks.items() if task and task.classifies_shapes]


def protocols_where(study: Study, holds: Callable[[Protocol], bool]) -> list[str]:
    """Those of the grid."""
    fitting = {one.name for task in all_tasks() for one in task.protocols if holds(one)}
    return [name for name in study.config.grid.protocols if name in fitting]


def _transfers(study: Study, grid: Grid) -> tuple[Transfer, ...]:
    assert grid.backbones
    return study.transfers(
        grid.backbones, grid.strategies, grid.targets, grid.protocols, grid.source
    )


def _refuse_too_many(studies: Sequence[Study], grid: Grid) -> None:
    """Counts the cells of one seed, a part of the grid at a time, and stops at the limit."""
    total = 0
    for backbone, target in product(grid.backbones or (), grid.targets):
        distinct: set[Transfer] = set()
        seeds, part = (
            len(studies[0].seeds(backbone)),
            grid.but(backbones=(backbone,), targets=(target,)),
        )
        for study in studies:
            distinct.update(_transfers(_with_one_seed(study), part))
            if total + seeds * len(distinct) > MOST_SWEPT_SCORES:
                raise bad_setting("grid.sweep", f"it makes more than {MOST_SWEPT_SCORES:,} scores.")
        total += seeds * len(distinct)


def _with_one_seed(study: Study) -> Study:
    networks = {name: one.but(seeds=None) for name, one in study.config.networks.items()}
    return study.under(study.config.but(seeds=(0,), networks=networks))


def _network(cell: Transfer) -> object:
    return replace(cell.encoder, pretraining=None)


def _pretraining(cell: Transfer) -> object:
    return cell.encoder.pretraining


def _protocol(cell: Transfer) -> object:
    own = (getattr(cell, f.name) for f in fields(cell) if f.name not in ("encoder", "features"))
    return tuple(_protocol(value) if isinstance(value, Transfer) else value for value in own)


def _variants(
    cell_at: Callable[[Variant], Transfer], combinations: Sequence[Variant]
) -> list[Transfer]:
    """The different cells that one place in the grid has."""
    first: dict[Transfer, Variant] = {}
    for marks in combinations:
        first.setdefault(cell_at(marks), marks)
    in_paths, shown = [], []
    for part_of in (_network, _pretraining, _protocol):
        part_at = functools.cache(lambda marks, part_of=part_of: part_of(cell_at(marks)))
        needed: dict[object, Variant] = {part_at(()): ()}
        for marks in first.values():
            if part_at(marks) not in needed:
                needed[part_at(marks)] = _fewest(marks, part_at)
        keys = {key for marks in needed.values() for key, _ in marks}
        in_paths.append([needed[part_at(marks)] for marks in first.values()])
        shown.append([tuple(m for m in marks if m[0] in keys) for marks in first.values()])
    return [
        _marked(cell, Swept(*(part[n] for part in in_paths)), Swept(*(part[n] for part in shown)))
        for n, cell in enumerate(first)
    ]


def _fewest(marks: Variant, part_at: Callable[[Variant], object]) -> Variant:
    """Less each that the part is the same without."""
    for mark in marks:
        others = tuple(other for other in marks if other != mark)
        marks = others if part_at(others) == part_at(marks) else marks
    return marks


def _marked(cell: Transfer, in_path: Swept, values: Swept) -> Transfer:
    plan = cell.encoder.pretraining
    # An encoder's path has always named its regularised layer.
    marks = tuple(mark for mark in in_path.pretraining if mark[0] != "regularised_layer")
    encoder = replace(
        cell.encoder, swept=in_path.network, pretraining=plan and replace(plan, swept=marks)
    )
    if isinstance(cell, OnFeatures):
        cell = replace(
            cell, features=replace(cell.features, encoder=encoder, swept=in_path.protocol)
        )
    if isinstance(cell, Rescored):
        cell = replace(cell, fitted=_marked(cell.fitted, in_path, values))
    return replace(cell, encoder=encoder, swept=in_path.protocol, values=values)


def _check(cells: Sequence[Transfer], sweep: Sweep) -> None:
    for cell in cells:
        if max(len(name.encode()) for name in cell.target.parts) > _LONGEST_FOLDER_NAME:
            raise bad_setting("grid.sweep", "its keys and values are too long for a folder's name.")
    used = {key for cell in cells for part in cell.values for key, _ in part}
    for key in sorted(dict(sweep.combinations[0]).keys() - used):
        log.warning("Note: sweeping '%s' changes no cell of this grid.", key)

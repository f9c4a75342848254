"""How much of a GPU's memory each cell takes.

gpu_memory.csv holds what benchmarks/gpu_memory.py measured: the megabytes that a batch takes in a
training step that is held whole, in one that is recomputed in parts, and with a frozen encoder.
"""

import csv
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointtransfer.cells.analysis import Analysis, GradientNorms
from pointtransfer.cells.answer import CrossValidated, Final
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import OnTarget, Thinned, Transfer
from pointtransfer.config.schema import Config
from pointtransfer.core.cell import Cell
from pointtransfer.core.resources import GpuMemory
from pointtransfer.registry.tasks import Workload
from pointtransfer.studies.costs import (
    BATCH,
    fitted_by,
    points_in,
    processes_of,
    uses_gpu,
    workload_of,
)

_Row = dict[str, int]

_CONTEXT_MB = 1000  # CUDA's own, with its libraries' workspaces
_COPIES_OF_WEIGHTS = 4  # themselves, their gradients and Adam's two moments
_MARGIN = 1.1  # for the gaps that an allocator leaves
_BFLOAT16_SHARE = 0.7  # measured on an H100: 0.4 to 0.6, but for PointNet's small step


class _Step(NamedTuple):
    encoder: Encoder
    work: Workload  # of a whole batch
    trains: bool = False
    precision: str = "float32"


def gpu_memory_of(cell: Cell, config: Config) -> GpuMemory:
    """On each of its GPUs. It errs upwards, and is 0 for a cell that runs no network on one."""
    if isinstance(cell, CrossValidated | Final):
        needs = (gpu_memory_of(one, config) for one in fitted_by(cell))
        return max(needs, key=lambda need: need.least_mb, default=GpuMemory())
    if not (uses_gpu(cell) and (step := _step_of(cell))):
        return GpuMemory()
    encoder, work = step.encoder, step.work
    total = work.clouds * work.points / processes_of(cell, config)
    if rows := _measured().get((encoder.spec.name, work.decodes)):
        ways = ("whole_mb", "in_parts_mb") if step.trains else ("frozen_mb", "frozen_mb")
        whole, in_parts = (_interpolated(rows, way, work.points, total) for way in ways)
        in_parts = whole if isinstance(cell, Analysis) else in_parts  # only training recomputes
    else:
        whole = in_parts = encoder.spec.cost.memory_mb * total / 1024  # as on a CPU
    # Neighbour lists and attention weights do not shrink with the width.
    scale = _MARGIN * max(encoder.width, (1 + encoder.width) / 2)
    scale *= _BFLOAT16_SHARE if step.precision == "bfloat16" else 1
    fixed = _CONTEXT_MB + _COPIES_OF_WEIGHTS * encoder.spec.cost.weights_mb * encoder.width**2
    return GpuMemory(fixed + scale * whole, fixed + scale * min(whole, in_parts), bool(rows))


def hungriest(cells: Iterable[Cell], config: Config) -> tuple[tuple[str, GpuMemory], ...]:
    """The target that needs the largest card: of the measured networks, and of the others."""
    needs = ((str(cell.target), gpu_memory_of(cell, config)) for cell in cells)
    ranked = sorted(needs, key=lambda need: need[1].least_mb)
    return tuple({need[1].is_measured: need for need in ranked if need[1].least_mb}.values())


def _step_of(cell: Cell) -> _Step | None:
    if isinstance(cell, Encoder) and (plan := cell.pretraining):
        schedule, spec = plan.schedule, plan.spec
        # Part of a pass is one without gradients, or a masked one.
        views = spec.passes * plan.magnitudes.crop if spec.crops else max(1, int(spec.passes))
        work = Workload(schedule.batch_size * views, schedule.points, spec.trains_decoder)
        return _Step(cell, work, True, schedule.precision)
    if isinstance(cell, Transfer):
        work = workload_of(cell)._replace(clouds=getattr(cell.schedule, "batch_size", BATCH))
        precision = getattr(cell.schedule, "precision", "float32")
        trains = not (cell.protocol_spec.frozen or isinstance(cell, Thinned))
        return _Step(cell.encoder, work, trains, precision)
    if isinstance(cell, OnTarget | Analysis):
        data = cell.fitted_on if isinstance(cell, OnTarget) else cell.shapes
        work = Workload(BATCH, points_in(data))
        return _Step(cell.encoder, work, isinstance(cell, GradientNorms))
    return None


def _interpolated(rows: list[_Row], way: str, points: int, total: float) -> float:
    """For a batch of `total` points, in clouds of `points`."""

    def in_clouds_of(size: int) -> float:
        known = [(size * row["clouds"], row[way]) for row in rows if row["points"] == size]
        totals, peaks = zip((0, 0), *known, strict=True)
        return float(np.interp(total, totals, peaks)) * max(1, total / totals[-1])

    few, many = rows[0]["points"], rows[-1]["points"]
    small, large = in_clouds_of(few), in_clouds_of(many)
    # Attention takes more for each point as a cloud grows.
    return small + max(0, large - small) * max(0, points - few) / (many - few)


@functools.cache
def _measured() -> dict[tuple[str, int], list[_Row]]:
    """By the backbone, and by whether its decoder runs too."""
    table: dict[tuple[str, int], list[_Row]] = {}
    for texts in csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()):
        backbone = texts.pop("backbone")
        row = {column: int(text) for column, text in texts.items()}
        table.setdefault((backbone, row["decodes"]), []).append(row)
    return table

"""Rough estimates of what each cell takes, for SLURM's requests and for `pointtransfer plan`."""

from dataclasses import replace
from typing import NamedTuple

from pointtransfer.cells.analysis import Drift, Embedding, GradientNorms, Operations
from pointtransfer.cells.data import (
    Download,
    Generate,
    Normals,
    Prepare,
)
from pointtransfer.cells.images import IMAGE_BACKBONE
from pointtransfer.cells.preflight import Preflight
from pointtransfer.cells.training import (
    Encoder,
    Extraction,
    InnerSvms,
    Segmentation,
    Svm,
    Thinned,
    Transfer,
)
from pointtransfer.config.schema import Config, Schedule
from pointtransfer.core.cell import Cell
from pointtransfer.core.resources import Cost
from pointtransfer.registry.components import DEPTHS
from pointtransfer.studies.data_costs import cost_of_data, examples_in


class _Network(NamedTuple):
    """For training on a cloud of 1,024 points, at full width."""

    core_ms: float  # measured on one CPU core
    gpu_ms: float  # three times an H100's, for older cards; assumed for the last three
    memory_mb: float
    weights_mb: float


_NETWORKS = {
    "pointnet": _Network(3.2, 0.2, 4, 1),
    "dgcnn": _Network(19, 0.7, 15, 2),
    "pointmlp": _Network(450, 7, 150, 52),
    "minkowski": _Network(10, 3, 20, 150),
    "pct": _Network(55, 1.2, 30, 12),
    "votenet": _Network(10, 1.5, 10, 4),
    "pvrcnn": _Network(200, 16, 100, 52),  # its backbone, on a quarter of a sweep
    IMAGE_BACKBONE: _Network(100, 2, 80, 16),
}
_LIKE_A_PLUGIN = "pct"
_ROOM_BLOCKS, _ROOM_VOXELS = 35, 50_000
_PASSES = {"strl": 2.8, "simclr": 2, "dae": 0.5}  # through the encoder, in whole clouds
_A_KEYPOINT = 7.5  # the whole of PV-RCNN, in points of its backbone
_DECODER_MS = 13  # on a core, for a cloud of 1,024 points
_STEP_SECONDS = 0.005
_FORWARD_SHARE = 0.4  # of a training step
_GPU_PROCESS_MB = 6000


def uses_gpu(cell: Cell) -> bool:
    if isinstance(cell, Encoder) and cell.own:
        return True  # even untrained it is tried, and may have no code for a CPU
    encodes = Extraction | GradientNorms | Drift | InnerSvms | Thinned
    return _trains(cell) or isinstance(cell, encodes | Preflight)


def processes_of(cell: Cell, config: Config) -> int:
    return config.gpus_a_job if _trains(cell) or isinstance(cell, Preflight) else 1


def threads_of(cell: Cell, config: Config) -> int:
    is_parallel = uses_gpu(cell) or isinstance(cell, Prepare | Normals | Embedding)
    return max(config.threads if is_parallel else 1, processes_of(cell, config))


def cost_of(cell: Cell, config: Config, on_gpu: bool) -> Cost:
    gpus = processes_of(cell, config) if on_gpu and uses_gpu(cell) else 0
    base = Cost(threads=threads_of(cell, config), gpus=gpus)
    base = replace(base, memory_mb=base.memory_mb + gpus * _GPU_PROCESS_MB)
    if isinstance(cell, Transfer) and cell.extras:  # its model
        base = replace(base, disk_mb=base.disk_mb + _of_encoder(cell.encoder, base).disk_mb)
    if isinstance(cell, Download | Generate | Prepare | Normals):
        return cost_of_data(cell, base)
    if isinstance(cell, Encoder):
        return _of_encoder(cell, base)
    if isinstance(cell, Svm | Embedding):
        few = cell.few_labels if isinstance(cell, Svm) else None
        rows = examples_in(cell.features.fitted_on) * (few.share if few else 1)
        return replace(base, seconds=_svm_seconds(rows), memory_mb=4000)
    if isinstance(cell, InnerSvms | Thinned | Drift | Operations):
        return _of_measuring(cell, base)
    if isinstance(cell, Transfer):
        return _of_transfer(cell, base)
    if isinstance(cell, Extraction):
        rows, points = examples_in(cell.fitted_on) + examples_in(cell.scored_on), _points(cell)
        cost = _of_passes(cell.encoder, rows, points, 32, _FORWARD_SHARE, base)
        return replace(cost, disk_mb=rows * 0.0045 * cell.encoder.width)
    if isinstance(cell, GradientNorms):
        rows = examples_in(cell.shapes)
        return _of_passes(cell.encoder, rows, cell.shapes.prepared.points, 32, 1, base)
    return base


def _trains(cell: Cell) -> bool:
    if isinstance(cell, Encoder):
        return cell.pretraining is not None
    return isinstance(cell, Transfer) and not isinstance(cell, Svm | InnerSvms | Thinned)


def _svm_seconds(rows: float) -> float:
    return 1 + 6 * (rows / 10_000) ** 2


def _of_measuring(cell: InnerSvms | Thinned | Drift | Operations, base: Cost) -> Cost:
    if isinstance(cell, Operations):  # about a batch, several times slower without fused kernels
        return _of_passes(cell.encoder, 200, cell.shapes.prepared.points, 32, 1, base)
    shapes = cell.shapes if isinstance(cell, Drift) else cell.scored_on
    rows, points = examples_in(shapes), shapes.prepared.points
    if isinstance(cell, Drift):
        rows *= 2
    elif isinstance(cell, Thinned):
        points = round(points * cell.point_share)
    else:
        fitted, depth = examples_in(cell.fitted_on), DEPTHS.get(cell.encoder.backbone)
        seconds = ((depth or DEPTHS[_LIKE_A_PLUGIN]) - 2) * _svm_seconds(fitted)
        rows, base = rows + fitted, replace(base, seconds=seconds, memory_mb=base.memory_mb + 2000)
    return _of_passes(cell.encoder, rows, points, 32, _FORWARD_SHARE, base)


def _points(cell: Extraction) -> int:
    return 1024 if cell.encoder.backbone == IMAGE_BACKBONE else cell.fitted_on.prepared.points


def _network(encoder: Encoder) -> _Network:
    if encoder.own:
        return _Network(*(value * encoder.own.cost for value in _NETWORKS[_LIKE_A_PLUGIN]))
    return _NETWORKS[encoder.family]


def _of_encoder(cell: Encoder, base: Cost) -> Cost:
    base = replace(base, disk_mb=_network(cell).weights_mb * cell.width**2)
    if not (plan := cell.pretraining):
        return base
    schedule, decodes = plan.schedule, plan.objective == "point_contrast"
    passes = plan.own.cost if plan.own else _PASSES.get(plan.objective, 1)
    if plan.objective in ("point_contrast", "shape_contrast"):
        passes = 2 * plan.magnitudes.crop
    clouds = examples_in(plan.source) * schedule.epochs * passes
    return _of_passes(cell, clouds, schedule.points, schedule.batch_size, 1, base, decodes)


def _of_transfer(cell: Transfer, base: Cost) -> Cost:
    schedule, share = cell.schedule, _FORWARD_SHARE if cell.protocol == "probe" else 1
    assert isinstance(schedule, Schedule)
    clouds, points = examples_in(cell.fitted_on) * schedule.epochs, schedule.points
    points = round(points * _A_KEYPOINT) if cell.encoder.backbone == "pvrcnn" else points
    clouds *= max(cell.few_labels) if cell.few_labels else 1
    on_rooms = isinstance(cell, Segmentation)
    if isinstance(cell, Segmentation):
        clouds /= 5 if cell.areas else 1
        clouds, points = (clouds * _ROOM_BLOCKS, points) if points else (clouds, _ROOM_VOXELS)
        points = min(points, 4096) if cell.fitted_on.generated else points
    return _of_passes(cell.encoder, clouds, points, schedule.batch_size, share, base, on_rooms)


def _of_passes(
    encoder: Encoder,
    clouds: float,
    points: int,
    batch_size: int,
    share: float,
    base: Cost,
    decodes: bool = False,
) -> Cost:
    network, size = _network(encoder), points / 1024
    on_core = (network.core_ms + _DECODER_MS * decodes) / base.threads**0.7
    each = network.gpu_ms * (1 + decodes) / base.gpus if base.gpus else on_core
    seconds = clouds * (
        share * each / 1000 * size * encoder.width**1.3 + _STEP_SECONDS / batch_size
    )
    working = 0 if base.gpus else batch_size * network.memory_mb * size * encoder.width
    return replace(base, seconds=base.seconds + seconds, memory_mb=base.memory_mb + 2 * working)

"""The cells of STRL's experiments, which have networks and schedules of their own."""

from dataclasses import replace
from itertools import product

from pointtransfer.cells.data import DRIVES, INDOOR, OUTDOOR, ROOMS, SCANS
from pointtransfer.cells.segmentation import Segmentation
from pointtransfer.cells.training import Encoder, Variant
from pointtransfer.cells.transfer import DisturbedExtraction, Extraction, Svm, Transfer
from pointtransfer.config.schedules import Sampling, Schedule
from pointtransfer.registry.components import CORRUPTIONS, SCRATCH
from pointtransfer.studies.study import MAIN_SOURCE, Study

TARGET = "modelnet40"
TRAINING_AREAS, SCORED_AREA = (1, 2, 3, 4, 5), 6
SCRATCH_EPOCHS = 2  # times those of fine-tuning, for a classifier


def shapes(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    config = study.config
    cells: list[Transfer] = [*_pointnet_svms(study)] if "pointnet" in backbones else []
    if "dgcnn" in backbones:
        for encoder in _pair(study, "dgcnn_shapes_k40", config.strl_dgcnn):
            cells.append(_svm(study, encoder, config.strl_dgcnn.points))
        tuning = config.strl_finetune
        for encoder in _pair(study, "dgcnn_shapes", config.strl_dgcnn.but(points=tuning.points)):
            longer = tuning.but(epochs=SCRATCH_EPOCHS * tuning.epochs)
            schedule = longer if encoder.is_untrained else tuning
            data = study.split(TARGET, tuning.points)
            cells.append(Transfer(encoder, *data, "finetune", schedule, None, False, encoder.marks))
    return tuple(cells)


def scenes(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    config, network = study.config, "dgcnn_scenes"
    encoders = _pair(study, network, config.strl_scenes, SCANS)
    encoders += study.encoders_of(network, "strl", MAIN_SOURCE, config.strl_dgcnn)
    rooms, schedule, cells = study.split(ROOMS, 0), config.strl_segment, []
    for area, encoder in product(TRAINING_AREAS, encoders):
        marks, areas = (("train_area", str(area)),), (area, SCORED_AREA)
        cells.append(
            Segmentation(encoder, *rooms, "finetune", schedule, None, False, marks, None, areas)
        )
    return tuple(cells)


def robustness(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    cells = []
    for clean in _pointnet_svms(study):
        cells.append(clean)
        for kind in CORRUPTIONS:
            marks, data = (("corruption", kind),), (clean.fitted_on, clean.scored_on)
            disturbed = DisturbedExtraction(clean.encoder, *data, marks, kind)
            cells.append(replace(clean, marks=marks, disturbed=disturbed))
    return tuple(cells)


def batch_sizes(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    sweep = product(("strl", "simclr"), study.config.strl_batch_sizes)
    return tuple(dict.fromkeys(cell for pair in sweep for cell in _pointnet_svms(study, *pair)))


def indoor(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    encoders = _pair(study, "votenet", study.config.strl_votenet, SCANS)
    return tuple(study.transfer(encoder, INDOOR, "finetune") for encoder in encoders)


def outdoor(study: Study, backbones: list[str]) -> tuple[Transfer, ...]:
    encoders = _pair(study, "pvrcnn", study.config.strl_pvrcnn, DRIVES)
    return tuple(study.transfer(encoder, OUTDOOR, "finetune") for encoder in encoders)


def _pointnet_svms(study: Study, strategy: str = "strl", batch_size: int = 0) -> list[Svm]:
    schedule = study.config.strl_pointnet
    schedule = schedule.but(batch_size=batch_size or schedule.batch_size)
    marks = (("batch_size", str(schedule.batch_size)),)
    encoders = study.encoders_of("pointnet", SCRATCH, MAIN_SOURCE, schedule)
    encoders += study.encoders_of("pointnet", strategy, MAIN_SOURCE, schedule, marks=marks)
    return [_svm(study, encoder, schedule.points) for encoder in encoders]


def _pair(
    study: Study, network: str, schedule: Schedule, source: str = MAIN_SOURCE
) -> list[Encoder]:
    strategies = (SCRATCH, "strl")
    return [e for name in strategies for e in study.encoders_of(network, name, source, schedule)]


def _svm(study: Study, encoder: Encoder, points: int) -> Svm:
    # The untrained PointNet is the main study's too, which scores it on fewer points.
    marks: Variant = encoder.marks or (("study", "strl"),)
    data = study.split(TARGET, points)
    features = Extraction(encoder, *data, marks)
    return Svm(encoder, *data, "svm", Sampling(points=points), "last", False, marks, features)

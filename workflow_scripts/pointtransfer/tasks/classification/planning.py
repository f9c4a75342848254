"""The cells of classification."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

from pointtransfer.cells.answer import marks_of
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Extraction, FewShot, Hybrid, Knn, Robustness, Svm, Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schedules import ProtocolSettings, Sampling
from pointtransfer.registry.tasks import FEW_SHOT, HYBRID, KNN, ROBUSTNESS, SVM, task_named

if TYPE_CHECKING:
    from pointtransfer.studies.study import Study


def make_cell(study: "Study", encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
    settings = study.config.protocols
    if protocol == ROBUSTNESS.name:
        fitted = make_cell(study, encoder, target, settings.robustness_of, "last")
        data = encoder, fitted.fitted_on, fitted.scored_on
        return Robustness(
            *data, protocol, Sampling.part_of(fitted.schedule), None, False, (), fitted
        )

    trains = task_named("classification").protocol(protocol).trains
    schedule = study.stage(protocol if trains else SVM.name, encoder.backbone)
    training, scored = study.split(target, schedule.points)
    named, features = (
        (encoder, training, scored, protocol),
        Extraction(encoder, training, scored, ()),
    )
    if protocol == FEW_SHOT.name:
        sizes = _episode_sizes(settings, training)
        return FewShot(*named, schedule, None, False, (), features, sizes, settings.episodes)
    cell: Transfer
    if protocol == KNN.name:
        cell = Knn(
            *named, Sampling.part_of(schedule), None, False, (), features, settings.neighbours
        )
    elif protocol == HYBRID.name:
        measures, sampling = training.prepared.features, Sampling.part_of(schedule)
        cell = Hybrid(*named, sampling, None, False, marks_of(measures), features, measures)
    elif protocol == SVM.name:
        cell = Svm(*named, schedule, layer, False, (), features)
    else:
        cell = Transfer(*named, schedule, None, training.rotates, ())
    return replace(cell, class_mean=True) if settings.class_mean else cell


def _episode_sizes(settings: ProtocolSettings, target: Selection) -> tuple[tuple[int, int], ...]:
    """Without the ways for which the target has too few classes."""
    classes = len(target.classes)
    ways = [count for count in settings.ways if count <= classes]
    if not ways and classes > 1:  # of fewer, a later check says more
        cause = f"'{target.name}' has only {classes} classes, so list a number up to that."
        raise bad_setting("protocols.ways", cause)
    return tuple(product(ways, settings.shots))

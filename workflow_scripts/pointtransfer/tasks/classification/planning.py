"""The cells of classification."""

from typing import TYPE_CHECKING

from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Extraction, Svm, Transfer
from pointtransfer.registry.tasks import SVM

if TYPE_CHECKING:
    from pointtransfer.studies.study import Study


def make_cell(study: "Study", encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
    schedule = study.stage(protocol, encoder.backbone)
    training, scored = study.split(target, schedule.points)
    if protocol == SVM.name:
        features = Extraction(encoder, training, scored, ())
        return Svm(encoder, training, scored, protocol, schedule, layer, False, (), features)
    return Transfer(encoder, training, scored, protocol, schedule, None, training.rotates, ())

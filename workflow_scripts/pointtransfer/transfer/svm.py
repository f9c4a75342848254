"""The job that scores a linear SVM on one layer's extracted features."""

import logging

from sklearn.svm import SVC

from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Svm
from pointtransfer.transfer.feature_files import load_features

log = logging.getLogger(__name__)


def run(cell: Svm, resources: Resources) -> None:
    assert cell.layer
    training, scored, about = load_features(cell.features)
    features = getattr(training, cell.layer)
    log.info("Fitting an SVM to %d rows of %d features", *features.shape)
    svm = SVC(kernel="linear", C=1, tol=1e-3).fit(features, training.labels)
    predicted = svm.predict(getattr(scored, cell.layer))
    write_record(
        cell,
        metrics={"accuracy": 100 * float((predicted == scored.labels).mean())},
        fitted_shapes=len(training.ids),
        scored_shapes=len(scored.ids),
        points=about["points"],
        classes=about["classes"],
        ids=scored.ids.tolist(),
        labels=scored.labels.tolist(),
        predicted=predicted.tolist(),
    )

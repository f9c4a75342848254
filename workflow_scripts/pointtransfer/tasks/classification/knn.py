"""The job that scores a vote of the nearest training shapes, in the extracted features."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from pointtransfer.cells.transfer import Knn
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.feature_files import load_features
from pointtransfer.tasks.classification.few_labels import labelled
from pointtransfer.training.finite import require_comparable


def run(cell: Knn, resources: Resources) -> None:
    parts, about = load_features(cell.features)
    (features, labels), scored = labelled(cell, parts["fitted"]), parts["scored"]
    shares = votes(features, labels, scored.last, cell.neighbours, len(about["classes"]))
    margins = outcomes.margins_of(shares, scored.labels)
    outcome = outcomes.of_shapes(
        scored.ids, scored.checksums, scored.labels, shares.argmax(1), margins
    )
    write_record(
        cell, fitted_shapes=len(labels), points=about["points"], classes=about["classes"], **outcome
    )


def votes(
    fitted: np.ndarray, labels: np.ndarray, scored: np.ndarray, neighbours: int, classes: int
) -> np.ndarray:
    """(scored rows, classes) shares. A neighbour's vote is the inverse of its cosine distance."""
    require_comparable(fitted)
    require_comparable(scored)
    knn = KNeighborsClassifier(min(neighbours, len(labels)), metric="cosine", weights="distance")
    knn.fit(fitted.astype(np.float64), labels)
    shares = np.zeros((len(scored), classes))
    shares[:, knn.classes_] = knn.predict_proba(scored.astype(np.float64))
    return shares

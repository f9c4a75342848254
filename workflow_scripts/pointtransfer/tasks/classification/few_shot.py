"""The job that scores episodes of a few classes and a few labels each, on extracted features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pointtransfer.cells.transfer import FewShot
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification.feature_files import Part, load_features
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.tasks.targets import scored_shapes


def run(cell: FewShot, resources: Resources) -> None:
    parts, about = load_features(cell.features)
    fitted, scored = parts["fitted"], parts["scored"]
    tallies = {
        metric: _tally(cell, fitted, scored, ways, shots)
        for metric, (ways, shots) in zip(cell.metrics, cell.sizes, strict=True)
    }
    write_record(
        cell,
        fitted_shapes=len(fitted.labels),
        points=about["points"],
        classes=about["classes"],
        metrics={metric: float(np.mean(one["accuracies"])) for metric, one in tallies.items()},
        episodes=tallies,
        **scored_shapes(scored.ids, scored.checksums, scored.labels),
    )


def episodes(
    labels: np.ndarray, classes: np.ndarray, ways: int, shots: int, count: int
) -> Iterator[np.ndarray]:
    """Each is (ways, shots) positions among `labels`, of some of `classes`.

    They depend on no encoder and on no seed, so every arm gets the same ones.
    """
    members = [np.flatnonzero(labels == label) for label in classes]
    members = [own for own in members if len(own) >= shots]
    if len(members) < ways:
        raise UserError(
            f"an episode needs {ways} classes with {shots} training shapes and a scored one each, "
            f"and the target has {len(members)}. Lower 'protocols.shots' or 'protocols.ways'."
        )
    rng = np.random.default_rng([ways, shots])
    for _ in range(count):
        chosen = rng.choice(len(members), ways, replace=False)
        yield np.array([rng.choice(members[place], shots, replace=False) for place in chosen])


def _tally(cell: FewShot, fitted: Part, scored: Part, ways: int, shots: int) -> dict[str, Any]:
    """An episode scores every held-out shape of its classes, and each class counts alike."""
    asked, right = np.zeros((2, len(scored.labels)), int)
    sizes, accuracies = np.bincount(scored.labels), []
    for support in episodes(fitted.labels, np.flatnonzero(sizes), ways, shots, cell.episodes):
        labels = fitted.labels[support.ravel()]
        queries = np.flatnonzero(np.isin(scored.labels, labels))
        predict, truth = fit_svm(fitted.last[support.ravel()], labels, cell.svm_c), scored.labels
        is_right = predict(scored.last[queries]) == truth[queries]
        accuracies.append(100 * float((is_right / sizes[truth[queries]]).sum()) / ways)
        asked[queries] += 1
        right[queries] += is_right
    return {"accuracies": accuracies, "asked": asked.tolist(), "right": right.tolist()}

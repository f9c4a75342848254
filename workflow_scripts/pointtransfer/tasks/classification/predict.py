"""Features and classes of shapes in files."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.measures import Measures
from pointtransfer.data.prepare import sampled_files
from pointtransfer.registry.tasks import SVM
from pointtransfer.tasks.classification.descriptors import describe
from pointtransfer.tasks.classification.heads import head_from
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.classification.units import require_same_units
from pointtransfer.tasks.inference import BATCH_SIZE
from pointtransfer.tasks.stored import Columns, Inputs, Stored
from pointtransfer.training.finite import require_finite

log = logging.getLogger(__name__)

FEWEST_POINTS, MOST_POINTS, MOST_VOTES = 8, 65_536, 32

Answers = tuple[np.ndarray, np.ndarray]  # labels and confidences, both (shapes,)
Classifier = Callable[[Tensor, Measures], Answers]  # of (shapes, points, 3) clouds on its device


@torch.no_grad()
def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """One block, with a row for each file."""
    names = stored.classes
    if not 1 <= inputs.votes <= MOST_VOTES:
        raise UserError(f"votes is {inputs.votes}; expected 1 to {MOST_VOTES}.")
    classify = classifier(stored, inputs.device)
    answers = (
        vote(*map(np.array, zip(*(classify(one, measures) for one in draws), strict=True)))
        for draws, measures in _batches(stored, inputs, stored.features)
    )
    labels, confidence = map(np.concatenate, zip(*answers, strict=True))
    yield {"file": inputs.files, "class": [names[n] for n in labels], "confidence": confidence}


def vote(labels: np.ndarray, confidences: np.ndarray) -> Answers:
    """Both are (draws, shapes). A draw gives its confidence to its class, and none to any other."""
    support = ((labels[:, None] == labels) * confidences).mean(1)
    return np.take_along_axis(labels, support.argmax(0)[None], 0)[0], support.max(0)


@torch.no_grad()
def encoded(stored: Stored, inputs: Inputs) -> Iterator[Tensor]:
    """The files' global features, (batch, channels) at a time."""
    encoder = stored.encoder.to(inputs.device)
    for (clouds,), _ in _batches(stored, inputs._replace(votes=1), ()):
        yield _encode(encoder, clouds)


def _batches(
    stored: Stored, inputs: Inputs, features: Sequence[str]
) -> Iterator[tuple[Tensor, Measures]]:
    """(votes, files, points, 3) clouds, with those files' measures."""
    if inputs.block:
        raise UserError("--block is for scenes. For shapes in another unit, give --scale.")
    if not 0 < inputs.scale < np.inf:
        raise UserError(f"scale is {inputs.scale}; expected a number above 0.")
    points, up = stored.preprocessing(inputs.points, inputs.up)
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise UserError(f"points is {points}; expected {FEWEST_POINTS} to {MOST_POINTS:,}.")
    log.info("Reading %d files as %s up, at %d points each", len(inputs.files), up, points)
    given = inputs.files, points, up, inputs.workers, inputs.columns
    with sampled_files(*given, seed=0, features=features, draws=inputs.votes) as (draws, measures):
        if "size" in measures:
            measures = {**measures, "size": measures["size"] + np.float32(np.log(inputs.scale))}
        require_same_units(inputs.files, measures, json.loads(stored.about.get("magnitudes", "{}")))
        starts = range(0, len(inputs.files), BATCH_SIZE)
        for start in with_progress(starts, len(starts), "Encoding batches"):
            clouds = np.stack([next(draws) for _ in inputs.files[start : start + BATCH_SIZE]], 1)
            own = {name: rows[start : start + BATCH_SIZE] for name, rows in measures.items()}
            yield torch.from_numpy(clouds).to(inputs.device), own


def _encode(encoder: nn.Module, clouds: Tensor) -> Tensor:
    require_finite(features := encoder(clouds.contiguous()))
    return features


def classifier(stored: Stored, device: torch.device) -> Classifier:
    if "features" in stored.about:
        return _composed(stored, device)
    encoder = stored.encoder.to(device)
    classify = _svm(stored) if stored.about["protocol"] == SVM.name else _head(stored, device)
    return lambda clouds, measures: classify(_encode(encoder, clouds))


def _composed(stored: Stored, device: torch.device) -> Classifier:
    """See composed.py."""
    try:
        head = head_from(stored.arrays)
    except ValueError as error:
        raise UserError(f"cannot load {stored.path}: {error}.") from None
    encoders = [] if stored.network is None else [stored.network.to(device)]

    def classify(clouds: Tensor, measures: Measures) -> Answers:
        blocks = [_encode(encoder, clouds).cpu().numpy() for encoder in encoders]
        blocks += [describe(clouds.cpu().numpy()), *(measures[name] for name in stored.features)]
        shares = head.shares(np.hstack(blocks))
        return shares.argmax(1), shares.max(1)

    return classify


def _head(stored: Stored, device: torch.device) -> Callable[[Tensor], Answers]:
    network = Classification(stored.encoder, len(stored.classes), stored.frozen, False)
    head = stored.filled(network).head.to(device)

    def classify(features: Tensor) -> Answers:
        require_finite(logits := head(features))
        return logits.argmax(1).cpu().numpy(), logits.softmax(1).amax(1).cpu().numpy()

    return classify


def _svm(stored: Stored) -> Callable[[Tensor], Answers]:
    from pointtransfer.tasks.classification.svm import Predictor  # scikit-learn loads slowly

    svm = Predictor(**stored.arrays)

    def classify(features: Tensor) -> Answers:
        """The confidence is that of the winner's closest contest: 0.5 on a boundary."""
        rows = features.cpu().numpy()
        labels = svm(rows)
        scores = rows @ svm.weights.T + svm.biases
        first, second = svm.classes[svm.pairs].T[:, None] == labels[:, None]
        margins = np.select([first, second], [-scores, scores], np.inf)
        return labels, expit(margins.min(1))

    return classify

"""Features and classes of shapes in files."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import torch
from safetensors import safe_open
from scipy.special import expit
from torch import Tensor

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.prepare import prepare_files
from pointtransfer.registry.tasks import SVM
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.inference import BATCH_SIZE
from pointtransfer.tasks.model_files import AFTER_ENCODER
from pointtransfer.tasks.stored import Columns, Inputs, Stored
from pointtransfer.training.finite import require_finite

log = logging.getLogger(__name__)

FEWEST_POINTS, MOST_POINTS = 8, 65_536

# From features (shapes, channels) to labels and confidences, both (shapes,).
Classifier = Callable[[Tensor], tuple[np.ndarray, np.ndarray]]


@torch.no_grad()
def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """One block, with a row for each file."""
    answers = map(classifier(stored, inputs.device), encoded(stored, inputs))
    labels, confidence = map(np.concatenate, zip(*answers, strict=True))
    names = stored.classes
    yield {"file": inputs.files, "class": [names[n] for n in labels], "confidence": confidence}


@torch.no_grad()
def encoded(stored: Stored, inputs: Inputs) -> Iterator[Tensor]:
    """The files' global features, (batch, channels) at a time."""
    if inputs.block:
        raise UserError("--block is for scenes. A shape is scaled to one size, whatever its unit.")
    points, up = stored.preprocessing(inputs.points, inputs.up)
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise UserError(f"points is {points}; expected {FEWEST_POINTS} to {MOST_POINTS:,}.")
    log.info("Reading %d files as %s up, at %d points each", len(inputs.files), up, points)
    clouds = torch.from_numpy(
        prepare_files(inputs.files, points, up, inputs.workers, inputs.columns, seed=0)
    )
    encoder, batches = stored.encoder.to(inputs.device), clouds.split(BATCH_SIZE)
    for batch in with_progress(batches, len(batches), "Encoding batches"):
        features = encoder(batch.to(inputs.device))
        require_finite(features)
        yield features


def classifier(stored: Stored, device: torch.device) -> Classifier:
    classes = len(stored.classes)
    if stored.about["protocol"] == SVM.name:
        return _svm(stored)
    head = stored.filled(Classification(stored.encoder, classes, stored.frozen, False)).head
    head.to(device)

    def classify(features: Tensor) -> tuple[np.ndarray, np.ndarray]:
        require_finite(logits := head(features))
        return logits.argmax(1).cpu().numpy(), logits.softmax(1).amax(1).cpu().numpy()

    return classify


def _svm(stored: Stored) -> Classifier:
    from pointtransfer.tasks.classification.svm import Predictor  # scikit-learn loads slowly

    with safe_open(stored.path, "numpy") as file:
        names = Predictor.__dataclass_fields__
        svm = Predictor(*(file.get_tensor(AFTER_ENCODER + name) for name in names))

    def classify(features: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The confidence is that of the winner's closest contest: 0.5 on a boundary."""
        rows = features.cpu().numpy()
        labels = svm(rows)
        scores = rows @ svm.weights.T + svm.biases
        first, second = svm.classes[svm.pairs].T[:, None] == labels[:, None]
        margins = np.select([first, second], [-scores, scores], np.inf)
        return labels, expit(margins.min(1))

    return classify

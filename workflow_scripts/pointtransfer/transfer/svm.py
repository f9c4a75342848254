"""A linear SVM on one layer's pooled features."""

import logging

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor

from pointtransfer.data.shapes import Shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.study.training_cells import Transfer
from pointtransfer.transfer.protocol import Fitted, infer

log = logging.getLogger(__name__)


def fit(cell: Transfer, encoder: Backbone, shapes: Shapes, device: torch.device) -> Fitted:
    layer = 1 if cell.layer == "first" else encoder.depth

    def pooled(points: Tensor) -> Tensor:
        return encoder.encode(points, pooled=[layer]).pooled[layer]

    svm = linear_svm(infer(pooled, shapes, device), shapes.labels)
    return Fitted(lambda scored: svm.predict(infer(pooled, scored, device)))


def linear_svm(features: np.ndarray, labels: np.ndarray) -> SVC:
    log.info("Fitting an SVM to %d rows of %d features", *features.shape)
    return SVC(kernel="linear", C=1, tol=1e-3).fit(features, labels)

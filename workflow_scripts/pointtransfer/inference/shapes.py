"""Features and classes of shapes in files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.prepare import prepare_files
from pointtransfer.inference.finding import Paths, find_files
from pointtransfer.inference.stored import Stored
from pointtransfer.tasks.inference import BATCH_SIZE
from pointtransfer.training.finite import require_finite

log = logging.getLogger(__name__)

FEWEST_POINTS, MOST_POINTS = 8, 65_536
_CPU = torch.device("cpu")


class Embedded(NamedTuple):
    files: list[Path]
    features: np.ndarray  # (files, channels) float32


class Predicted(NamedTuple):
    files: list[Path]
    classes: list[str]
    confidence: np.ndarray  # (files,), from 0 to 1


def embed(
    weights: str | Path,
    files: Paths,
    *,
    up: str | None = None,
    points: int | None = None,
    plugin: str | Path | None = None,
) -> Embedded:
    """The global feature of each file, and of each below a folder, prepared as in training."""
    return features_of(Stored.open(weights, plugin), find_files(files), up, points)


def predict(
    model: str | Path,
    files: Paths,
    *,
    up: str | None = None,
    points: int | None = None,
    plugin: str | Path | None = None,
) -> Predicted:
    """The class of each file, and of each below a folder, prepared as in training."""
    return classes_of(Stored.open(model, plugin), find_files(files), up, points)


@torch.no_grad()
def features_of(
    stored: Stored,
    files: list[Path],
    up: str | None,
    points: int | None,
    device: torch.device = _CPU,
    workers: int = 1,
) -> Embedded:
    _require_shapes(stored)
    stored.require_statistics()
    batches = _encoded(stored, files, up, points, device, workers)
    return Embedded(files, np.concatenate([batch.cpu().numpy() for batch in batches]))


@torch.no_grad()
def classes_of(
    stored: Stored,
    files: list[Path],
    up: str | None,
    points: int | None,
    device: torch.device = _CPU,
    workers: int = 1,
) -> Predicted:
    _require_shapes(stored)
    classify, names = stored.classifier(device), stored.classes
    answers = map(classify, _encoded(stored, files, up, points, device, workers))
    labels, confidence = map(np.concatenate, zip(*answers, strict=True))
    return Predicted(files, [names[label] for label in labels], confidence)


def _require_shapes(stored: Stored) -> None:
    if stored.is_for_scenes:
        raise UserError(
            f"{stored.path} labels the points of scenes, which `pointtransfer predict` does. "
            "For features of shapes, give the encoder.safetensors above it."
        )


def _encoded(
    stored: Stored,
    files: Sequence[Path],
    up: str | None,
    points: int | None,
    device: torch.device,
    workers: int,
) -> Iterator[Tensor]:
    points, up = stored.preprocessing(points, up)
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise UserError(f"points is {points}; expected {FEWEST_POINTS} to {MOST_POINTS:,}.")
    log.info("Reading %d files as %s up, at %d points each", len(files), up, points)
    batches = torch.from_numpy(prepare_files(files, points, up, workers)).split(BATCH_SIZE)
    encoder = stored.encoder.to(device)
    for batch in with_progress(batches, len(batches), "Encoding batches"):
        features = encoder(batch.to(device))
        require_finite(features)
        yield features

"""Features and classes of shapes in files."""

import json
import logging
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.prepare import sampled_files
from pointtransfer.tasks.classification.classifier import Classifier, finite, vote
from pointtransfer.tasks.classification.units import require_same_units
from pointtransfer.tasks.inference import BATCH_SIZE
from pointtransfer.tasks.stored import Columns, Inputs, Stored

log = logging.getLogger(__name__)

FEWEST_POINTS, MOST_POINTS, MOST_VOTES = 8, 65_536, 32


@torch.no_grad()
def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """One block, with a row for each file."""
    names = stored.classes
    classify = Classifier(stored).to(inputs.device)
    answers = (
        vote(*map(torch.stack, zip(*(classify(one, measures) for one in draws), strict=True)))
        for draws, measures in _batches(stored, inputs, stored.features)
    )
    labels, confidence = (torch.cat(all_).cpu().numpy() for all_ in zip(*answers, strict=True))
    yield {"file": inputs.files, "class": [names[n] for n in labels], "confidence": confidence}


@torch.no_grad()
def encoded(stored: Stored, inputs: Inputs) -> Iterator[Tensor]:
    """The files' global features, (batch, channels) at a time."""
    encoder = stored.encoder.to(inputs.device)
    for (clouds,), _ in _batches(stored, inputs._replace(votes=1), ()):
        yield finite(encoder(clouds.contiguous()))


def check_draws(votes: int, points: int) -> None:
    if not 1 <= votes <= MOST_VOTES:
        raise UserError(f"votes is {votes}; expected 1 to {MOST_VOTES}.")
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise UserError(f"points is {points}; expected {FEWEST_POINTS} to {MOST_POINTS:,}.")


def _batches(
    stored: Stored, inputs: Inputs, features: Sequence[str]
) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
    """(votes, files, points, 3) clouds, with those files' measures."""
    if inputs.block:
        raise UserError("--block is for scenes. For shapes in another unit, give --scale.")
    if not 0 < inputs.scale < np.inf:
        raise UserError(f"scale is {inputs.scale}; expected a number above 0.")
    points, up = stored.preprocessing(inputs.points, inputs.up)
    check_draws(inputs.votes, points)
    log.info("Reading %d files as %s up, at %d points each", len(inputs.files), up, points)
    given = inputs.files, points, up, inputs.workers, inputs.columns
    with sampled_files(*given, seed=0, features=features, draws=inputs.votes) as (draws, measures):
        if "size" in measures:
            measures = {**measures, "size": measures["size"] + np.float32(np.log(inputs.scale))}
        if features:  # `embed` reads none, whatever the model's head does
            require_same_units(inputs.files, measures, json.loads(stored.about["magnitudes"]))
        starts = range(0, len(inputs.files), BATCH_SIZE)
        for start in with_progress(starts, len(starts), "Encoding batches"):
            clouds = np.stack([next(draws) for _ in inputs.files[start : start + BATCH_SIZE]], 1)
            own = {
                k: torch.tensor(rows[start : start + BATCH_SIZE]) for k, rows in measures.items()
            }
            yield torch.from_numpy(clouds).to(inputs.device), own

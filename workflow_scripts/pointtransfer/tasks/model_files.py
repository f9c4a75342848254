"""model.safetensors: an encoder's file, with a classifier in the place of its decoder.

So `load_encoder` opens it too. Writing it needs no torch, which an SVM's job does not load.
"""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from pointtransfer.cells.transfer import Svm, Transfer
from pointtransfer.core.files import replacing

if TYPE_CHECKING:
    from torch import nn

MODEL_FORMAT = 1
AFTER_ENCODER = "decoder."
_ENCODER = "encoder."


def save_network(
    cell: Transfer, task: "nn.Module", classes: Sequence[str], notes: dict[str, str]
) -> None:
    """`task` holds the backbone as `encoder`. `notes` say how its input was prepared."""
    state = {
        key.removeprefix(_ENCODER) if key.startswith(_ENCODER) else AFTER_ENCODER + key: value
        for key, value in task.state_dict().items()
    }
    _save(cell, {key: value.cpu().numpy() for key, value in state.items()}, classes, notes)


def statistics_of(encoder: "nn.Module") -> dict[str, np.ndarray]:
    """All in which a frozen encoder can differ from its file: an untrained one's batch norms."""
    buffers = dict(encoder.named_buffers())
    state = encoder.state_dict().items()
    return {key: value.cpu().numpy() for key, value in state if key in buffers or value.ndim == 1}


def save_svm(cell: Svm, hyperplanes: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    """`about` is the record of the cell's features."""
    with (
        safe_open(cell.encoder.weights, "numpy") as encoder,
        safe_open(cell.features.file, "numpy") as features,
    ):
        own = (key for key in encoder.keys() if not key.startswith(AFTER_ENCODER))  # noqa: SIM118
        calibrated = set(features.keys())
        arrays = {key: (features if key in calibrated else encoder).get_tensor(key) for key in own}
    arrays |= {AFTER_ENCODER + key: value for key, value in hyperplanes.items()}
    _save(cell, arrays, about["classes"], about["preprocessing"])


def _save(
    cell: Transfer, arrays: dict[str, np.ndarray], classes: Sequence[str], notes: dict[str, str]
) -> None:
    with safe_open(cell.encoder.weights, "numpy") as encoder:
        about = encoder.metadata() | notes
    about |= {
        "model_format": str(MODEL_FORMAT),
        "task": cell.task.name,
        "protocol": cell.protocol,
        "classes": json.dumps(list(classes)),
        "digest": cell.digest,
    }
    with replacing(cell.model) as draft:
        draft.write_bytes(save({k: np.asarray(v, order="C") for k, v in arrays.items()}, about))

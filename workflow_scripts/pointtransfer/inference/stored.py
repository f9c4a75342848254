"""A weights file, opened for use: its networks, and the preprocessing that trained them."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from scipy.special import expit
from torch import Tensor, nn

from pointtransfer.core.errors import UserError
from pointtransfer.data.preprocessing import BLOCKS, UNIT_SPHERE
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.weights import load_decoder, load_encoder
from pointtransfer.registry.components import DETECTORS
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.model_files import AFTER_ENCODER, MODEL_FORMAT
from pointtransfer.tasks.segmentation.score import Segmenter
from pointtransfer.training.finite import require_finite

log = logging.getLogger(__name__)

USUAL_POINTS = 1024
_NAMES = ("model.safetensors", "encoder.safetensors")

# From features (n, channels) to each shape's label and confidence.
Classifier = Callable[[Tensor], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Stored:
    path: Path
    encoder: Backbone
    about: dict[str, str]

    @classmethod
    def open(cls, path: str | Path, plugin: str | Path | None = None) -> "Stored":
        path = _file_at(Path(path).expanduser())
        encoder = load_encoder(path, plugin=plugin)
        with safe_open(path, "pt") as file:
            about = file.metadata()
        if about["backbone"] in DETECTORS:
            raise UserError(f"{path} belongs to a detector, and not to a network for shapes.")
        is_known = about.get("normalisation", UNIT_SPHERE) in (UNIT_SPHERE, BLOCKS)
        if not is_known or about.get("model_format") not in (None, str(MODEL_FORMAT)):
            raise UserError(f"cannot load {path}: a newer pointtransfer wrote it.")
        return cls(path, encoder, about)

    @property
    def is_for_scenes(self) -> bool:
        return self.about.get("normalisation") == BLOCKS

    @property
    def classes(self) -> list[str]:
        if "model_format" not in self.about:
            raise UserError(
                f"{self.path} is an encoder, which knows no classes. Give the model.safetensors "
                "of a cell below it, such as <target>/finetune/."
            )
        return json.loads(self.about["classes"])

    def preprocessing(self, points: int | None, up: str | None) -> tuple[int, str]:
        """Training's own points and up axis, unless others are given."""
        if "points" not in self.about and not (points and up):
            log.warning("%s does not say how it was trained: check --points and --up.", self.path)
        points = int(self.about.get("points", USUAL_POINTS)) if points is None else points
        return points, up or self.about.get("up", "z")

    def require_statistics(self) -> None:
        """Without them, features shrink layer by layer and tell shapes apart no more."""
        means = [v for k, v in self.encoder.state_dict().items() if k.endswith("running_mean")]
        if means and not any(mean.any() for mean in means):
            raise UserError(
                f"{self.path} has seen no data, so it has no batch statistics. For the untrained "
                "control's features, give the <target>/svm/model.safetensors below it."
            )

    def classifier(self, device: torch.device) -> Classifier:
        classes = len(self.classes)
        if self.about["protocol"] == "svm":
            return self._svm()
        task = Classification(self.encoder, classes, self.about["protocol"] == "probe", False)
        self._fill(task).to(device)
        return lambda features: _most_likely(task.head(features))

    def segmenter(self) -> Segmenter:
        task = Segmenter(self.encoder, len(self.classes), self.about["protocol"] == "probe")
        self._fill(task)
        return task

    def _fill(self, task: nn.Module) -> nn.Module:
        after = nn.ModuleDict({k: v for k, v in task.named_children() if k != "encoder"})
        try:
            if not load_decoder(self.path, after):
                raise RuntimeError("it has no classifier.")
        except RuntimeError as error:
            raise UserError(f"cannot load {self.path}: {error}") from None
        return task.eval()

    def _svm(self) -> Classifier:
        from pointtransfer.tasks.classification.svm import (
            Predictor,  # scikit-learn takes a second to load
        )

        with safe_open(self.path, "numpy") as file:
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


def _most_likely(logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    require_finite(logits)
    return logits.argmax(1).cpu().numpy(), logits.softmax(1).amax(1).cpu().numpy()


def _file_at(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in _NAMES:
        if (path / name).exists():
            return path / name
    if (path / "metrics.json").exists():
        raise UserError(
            f"{path} has a score but no model. Version 0.1.0 stored none, so run again. "
            "An SVM on the first layer, on disturbed shapes or on pictures never has one."
        )
    raise UserError(f"{path} holds neither {' nor '.join(_NAMES)}.")

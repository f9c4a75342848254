"""The protocols that train: a linear probe on a frozen encoder, and fine-tuning."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Linear
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.classification.augmentations import AUGMENTATIONS, usual
from pointtransfer.tasks.losses import cross_entropy
from pointtransfer.transforms.batch import Batch

# Of the channels' mean variance. It is added to each, so that a nearly dead one stays quiet.
VARIANCE_FLOOR = 1e-4
# Whitening raises a direction of variance v to about v + 1, but one far below this only tenfold.
WHITENING_FLOOR = 0.1


class Classification(nn.Module):
    def __init__(
        self,
        encoder: Backbone,
        classes: int,
        frozen: bool,
        rotate: bool,
        smoothing: float = 0.0,
        augmentations: Sequence[str] | None = None,
    ) -> None:
        """`augmentations` replace the usual ones, among which `rotate` decides on a turn."""
        super().__init__()
        self.encoder = encoder.requires_grad_(not frozen)
        self.head = Linear(encoder.feature_width, classes) if frozen else encoder.head(classes)
        self.frozen, self.smoothing = frozen, smoothing
        self.augmentations = augmentations or usual(rotate)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.frozen)  # frozen includes the batch statistics
        return self

    def logits(self, points: Tensor) -> Tensor:
        return self.head(self.encoder(points))

    def augmented(self, points: Tensor) -> Tensor:
        batch = Batch(points, points.new_empty(0))
        for name in self.augmentations:
            batch = AUGMENTATIONS[name](batch)
        return batch.points

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        (features,) = shared(lambda points: [self.encoder(points)], self.augmented(batch.points))
        return {"classification": cross_entropy(self.head(features), batch.labels, self.smoothing)}


class HeadAlone(nn.Module):
    """Trains a head on fixed (shapes, channels) features, which need no encoder again."""

    def __init__(
        self, head: nn.Module, features: Tensor, labels: Tensor, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.head, self.features, self.labels, self.smoothing = head, features, labels, smoothing

    def load(
        self, examples: object, positions: Tensor, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """Its loader of batches."""
        return self.features[positions].to(device), self.labels[positions].to(device)

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        features, labels = batch
        return {"classification": cross_entropy(self.head(features), labels, self.smoothing)}


class StandardisedLinear(Linear):
    """A probe's head. It trains alike whatever the scale and the offset of the features."""

    mean: Tensor
    transform: Tensor  # (channels, channels)

    def __init__(self, features: Tensor, classes: int, whiten: bool = False) -> None:
        """`features` is (shapes, channels), as training will see them.

        Augmentation fills the strongest directions with noise, and SGD is slow to learn from the
        others unless `whiten` amplifies them. On fixed features, that would only overfit.
        """
        super().__init__(features.shape[1], classes)
        nn.init.zeros_(self.weight)  # the loss is convex, and a random start is only noise to undo
        nn.init.zeros_(self.bias)
        variance, mean = torch.var_mean(features.double(), 0, correction=0)
        deviation = (variance + VARIANCE_FLOOR * variance.mean()).sqrt()
        transform = torch.diag(1 / deviation.where(deviation > 0, 1))
        if whiten:
            rows = (features - mean) @ transform
            variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
            gains = ((variances + 1) / (variances + WHITENING_FLOOR)).sqrt()
            transform = transform @ (axes * gains) @ axes.T
        self.register_buffer("mean", mean.float())
        self.register_buffer("transform", transform.float())

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward((rows - self.mean) @ self.transform)

    @torch.no_grad()
    def folded(self) -> Linear:
        """The same function as one plain linear map, which is how a model stores it."""
        plain = Linear(self.in_features, self.out_features).to(self.weight.device)
        plain.weight.copy_(self.weight @ self.transform.T)
        plain.bias.copy_(self.bias - plain.weight.double() @ self.mean.double())
        return plain

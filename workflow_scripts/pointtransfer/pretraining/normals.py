"""The regulariser of Hadgi et al.: an early layer must predict each point's normal."""

from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.units import Linear, Unit

LAYER = 2


class NormalRegulariser(nn.Module):
    reads = (LAYER,)

    def __init__(self, encoder: Backbone) -> None:
        super().__init__()
        hidden = encoder.scaled(64)
        self.head = nn.Sequential(Unit(encoder.widths[LAYER - 1], hidden), Linear(hidden, 3))

    def forward(self, features: Features, views: Batch) -> Tensor:
        assert views.normals is not None
        return normal_loss(self.head(features.per_point[LAYER]), views.normals)


def normal_loss(predicted: Tensor, normals: Tensor) -> Tensor:
    """Blind to sign, which PCA leaves open."""
    return 1 - functional.cosine_similarity(predicted, normals, dim=-1).abs().mean()

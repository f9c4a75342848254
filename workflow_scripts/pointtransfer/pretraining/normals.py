"""The regulariser of Hadgi et al.: an early layer must predict each point's normal."""

from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.data.batches import Batch
from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.resolutions import PropagationDecoder
from pointtransfer.models.units import Linear, Unit


class NormalRegulariser(nn.Module):
    def __init__(self, encoder: Backbone, layer: int) -> None:
        super().__init__()
        # A layer on fewer points is first carried back to all of them.
        coarse = layer > encoder.full_layers
        self.spread = PropagationDecoder(encoder, layer, {1: (128,)}) if coarse else None
        self.reads = self.spread.reads if self.spread else (layer,)
        width = self.spread.width if self.spread else encoder.widths[layer - 1]
        hidden = encoder.scaled(64)
        self.head = nn.Sequential(Unit(width, hidden), Linear(hidden, 3))

    def predict(self, features: Features) -> Tensor:
        rows = self.spread(features) if self.spread else features.per_point[self.reads[0]]
        return self.head(rows)

    def forward(self, predicted: Tensor, views: Batch) -> Tensor:
        assert views.normals is not None
        return normal_loss(predicted, views.normals)


def normal_loss(predicted: Tensor, normals: Tensor) -> Tensor:
    """Blind to sign, which PCA leaves open."""
    return 1 - functional.cosine_similarity(predicted, normals, dim=-1).abs().mean()

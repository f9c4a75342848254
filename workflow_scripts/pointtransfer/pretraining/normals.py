"""The regulariser of Hadgi et al.: an early layer must predict each point's normal."""

from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.core.errors import UserError
from pointtransfer.models.backbone import Backbone, Features
from pointtransfer.models.heads import spread
from pointtransfer.models.resolutions import PropagationDecoder
from pointtransfer.models.units import Linear, Unit
from pointtransfer.registry.components import LAST_LAYER
from pointtransfer.transforms.batch import Batch


class NormalRegulariser(nn.Module):
    def __init__(self, encoder: Backbone, layer: int) -> None:
        super().__init__()
        layer = encoder.depth if layer == LAST_LAYER else layer
        if layer > encoder.depth:
            raise UserError(f"config: regularised_layer: the backbone has {encoder.depth} layers.")
        # A layer on fewer points is first carried back to all of them, and joined with layer 1
        # if that has them all.
        self.is_tokens = encoder.full_layers == 0
        coarse = layer > encoder.full_layers and not self.is_tokens
        self.spread = PropagationDecoder(encoder, layer, {1: (128,)}) if coarse else None
        self.reads = self.spread.reads if self.spread else (layer,)
        width = self.spread.width if self.spread else encoder.widths[layer - 1]
        width += 3 * self.is_tokens
        hidden = encoder.scaled(64)
        self.head = nn.Sequential(Unit(width, hidden), Linear(hidden, 3))

    def predict(self, features: Features) -> Tensor:
        if self.is_tokens:
            return self.head(spread(features, self.reads[0]))
        rows = self.spread(features) if self.spread else features.per_point[self.reads[0]]
        return self.head(rows)

    def forward(self, predicted: Tensor, views: Batch) -> Tensor:
        assert views.normals is not None
        return normal_loss(predicted, views.normals)


def normal_loss(predicted: Tensor, normals: Tensor) -> Tensor:
    """Blind to sign, which PCA leaves open."""
    return 1 - functional.cosine_similarity(predicted, normals, dim=-1).abs().mean()

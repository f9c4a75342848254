"""The transformer of Point-BERT (Yu et al., 2022) and Point-MAE (Pang et al., 2022)."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Coarse, LazyLayer
from pointtransfer.models.default_heads import WithDefaultHeads
from pointtransfer.models.heads import classifier, dropout_by_width
from pointtransfer.models.patches import (
    Patching,
    blocks,
    centred,
    position_embedding,
    token_channels,
)
from pointtransfer.models.public_names import PublicNames, renamed
from pointtransfer.models.units import Linear, Unit
from pointtransfer.ops.groups import Groups, Stored
from pointtransfer.ops.linear import linear
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.pooling import pool_linear

BLOCKS = 12


class Tokeniser(nn.Module):
    """A PointNet in two rounds. In the second, each point also reads the first's maximum."""

    def __init__(self, narrow: int, channels: int) -> None:
        super().__init__()
        self.first, self.widen = Unit(3, narrow, bias=True), Linear(narrow, 2 * narrow)
        self.second = Unit(4 * narrow, 4 * narrow, bias=True)
        self.last = Linear(4 * narrow, channels)

    def forward(self, offsets: Tensor) -> Tensor:
        """From (batch, patches, points, 3) to (batch, patches, channels)."""
        rows = self.first.lazy(Stored.of(offsets))
        # No activation lies between `widen` and `second`, so the points need only their product.
        of_peak, of_point = self.second.linear.weight.chunk(2, 1)
        bias = self.second.linear.bias + of_point @ self.widen.bias
        of_patch = linear(_maximum(self.widen, rows), of_peak, bias)
        rows = self.second.through(rows, of_point @ self.widen.weight, of_patch)
        return _maximum(self.last, rows).unflatten(0, offsets.shape[:2])


def _maximum(mapping: Linear, groups: Groups) -> Tensor:
    return pool_linear(groups, mapping.weight, statistics=False)[0] + mapping.bias


class PointViT(WithDefaultHeads):
    """Layer 1 is the patches' tokens, and each block is one more."""

    full_layers = 0
    points_at_once = 8192
    takes_patches = True

    def __init__(self, width: float = 1.0, bottleneck: int | None = None) -> None:
        super().__init__(width)
        channels = token_channels(self)
        self.widths = (channels,) * (1 + BLOCKS)
        made = self.scaled(bottleneck) if bottleneck else channels
        self.tokeniser = Tokeniser(self.scaled(128), made)
        self.entry = Linear(made, channels) if bottleneck else nn.Identity()
        self.position = position_embedding(self)
        self.class_token = nn.Parameter(0.02 * torch.randn(channels))
        self.class_position = nn.Parameter(0.02 * torch.randn(channels))
        self.blocks = blocks(self, BLOCKS)
        self.norm = nn.LayerNorm(channels)

    @property
    def feature_width(self) -> int:
        """The class token, then the other tokens' maximum."""
        return 2 * self.widths[-1]

    def layers(self, points: Tensor, patches: int = 0) -> Iterator[Coarse]:
        """With `patches`, the points are that many, end to end, and there is no class token."""
        if patches:
            centres, offsets = centred(points.unflatten(1, (patches, -1)))
        else:
            centres, offsets = centred(take(points, Patching.of(self, points.shape[1]).cut(points)))
        tokens = self.entry(self.tokeniser(offsets))
        yield Coarse(centres, tokens)
        positions, own = self.position(centres), slice(-centres.shape[1], None)
        if not patches:
            tokens = torch.cat([self.class_token.expand(len(points), 1, -1), tokens], 1)
            positions = torch.cat([self.class_position.expand(len(points), 1, -1), positions], 1)
        for number, block in enumerate(self.blocks, start=1):
            tokens = block(tokens + positions)
            if number < BLOCKS:
                yield Coarse(centres, tokens[:, own])
        tokens = self.norm(tokens)
        rows = tokens[:, own]
        feature = torch.cat([tokens[:, 0], rows.amax(1)], 1)
        yield Coarse(centres, LazyLayer(lambda: rows, lambda: feature, pools_otherwise=True))

    def head(self, classes: int) -> nn.Module:
        hidden = self.hidden(256)
        first, second = Unit(self.feature_width, hidden, bias=True), Unit(hidden, hidden, bias=True)
        return classifier([first, second], classes, dropout_by_width(self))

    def public_names(self) -> PublicNames:
        theirs = {
            "tokeniser.first.linear": "encoder.first_conv.0",
            "tokeniser.first.norm": "encoder.first_conv.1",
            "tokeniser.widen": "encoder.first_conv.3",
            "tokeniser.second.linear": "encoder.second_conv.0",
            "tokeniser.second.norm": "encoder.second_conv.1",
            "tokeniser.last": "encoder.second_conv.3",
            "entry": "reduce_dim",
            "position": "pos_embed",
            "norm": "norm",
            "class_token": "cls_token",
            "class_position": "cls_pos",
        }
        in_block = {"before_attention": "norm1", "qkv": "attn.qkv", "mix": "attn.proj"}
        in_block |= {"before_mlp": "norm2", "mlp.0": "mlp.fc1", "mlp.2": "mlp.fc2"}
        for n in range(BLOCKS):
            theirs |= {f"blocks.{n}.{a}": f"blocks.blocks.{n}.{b}" for a, b in in_block.items()}
        heads = ("cls_head_finetune", "cls_head", "lm_head", "mask_token")
        decoder = ("MAE_decoder", "decoder_pos_embed", "increase_dim")
        fresh = ("class_token", "class_position")
        return PublicNames(renamed(self, theirs), (*heads, *decoder), fresh)


# Point-BERT's tokens have 256 channels, until a linear map widens them.
for_point_bert = partial(PointViT, bottleneck=256)

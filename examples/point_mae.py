"""A backbone and a strategy after Point-MAE (Pang et al., 2022). point_mae.yaml runs them.

A cloud is cut into patches, and a transformer reads each as a token. Pre-training hides most
patches, and a light decoder draws them from the others. docs/extending.md lists what differs
from the paper.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.extend import (
    Backbone,
    Batch,
    Coarse,
    Features,
    Linear,
    Source,
    Strategy,
    Unit,
    chamfer,
    farthest,
    interpolate,
    keep,
    nearest,
    posed,
    take,
)

PATCHES, PATCH_POINTS = 64, 32
HEADS, HEAD_CHANNELS = 6, 64
MOST_DROP_PATH = 0.1


def cut(points: Tensor, patches: int, patch_points: int) -> Tensor:
    """(batch, patches, 1 + patch_points) indices: a centre, then its nearest points."""
    centres = farthest(points, min(patches, points.shape[1]))
    return torch.cat([centres[..., None], nearest(points, patch_points, take(points, centres))], -1)


def centred(patches: Tensor) -> tuple[Tensor, Tensor]:
    """The centres, and the other points' offsets from them."""
    return patches[:, :, 0], patches[:, :, 1:] - patches[:, :, :1]


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, hidden), nn.GELU(), Linear(hidden, outputs))


class Tokeniser(nn.Module):
    """A small PointNet, which turns a patch into a token."""

    def __init__(self, narrow: int, channels: int) -> None:
        super().__init__()
        self.first = nn.Sequential(Unit(3, narrow), Linear(narrow, 2 * narrow))
        self.second = nn.Sequential(Unit(4 * narrow, 4 * narrow), Linear(4 * narrow, channels))

    def forward(self, offsets: Tensor) -> Tensor:
        rows = self.first(offsets.flatten(0, 1))
        whole = rows.max(1, keepdim=True).values.expand_as(rows)
        tokens = self.second(torch.cat([whole, rows], -1)).max(1).values
        return tokens.unflatten(0, offsets.shape[:2])


class Block(nn.Module):
    def __init__(self, channels: int, drop_path: float) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.qkv, self.mix = Linear(channels, 3 * channels, bias=False), Linear(channels, channels)
        self.mlp = mlp(channels, 4 * channels, channels)
        self.drop = nn.Dropout(drop_path)

    def forward(self, tokens: Tensor) -> Tensor:
        whole_cloud = tokens.new_ones(len(tokens), 1, 1)  # a branch is dropped for all its tokens
        qkv = self.qkv(self.before_attention(tokens)).unflatten(2, (3, HEADS, -1))
        attended = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.drop(whole_cloud) * self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.drop(whole_cloud) * self.mlp(self.before_mlp(tokens))


class Transformer(nn.Module):
    def __init__(self, narrow: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.place = mlp(3, narrow, channels)
        rates = [MOST_DROP_PATH * number / max(1, blocks - 1) for number in range(blocks)]
        self.blocks = nn.ModuleList(Block(channels, rate) for rate in rates)
        self.norm = nn.LayerNorm(channels)

    def forward(self, tokens: Tensor, centres: Tensor) -> Iterator[Tensor]:
        """Each block's output. Every block is told the places again."""
        places = self.place(centres)
        for block in self.blocks:
            tokens = block(tokens + places)
            yield self.norm(tokens) if block is self.blocks[-1] else tokens


class PatchTransformer(Backbone):
    """Layer 1 is the tokens, and each block is one more."""

    full_layers = 0

    def __init__(
        self,
        width: float,
        blocks: int = 12,
        patches: int = PATCHES,
        patch_points: int = PATCH_POINTS,
    ) -> None:
        super().__init__(width)
        self.patches, self.patch_points = patches, patch_points
        channels = HEADS * self.scaled(HEAD_CHANNELS)
        self.widths = (channels,) * (1 + blocks)
        self.tokeniser = Tokeniser(self.scaled(128), channels)
        self.transformer = Transformer(self.scaled(128), channels, blocks)

    def layers(self, points: Tensor, already_cut: int = 0) -> Iterator[Coarse]:
        """With `already_cut`, the points are that many patches, laid end to end."""
        if already_cut:
            patches = points.unflatten(1, (already_cut, -1))
        else:
            patches = take(points, cut(points, self.patches, self.patch_points))
        centres, offsets = centred(patches)
        tokens = self.tokeniser(offsets)
        yield Coarse(centres, tokens)
        for rows in self.transformer(tokens, centres):
            yield Coarse(centres, rows)

    def pool(self, number: int, rows: Tensor) -> Tensor:
        return rows.amax(1) + rows.mean(1)


class MaskedPatches(Strategy):
    """Any other backbone is shown the visible patches as one cloud."""

    def __init__(
        self, encoder: Backbone, source: Source, hidden_share: float = 0.6, blocks: int = 4
    ) -> None:
        super().__init__(encoder, source)
        self.patches = min(getattr(encoder, "patches", PATCHES), source.points)
        self.patch_points = min(getattr(encoder, "patch_points", PATCH_POINTS), source.points)
        self.visible = self.patches - int(hidden_share * self.patches)
        if not 0 < self.visible < self.patches:
            raise ValueError(f"hidden_share must hide some of the {self.patches} patches, not all")
        self.reads, self.is_coarse = (encoder.depth,), encoder.depth > encoder.full_layers
        if isinstance(encoder, PatchTransformer):
            self.options = {"already_cut": self.visible}
        channels = HEADS * encoder.scaled(HEAD_CHANNELS)
        fits = encoder.widths[-1] == channels
        self.entry = nn.Identity() if fits else Linear(encoder.widths[-1], channels)
        self.blank = nn.Parameter(0.02 * torch.randn(channels))
        self.transformer = Transformer(encoder.scaled(128), channels, blocks)
        self.draw = Linear(channels, 3 * self.patch_points)

    def views(self, batch: Batch) -> Batch:
        # Sampling starts from the first point, so a shuffle gives new patches.
        batch = keep(batch, torch.rand_like(batch.points[..., 0]).argsort())
        batch = posed(batch, self.magnitudes)
        patches = cut(batch.points, self.patches, self.patch_points)
        patches = take(patches, torch.rand_like(patches[..., 0], dtype=torch.float).argsort())
        seen = keep(batch, patches[:, : self.visible].flatten(1))
        return replace(seen, clean=take(batch.points, patches[:, self.visible :]))

    def outputs(self, features: Features) -> list[Tensor]:
        """A token for each visible patch."""
        rows, xyz = features.per_point[self.last_layer], features.xyz[self.last_layer]
        if self.options:
            return [rows]
        if self.is_coarse:
            rows = interpolate(rows, xyz, features.points)
        return [rows.unflatten(1, (self.visible, -1)).amax(2)]

    def forward(self, outputs: list[Tensor], views: Batch) -> Tensor:
        seen_centres, _ = centred(views.points.unflatten(1, (self.visible, -1)))
        hidden_centres, wanted = centred(views.clean)
        blanks = self.blank.expand(*hidden_centres.shape[:2], -1)
        tokens = torch.cat([self.entry(outputs[0]), blanks], 1)
        *_, decoded = self.transformer(tokens, torch.cat([seen_centres, hidden_centres], 1))
        drawn = self.draw(decoded[:, self.visible :]).view_as(wanted)
        return chamfer(drawn.flatten(0, 1), wanted.flatten(0, 1))

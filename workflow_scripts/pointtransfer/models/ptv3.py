"""Point Transformer V3 (Wu et al., 2024): attention within runs of voxels along a curve."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.core.errors import UserError
from pointtransfer.models.backbone import Backbone, Decoder, Features, Layer
from pointtransfer.models.heads import classifier, dropout_by_width
from pointtransfer.models.public_names import PublicNames, renamed
from pointtransfer.models.units import BRANCH_SCALE, BatchNorm, Unit, sparse_weight
from pointtransfer.models.voxelised import Voxelised, averaged
from pointtransfer.ops import sparse, varying
from pointtransfer.ops.pairs import map_pairs
from pointtransfer.ops.patch_attention import HEAD, Patches, attend
from pointtransfer.ops.serialisation import CURVES, order_along
from pointtransfer.ops.sparse import Level
from pointtransfer.ops.voxels import REACH, quantise

VOXEL = 0.1
CHANNELS, BLOCKS = (32, 64, 128, 256, 512), (2, 2, 2, 6, 2)
DECODER_CHANNELS, DECODER_BLOCKS = (256, 128, 64, 64), (2, 2, 2, 2)
INPUTS, STEM_RADIUS = 6, 2
PATCH, SMALLEST_PATCH = 1024, 256  # voxels
DROP_PATH = 0.3  # of the deepest block
NORM_EPSILON = 1e-3
STEM_NEIGHBOURS = 0.1  # a scale of initial weights


def voxelise(points: Tensor, size: float) -> Voxelised:
    """Each voxel's mean colour, or else its mean xyz, and its mean normal, or else zeros."""
    voxels = quantise(points[..., :3], size).unflatten(0, points.shape[:2])
    voxels[..., 1:] -= voxels[..., 1:].amin(1, keepdim=True)  # pooling starts from that corner
    if voxels[..., 1:].max() >= REACH:
        raise UserError(f"a cloud spans {REACH} voxels or more. Scale it, or enlarge the voxels.")
    values = points[..., 3:] if points.shape[2] > 3 else points
    values = functional.pad(values, (0, INPUTS - values.shape[2]))
    return averaged(values, Level(voxels.flatten(0, 1)))


class Serialised:
    """A level's patches. Its blocks take the curves in turn, which training shuffles."""

    def __init__(self, level: Level, size: int, shuffles: bool) -> None:
        self.level, self.size, counts = level, size, level.voxels[:, 0].bincount()
        self.bounds = functional.pad(counts.cumsum(0), (1, 0))
        self.has_several_patches = int(counts.max()) > size
        self.curves = [CURVES[n] for n in torch.randperm(len(CURVES))] if shuffles else CURVES
        self.orders: dict[str, Tensor] = {}

    def patches(self, block: int) -> Patches:
        curve, voxels = self.curves[block % len(CURVES)], self.level.voxels
        if not self.has_several_patches:  # so any order will do
            return Patches(torch.arange(len(voxels), device=voxels.device), self.bounds, self.size)
        if curve not in self.orders:
            self.orders[curve] = order_along(curve, voxels)
        return Patches(self.orders[curve], self.bounds, self.size)


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return varying.linear(rows, self.weight, self.bias)


def activated(norm: BatchNorm, rows: Tensor) -> Tensor:
    return varying.gelu(norm.activate(rows, slope=1.0))


class Stem(nn.Module):
    """It starts near a map of each voxel's own input, which 124 neighbours would drown."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.weight = sparse_weight((2 * STEM_RADIUS + 1) ** 3, INPUTS, outputs)
        self.norm = BatchNorm(outputs, NORM_EPSILON)
        with torch.no_grad():
            self.weight.mul_(STEM_NEIGHBOURS)
            self.weight[len(self.weight) // 2] = sparse_weight(1, INPUTS, outputs)[0]

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        mapped = map_pairs(rows, self.weight, level.within(STEM_RADIUS), len(level))
        return activated(self.norm, mapped)


class Position(nn.Module):
    """The conditional positional encoding: a convolution, a linear map and layer norm."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = sparse_weight(27, channels, channels)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.linear, self.norm = Linear(channels, channels), nn.LayerNorm(channels)
        nn.init.constant_(self.norm.weight, BRANCH_SCALE)

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        return self.norm(self.linear(sparse.convolve(rows, self.weight, level) + self.bias))


class Block(nn.Module):
    def __init__(self, channels: int, drop_path: float) -> None:
        super().__init__()
        self.position = Position(channels)
        self.attention_norm = nn.LayerNorm(channels)
        self.qkv, self.merge = Linear(channels, 3 * channels), Linear(channels, channels)
        self.mlp_norm = nn.LayerNorm(channels)
        self.expand, self.contract = Linear(channels, 4 * channels), Linear(4 * channels, channels)
        self.drop_path = nn.Dropout(drop_path)

    def forward(self, rows: Tensor, convolved: Tensor, level: Level, patches: Patches) -> Tensor:
        """`convolved` is what the positional encoding reads."""
        rows = rows + self.position(convolved, level)
        rows = self._added(rows, self.merge(attend(self.qkv(self.attention_norm(rows)), patches)))
        return self._added(rows, self.contract(varying.gelu(self.expand(self.mlp_norm(rows)))))

    def _added(self, rows: Tensor, branch: Tensor) -> Tensor:
        """Training drops the branch at some voxels."""
        return rows.addcmul(branch, self.drop_path(rows.new_ones(len(rows), 1)))


class Blocks(nn.ModuleList):
    def __init__(self, channels: int, drop_paths: Sequence[float], patch: int) -> None:
        super().__init__(Block(channels, chance) for chance in drop_paths)
        self.patch = patch

    def forward(self, rows: Tensor, convolved: Tensor, level: Level) -> Tensor:
        serialised = Serialised(level, self.patch, self.training)
        for number, block in enumerate(self):
            rows = convolved = block(rows, convolved, level, serialised.patches(number))
        return rows


class Projection(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = Linear(inputs, outputs), BatchNorm(outputs, NORM_EPSILON)

    def forward(self, rows: Tensor) -> Tensor:
        return activated(self.norm, self.linear(rows))


class Pooling(Projection):
    """To the next level, by the maximum over each voxel's children."""

    def pool(self, fine: Voxelised) -> Voxelised:
        level, mapped = fine.level.coarser, self.linear(fine.rows)
        peaks = mapped.new_full((len(level), mapped.shape[1]), -torch.inf)
        peaks = peaks.scatter_reduce(0, level.holder[:, None].expand_as(mapped), mapped, "amax")
        return Voxelised(activated(self.norm, peaks), level, level.holder.take(fine.holder))


class Stage(nn.Module):
    def __init__(self, pooling: Pooling | None, blocks: Blocks) -> None:
        super().__init__()
        self.pooling, self.blocks = pooling, blocks

    def forward(self, layer: Voxelised) -> Voxelised:
        layer = self.pooling.pool(layer) if self.pooling else layer
        return layer._replace(rows=self.blocks(layer.rows, layer.rows, layer.level))


class Up(nn.Module):
    def __init__(self, inputs: int, skipped: int, outputs: int, blocks: Blocks) -> None:
        super().__init__()
        self.coarse, self.skip = Projection(inputs, outputs), Projection(skipped, outputs)
        self.blocks = blocks

    def forward(self, coarse: Voxelised, fine: Voxelised) -> Voxelised:
        skip = self.skip(fine.rows)
        rows = skip + self.coarse(coarse.rows).index_select(0, coarse.level.holder)
        # The published weights were trained with a first convolution that reads the skip alone.
        return fine._replace(rows=self.blocks(rows, skip, fine.level))


class UnpoolingDecoder(Decoder):
    reads = ()  # it takes the layers on their voxels, not per point

    def __init__(self, encoder: "PointTransformerV3") -> None:
        super().__init__()
        widths = [encoder.widths[-1], *map(encoder.scaled, DECODER_CHANNELS)]
        self.width = widths[-1]
        blocks = encoder.blocks(widths[1:], DECODER_BLOCKS, deepest_first=True)
        self.ups = nn.ModuleList(map(Up, widths, encoder.widths[-2:0:-1], widths[1:], blocks))

    def forward(self, features: Features) -> Tensor:
        layer, *finer, _stem = reversed(features.sparse.values())
        for up, fine in zip(self.ups, finer, strict=True):
            layer = up(layer, fine)
        return layer.per_point()


class PointTransformerV3(Backbone):
    """Its layers are the stem and five stages. After xyz, a point may have a colour and a normal.

    A narrow one also has smaller patches, so that attention keeps its share of the cost, and drops
    fewer branches.
    """

    full_layers = 6
    columns = (3, 6, 9)
    voxel: float = VOXEL

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        widths = [*map(self.scaled, CHANNELS)]
        self.widths = (widths[0], *widths)
        self.stem = Stem(widths[0])
        poolings = [None, *map(Pooling, widths, widths[1:])]
        self.stages = nn.ModuleList(map(Stage, poolings, self.blocks(widths, BLOCKS)))

    def scaled(self, channels: int) -> int:
        """In whole heads."""
        return HEAD * max(1, round(channels * self.width / HEAD))

    def blocks(
        self, widths: Sequence[int], counts: Sequence[int], deepest_first: bool = False
    ) -> list[Blocks]:
        """Of each stage. The deeper a block lies, the more often its branches are dropped."""
        share = min(1, self.width)
        patch = max(SMALLEST_PATCH, round(PATCH * share))
        chances = torch.linspace(0, DROP_PATH * share, sum(counts), device="cpu")
        by_stage = (chances.flip(0) if deepest_first else chances).split(list(counts))
        return [Blocks(n, own.tolist(), patch) for n, own in zip(widths, by_stage, strict=True)]

    def layers(self, points: Tensor) -> Iterator[Layer]:
        layer = voxelise(points, self.voxel)
        layer = layer._replace(rows=self.stem(layer.rows, layer.level))
        for stage in self.stages:
            yield layer.layer()
            layer = stage(layer)
        yield layer.layer()._replace(pooled=partial(layer.level.mean, layer.rows, len(points)))

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return UnpoolingDecoder(self)

    def head(self, classes: int) -> nn.Module:
        first = Unit(self.feature_width, self.hidden(256), bias=True)
        second = Unit(self.hidden(256), self.hidden(128), bias=True)
        return classifier([first, second], classes, dropout_by_width(self))

    @property
    def contrast_channels(self) -> int:
        return self.scaled(32)

    def sites(self, features: Features) -> Tensor:
        return features.sparse[1].holder

    def public_names(self) -> PublicNames:
        encoder = {"stem.weight": "embedding.stem.conv.weight", "stem.norm": "embedding.stem.norm"}
        for n, count in enumerate(BLOCKS):
            encoder |= _block_names(f"stages.{n}", f"enc.enc{n}", count)
            encoder[f"stages.{n}.pooling.linear"] = f"enc.enc{n}.down.proj"
            encoder[f"stages.{n}.pooling.norm"] = f"enc.enc{n}.down.norm.0"
        decoder: dict[str, str] = {}
        for n, count in enumerate(DECODER_BLOCKS):
            stage = f"dec.dec{len(DECODER_BLOCKS) - 1 - n}"
            decoder |= _block_names(f"ups.{n}", stage, count)
            for ours, theirs in ("coarse", "proj"), ("skip", "proj_skip"):
                decoder[f"ups.{n}.{ours}.linear"] = f"{stage}.up.{theirs}.0"
                decoder[f"ups.{n}.{ours}.norm"] = f"{stage}.up.{theirs}.1"
        convolutions = [name for name in (encoder | decoder).values() if name.endswith(".weight")]
        with torch.device("meta"):
            of_decoder = renamed(self.decoder(), decoder)
        return PublicNames(
            renamed(self, encoder),
            ("cls_head", "seg_head"),
            converters=dict.fromkeys(convolutions, _from_spconv),
            decoder=of_decoder,
        )


def _block_names(ours: str, theirs: str, count: int) -> dict[str, str]:
    parts = {
        "position.weight": "cpe.0.weight",
        "position.bias": "cpe.0.bias",
        "position.linear": "cpe.1",
        "position.norm": "cpe.2",
        "attention_norm": "norm1.0",
        "qkv": "attn.qkv",
        "merge": "attn.proj",
        "mlp_norm": "norm2.0",
        "expand": "mlp.0.fc1",
        "contract": "mlp.0.fc2",
    }
    return {
        f"{ours}.blocks.{n}.{own}": f"{theirs}.block{n}.{other}"
        for n in range(count)
        for own, other in parts.items()
    }


def _from_spconv(weight: Tensor) -> Tensor:
    """spconv 2 keeps (outputs, x, y, z, inputs)."""
    return weight.flatten(1, 3).permute(1, 2, 0) if weight.ndim == 5 else weight

"""The Point Cloud Transformer's classification encoder (Guo et al., 2021)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pointtransfer.models.backbone import Backbone, Coarse, Decoder, Layer, LazyLayer
from pointtransfer.models.heads import dropout_by_width, leaky_classifier
from pointtransfer.models.resolutions import PropagationDecoder, halve
from pointtransfer.models.units import BRANCH_SCALE, LEAKY, Chain, Linear, Unit, units
from pointtransfer.ops import precision
from pointtransfer.ops.groups import Stored

NEIGHBOURS = 32
KEY_NORM = 1.0  # the largest Frobenius norm of an attention layer's map to keys


class Down(nn.Module):
    """Halves the points and doubles the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = units(*[2 * width] * 3)

    def forward(self, xyz: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        anchors, picks, neighbours = halve(xyz, NEIGHBOURS)
        edges = self.first.edges(rows, neighbours, picks)
        return anchors, self.second.pooled(edges).unflatten(0, picks.shape)


class OffsetAttention(nn.Module):
    """Its logits are unscaled products of keys with keys, so they grow with the keys' square.

    Left alone they pass 10,000, a few points take all the attention, and gradients spike. So
    training bounds the map to keys, which leaves the function as it is published.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = Linear(width, width // 4, bias=False)  # the queries too
        self.value = Linear(width, width)
        self.out = Unit(width, width, bias=True)
        nn.init.constant_(self.out.norm.weight, BRANCH_SCALE)
        self.is_bounded = True
        self.bound_keys()
        self.register_load_state_dict_post_hook(OffsetAttention._after_loading)

    @torch.no_grad()
    def bound_keys(self) -> None:
        weight = self.key.weight
        if self.is_bounded and weight.requires_grad:
            weight *= (KEY_NORM / weight.norm()).clamp(max=1)

    def _after_loading(self, _: object) -> None:
        """Weights that were trained without the bound would be ruined by it."""
        self.is_bounded = bool(self.key.weight.norm() < 1.01 * KEY_NORM)

    def forward(self, rows: Tensor) -> Tensor:
        keys = self.key(rows)
        weights = (keys @ keys.mT).softmax(-1)
        values = self.value(rows)
        dtype = precision.of_products(self.value.weight)
        attended = weights.mT.to(dtype) @ values.to(dtype) / (weights.sum(1)[..., None] + 1e-9)
        return rows + self.out(rows - attended)


def bound_keys(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, OffsetAttention):
            module.bound_keys()


class PCT(Backbone):
    full_layers = 2
    points_at_once = 4096

    def __init__(self, width: float = 1.0) -> None:
        super().__init__(width)
        base = self.scaled(64)
        wide = 4 * base
        self.widths = (base, base, 2 * base, *[wide] * 6, self.scaled(1024))
        self.embed = nn.ModuleList(units(3, base, base))
        self.downs = nn.ModuleList([Down(base), Down(2 * base)])
        self.entry = Chain(*units(wide, wide, wide))
        self.attentions = nn.ModuleList(OffsetAttention(wide) for _ in range(4))
        self.last = Unit(5 * wide, self.widths[-1], LEAKY)

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        local = points
        for unit in self.embed:
            local = unit(local)
            yield local
        for down in self.downs:
            points, local = down(points, local)
            yield Coarse(points, local)
        outputs = [self.entry(local)]
        yield Coarse(points, outputs[0])
        for attention in self.attentions:
            outputs.append(attention(outputs[-1]))
            yield Coarse(points, outputs[-1])
        joined = torch.cat([*outputs[1:], local], -1)
        last = LazyLayer(lambda: self.last(joined), lambda: self.last.pooled(Stored(joined)))
        yield Coarse(points, last)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        return PropagationDecoder(self, 10, {3: (256, 256), 2: (128, 128)})

    def head(self, classes: int) -> nn.Module:
        return leaky_classifier(self, classes, dropout_by_width(self))

    def constrain(self) -> None:
        bound_keys(self)

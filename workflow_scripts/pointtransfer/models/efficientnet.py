"""EfficientNet-B0 (Tan and Le, 2019). The parameters have timm's names, so its weights load."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

Layer = Literal["first", "last"]

# Each stage's blocks, kernel, stride, expansion and channels.
STAGES = (
    (1, 3, 1, 1, 16),
    (2, 3, 2, 6, 24),
    (2, 5, 2, 6, 40),
    (3, 3, 2, 6, 80),
    (3, 5, 1, 6, 112),
    (4, 5, 2, 6, 192),
    (1, 3, 1, 6, 320),
)
STEM, HEAD, IMAGENET_CLASSES = 32, 1280, 1000
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class EfficientNet(nn.Module):
    """Takes (batch, height, width, 3) uint8 pictures. `width` scales every layer's channels."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("mean", torch.tensor(MEAN), persistent=False)
        self.register_buffer("std", torch.tensor(STD), persistent=False)
        inputs = _scaled(STEM, width)
        self.conv_stem = _conv(3, inputs, 3, 2)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.blocks = nn.Sequential()
        for count, kernel, stride, expansion, channels in STAGES:
            stage, outputs = nn.Sequential(), _scaled(channels, width)
            for step in [stride] + [1] * (count - 1):
                stage.append(
                    _Separable(inputs, outputs, kernel)
                    if expansion == 1
                    else _InvertedResidual(inputs, outputs, kernel, step, expansion)
                )
                inputs = outputs
            self.blocks.append(stage)
        self.conv_head = _conv(inputs, _scaled(HEAD, width))
        self.bn2 = nn.BatchNorm2d(_scaled(HEAD, width))
        self.classifier = nn.Linear(_scaled(HEAD, width), IMAGENET_CLASSES)

    def features(self, images: Tensor, layer: Layer) -> Tensor:
        """(batch, channels): that layer's activations, averaged over the picture."""
        if layer not in ("first", "last"):
            raise ValueError(f"layer must be 'first' or 'last', not {layer!r}")
        if images.dtype != torch.uint8:
            raise ValueError(f"pictures must be uint8, not {images.dtype}")
        maps = ((images / 255 - self.mean) / self.std).permute(0, 3, 1, 2)
        maps = silu(self.bn1(self.conv_stem(maps)))
        if layer == "last":
            maps = silu(self.bn2(self.conv_head(self.blocks(maps))))
        return maps.mean((2, 3))

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.features(images, "last"))


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(channels, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = silu(self.conv_reduce(maps.mean((2, 3), keepdim=True)))
        return maps * self.conv_expand(squeezed).sigmoid()


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv_dw = _conv(inputs, inputs, kernel, groups=inputs)
        self.bn1 = nn.BatchNorm2d(inputs)
        self.se = _SqueezeExcite(inputs, inputs // 4)
        self.conv_pw = _conv(inputs, outputs)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.has_skip = inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        mapped = self.bn2(self.conv_pw(self.se(silu(self.bn1(self.conv_dw(maps))))))
        return maps + mapped if self.has_skip else mapped


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, expansion: int) -> None:
        super().__init__()
        inner = inputs * expansion
        self.conv_pw = _conv(inputs, inner)
        self.bn1 = nn.BatchNorm2d(inner)
        self.conv_dw = _conv(inner, inner, kernel, stride, groups=inner)
        self.bn2 = nn.BatchNorm2d(inner)
        self.se = _SqueezeExcite(inner, inputs // 4)
        self.conv_pwl = _conv(inner, outputs)
        self.bn3 = nn.BatchNorm2d(outputs)
        self.has_skip = stride == 1 and inputs == outputs
        if self.has_skip:
            nn.init.constant_(self.bn3.weight, 0.1)  # near the identity, it learns in few steps

    def forward(self, maps: Tensor) -> Tensor:
        inner = silu(self.bn2(self.conv_dw(silu(self.bn1(self.conv_pw(maps))))))
        mapped = self.bn3(self.conv_pwl(self.se(inner)))
        return maps + mapped if self.has_skip else mapped


def _conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)


def _scaled(channels: int, width: float) -> int:
    return 8 * max(1, round(channels * width / 8))

"""Reading a layer out of somebody else's network: where it is, and what its axes mean.

A tap is a submodule's name, then any of these after colons: `input`, in place of its output; the
index or key of one part of it; and the order of its axes. So "sa3:1" and "fc1:input" are taps.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor, nn

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.registry.plugins import ORDERS, WHOLE_MODULE


class Tap(NamedTuple):
    text: str
    submodule: str
    of_input: bool
    parts: tuple[str, ...]
    order: str | None

    @classmethod
    def parse(cls, text: str) -> "Tap":
        submodule, *words = text.split(":")
        of_input = words[:1] == ["input"]
        parts = tuple(word for word in words[of_input:] if word not in ORDERS)
        return cls(text, submodule, of_input, parts, next((w for w in words if w in ORDERS), None))

    def submodule_of(self, net: nn.Module) -> nn.Module:
        named = dict(net.named_modules(remove_duplicate=False))
        named[WHOLE_MODULE] = named.pop("")
        if self.submodule not in named:
            raise UserError(unknown("submodule", self.submodule, named))
        return named[self.submodule]

    def tensors_in(self, value: Any) -> list[Tensor]:
        """One tensor, or a pair that may be points and their features."""
        for part in self.parts:
            if part not in _parts_of(value):
                raise UserError(f"'{self.text}' names no part of {described(value)}.")
            value = _parts_of(value)[part]
        parts = [value] if isinstance(value, Tensor) else _parts_of(value).values()
        found = [part for part in parts if isinstance(part, Tensor)]
        if len(found) == 1 or (len(found) == 2 and _as_pair(found)):
            return found
        raise UserError(
            f"'{self.text}' gives {described(value)}; expected one tensor. Name one of its parts, "
            f"as in '{self.text}:{next(iter(_parts_of(value)), 0)}', or a submodule's output or "
            "input, as in 'encoder' or 'fc1:input'."
        )


class Axes(NamedTuple):
    """Of a tapped tensor. The first is the batch, and any other than these is pooled."""

    width: int
    channels: int
    points: int | None  # None if it has no rows, or if nothing says where they lie
    xyz: int | None = None  # which tensor of a pair holds its points
    is_flat: bool = False  # (batch * points, channels)

    def read(self, tensors: list[Tensor], clouds: int) -> tuple[Tensor | None, Tensor]:
        """Its own (batch, rows, 3) points, if it gave any, and (batch, rows, channels)."""
        xyz = None if self.xyz is None else tensors[self.xyz].movedim(self.channels, -1)
        rows = tensors[self.xyz == 0].float()
        rows = rows.unflatten(0, (clouds, -1)) if self.is_flat else rows
        if self.points is None:
            rows = rows.movedim(self.channels, -1).reshape(clouds, 1, -1, self.width)
        else:
            rows = rows.movedim((self.points, self.channels), (1, -1))
            rows = rows.reshape(*rows.shape[:2], -1, self.width)
        return xyz, rows.amax(2) if rows.shape[2] > 1 else rows.squeeze(2)


def axes_of(tap: Tap, tensors: list[Tensor], clouds: int, count: int, mapped: int | None) -> Axes:
    """From a trial on `clouds` of `count` points. The latest linear map gave `mapped` channels."""
    if len(tensors) == 2 and (pair := _as_pair(tensors)):
        return pair
    shape = tuple(tensors[0].shape)
    if len(shape) == 2 and shape[0] == clouds * count:
        return Axes(shape[1], 2, 1, is_flat=True)
    if len(shape) < 2 or shape[0] != clouds or not tensors[0].is_floating_point():
        raise UserError(
            f"'{tap.text}' gives {described(tensors[0])} for {clouds} clouds; expected features "
            f"with the batch first, such as ({clouds}, channels) or ({clouds}, channels, points)."
        )
    channels = _channel_axis(tap, shape, count, mapped)
    others = (axis for axis in range(1, len(shape)) if axis != channels)
    return Axes(shape[channels], channels, next((a for a in others if shape[a] == count), None))


def _channel_axis(tap: Tap, shape: tuple[int, ...], count: int, mapped: int | None) -> int:
    first, last = 1, len(shape) - 1
    if tap.order or first == last:
        return first if tap.order == "channels_first" else last
    for could_be_channels in (lambda n: n == mapped, lambda n: n != 1, lambda n: n != count):
        if len(axes := [a for a in (first, last) if could_be_channels(shape[a])]) == 1:
            return axes[0]
    raise UserError(
        f"'{tap.text}' gives {shape}, whose channels could come first or last. "
        f"Write '{tap.text}:channels_first' or '{tap.text}:channels_last'."
    )


def _as_pair(tensors: list[Tensor]) -> Axes | None:
    """Set abstraction gives its centres beside their features, both with axes in one order."""
    for place, (xyz, rows) in enumerate([tensors, tensors[::-1]]):
        for channels, points in ((1, 2), (2, 1)):
            is_pair = xyz.ndim == rows.ndim == 3 and xyz.shape[points] == rows.shape[points] != 3
            if is_pair and xyz.shape[channels] == 3 != rows.shape[channels]:
                is_pooled = rows.shape[points] == 1  # one group of the whole cloud
                return Axes(rows.shape[channels], channels, None if is_pooled else points, place)
    return None


def _parts_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {str(key): part for key, part in value.items()}
    return {str(n): part for n, part in enumerate(value)} if isinstance(value, tuple | list) else {}


def described(value: Any) -> str:
    if isinstance(value, Tensor):
        return str(tuple(value.shape))
    parts = ", ".join(f"{key}: {described(part)}" for key, part in _parts_of(value).items())
    return f"{{{parts}}}" if parts else type(value).__name__

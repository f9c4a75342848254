"""Sparse convolutions by MinkowskiEngine, on the CPU. `ops.sparse` defines each of them."""

import collections
import collections.abc
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointtransfer.ops.sparse import Level

vars(collections)["Sequence"] = collections.abc.Sequence  # it imports a name that Python 3.10 moved
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "The MinkowskiEngine was compiled with CPU_ONLY")
    import MinkowskiEngine as ME  # type: ignore
    from MinkowskiEngineBackend._C import ConvolutionMode  # type: ignore

_CONVOLUTION = ME.MinkowskiConvolutionFunction
_TRANSPOSED = ME.MinkowskiConvolutionTransposeFunction
_ADJOINING = ME.KernelGenerator(kernel_size=3, stride=1, dilation=1, dimension=3)
_CHILDREN = ME.KernelGenerator(kernel_size=2, stride=2, dilation=1, dimension=3)


class Maps(NamedTuple):
    """A coordinate manager, which builds and keeps the kernel maps, and two of its keys."""

    manager: Any
    fine: Any
    coarse: Any


def structure(level: Level) -> Maps:
    # Several threads would list the pairs, and so sum the gradients, in a new order each time.
    threads = torch.get_num_threads()
    manager = ME.CoordinateManager(D=3, num_threads=1, coordinate_map_type=ME.CoordinateMapType.CPU)
    try:
        fine, coarse = _insert(manager, level, 1), _insert(manager, level.coarser, 2)
        manager.kernel_map(fine, fine, kernel_size=3)
        manager.kernel_map(fine, coarse, kernel_size=2, stride=2)
    finally:
        torch.set_num_threads(threads)  # the manager sets OpenMP's count, which torch shares
    return Maps(manager, fine, coarse)


def convolve(rows: Tensor, weight: Tensor, level: Level) -> Tensor:
    manager, fine, _ = level.structure
    return _apply(_CONVOLUTION, rows, weight, _ADJOINING, fine, fine, manager)


def down(rows: Tensor, weight: Tensor, level: Level) -> Tensor:
    manager, fine, coarse = level.structure
    return _apply(_CONVOLUTION, rows, weight, _CHILDREN, fine, coarse, manager)


def up(rows: Tensor, weight: Tensor, level: Level) -> Tensor:
    manager, fine, coarse = level.structure
    return _apply(_TRANSPOSED, rows, weight, _CHILDREN, coarse, fine, manager)


def _insert(manager: Any, level: Level, stride: int) -> Any:
    """The key of a level's voxels. On a CPU, distinct coordinates keep their order."""
    cloud, x, y, z = level.voxels.cpu().int().unbind(1)
    # Its offsets change fastest along the first axis, so with z first our weights fit as they are.
    coordinates = torch.stack([cloud, z * stride, y * stride, x * stride], 1)
    return manager.insert_and_map(coordinates, stride)[0]


def _apply(function: Any, rows: Tensor, weight: Tensor, kernel: Any, *maps: Any) -> Tensor:
    mode = ConvolutionMode.DEFAULT
    return function.apply(rows.cpu(), weight.cpu().contiguous(), kernel, mode, *maps).to(
        rows.device
    )

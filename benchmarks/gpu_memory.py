"""Measures the memory that each backbone takes on a GPU, without one. Prints CSV.

The output is workflow_scripts/pointtransfer/studies/gpu_memory.csv. A step runs in plain PyTorch
on the meta device, where tensors have sizes and no values. A network on voxels needs values, so
it takes the same path on the CPU, with a smaller batch.
"""

import weakref
from contextlib import nullcontext
from itertools import product
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pointtransfer import build_backbone
from pointtransfer.models import resolutions
from pointtransfer.ops import kernels
from pointtransfer.registry.components import NETWORKS
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.segmentation.network import Segmenter
from pointtransfer.training.recomputing import in_parts

POINTS = (1024, 4096)  # in a cloud
# Points in a batch. Memory is not in proportion to them, since large tensors are made in pieces.
TOTALS = tuple(2**power for power in (15, 16, 17, 19, 22))
TOTALS_ON_VOXELS = (2**13,)
LARGE_MB = 15_000  # a larger batch is taken to need more in proportion
WAYS = ("whole", "in_parts", "frozen")


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made inside it took at once."""

    def __init__(self, *existing: Tensor) -> None:
        super().__init__()
        self.sizes = {id(tensor.untyped_storage()): 0 for tensor in existing}
        self.now = self.most = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        result = function(*args, **(kwargs or {}))
        for storage in (t.untyped_storage() for t in tree_leaves(result) if isinstance(t, Tensor)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                self.now += storage.nbytes()
                weakref.finalize(storage, self._free, id(storage))
        self.most = max(self.most, self.now)
        return result

    def _free(self, storage: int) -> None:
        self.now -= self.sizes.pop(storage)


def peak_mb(backbone: str, decodes: int, points: int, clouds: int, way: str) -> float:
    """Of one step's activations, which leaves out the weights and their gradients."""
    encoder, frozen = build_backbone(backbone), way == "frozen"
    task = Segmenter(encoder, 13, frozen) if decodes else Classification(encoder, 40, frozen, False)
    if encoder.voxel:  # a floor with one point a voxel
        side = torch.arange(round(points**0.5)) + 0.5
        batch = encoder.voxel * torch.cartesian_prod(side, side, side[:1]).repeat(clouds, 1, 1)
    else:
        batch = torch.empty(clouds, points, 3, device="meta")
    weights = list(task.to(batch.device).train().parameters())
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    with (
        patch.object(kernels, "has_kernels", lambda tensor: False),
        patch.object(resolutions, "farthest", _any_points),  # a loop of thousands of small steps
        in_parts(task) if way == "in_parts" else nullcontext(),
        Peak(*weights, *(weight.grad for weight in weights)) as peak,
    ):
        task.logits(batch).sum().backward()
    return peak.most / 1e6


def _any_points(xyz: Tensor, count: int) -> Tensor:
    return xyz.new_zeros(len(xyz), count, dtype=torch.int64)


def main() -> None:
    print("backbone,decodes,points,clouds", *(f"{way}_mb" for way in WAYS), sep=",")
    networks = (spec for spec in NETWORKS.values() if not spec.detector)
    for spec, decodes, points in product(networks, (False, True), POINTS):
        for total in TOTALS_ON_VOXELS if spec.on_voxels else TOTALS:
            row = spec.name, int(decodes), points, total // points
            peaks = [round(peak_mb(*row, way)) for way in WAYS]
            print(*row, *peaks, sep=",", flush=True)
            if min(peaks[:2]) > LARGE_MB:
                break


if __name__ == "__main__":
    main()

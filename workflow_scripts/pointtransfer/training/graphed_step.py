"""A step's forward and backward pass. A GPU replays it from a recording, where that is sound.

A small network's kernels take less time than Python takes to launch them. A recording, or CUDA
graph, is launched at once, and draws the same random numbers.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointtransfer import engines
from pointtransfer.transforms.batch import Batch

Losses = dict[str, Tensor]

REHEARSALS = 2  # alike and in a row, before a recording: kernels compile on first use
# A recording holds its memory, and an epoch's last batch needs as much again. So large a step
# keeps a GPU busy anyway.
MOST_MEMORY_SHARE = 0.25


class _Recording(NamedTuple):
    kind: object
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    losses: Losses
    gradients: list[Tensor | None]


class GraphedStep:
    def __init__(self, task: nn.Module, device: torch.device, replayable: bool) -> None:
        """A replay runs no Python, so the specs must say that `task` decides nothing there."""
        self.task, self.parameters = task, list(task.parameters())
        replays = replayable and device.type == "cuda" and not engines.alternative("neighbours")
        self.stream = torch.cuda.Stream() if replays else None
        self.recording: _Recording | None = None
        self.recent: list[object] = []

    def __call__(self, batch: Any, momentum: float) -> Losses:
        """Sets the gradients. The batch norms' `momentum` is fixed in a recording."""
        if self.stream is None or not isinstance(batch, Batch):
            return self._run(batch)
        inputs = {name: value for name, value in vars(batch).items() if value is not None}
        kind = momentum, [value.shape for value in inputs.values()]
        if not self.recording and self.recent == [kind] * REHEARSALS and _has_room():
            self.recording = self._record(kind, inputs)
        if self.recording and self.recording.kind == kind:
            return self._replay(self.recording, inputs)
        self.recent = [*self.recent, kind][-REHEARSALS:]
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):  # the default stream cannot be recorded
            losses = self._run(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return losses

    def _run(self, batch: Any) -> Losses:
        for parameter in self.parameters:
            parameter.grad = None
        losses = self.task(batch)
        torch.autograd.backward([loss for loss in losses.values() if loss.requires_grad])
        return {name: loss.detach() for name, loss in losses.items()}

    def _record(self, kind: object, like: dict[str, Tensor]) -> _Recording:
        graph, inputs = torch.cuda.CUDAGraph(), {name: v.clone() for name, v in like.items()}
        with torch.cuda.graph(graph, stream=self.stream):
            losses = self._run(Batch(**inputs))
        return _Recording(kind, graph, inputs, losses, [p.grad for p in self.parameters])

    def _replay(self, recording: _Recording, inputs: dict[str, Tensor]) -> Losses:
        for name, value in inputs.items():
            recording.inputs[name].copy_(value)
        recording.graph.replay()
        for parameter, gradient in zip(self.parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.losses


def _has_room() -> bool:
    free, _ = torch.cuda.mem_get_info()  # other jobs may share the GPU
    memory = free + torch.cuda.memory_reserved()
    return torch.cuda.max_memory_allocated() < MOST_MEMORY_SHARE * memory

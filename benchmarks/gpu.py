"""Checks and times the Triton kernels, and each backbone's training step, against plain PyTorch.

This script has never run on a GPU. `--device cpu` runs it at tiny sizes in Triton's interpreter,
which tests its code and says nothing about speed.

It prints CSV. `error`, `times_plain` and `memory_share` compare a row with plain float32 PyTorch.
The exit status is 1 unless everything uncompiled ran and agreed. `torch.compile` gets the time
that is left, and may fail.
"""

import argparse
import copy
import os
import statistics
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer import build_backbone, engines
from pointtransfer.ops.neighbours import end_to_end, nearest
from pointtransfer.ops.sampling import farthest
from pointtransfer.study.components import BACKBONES, BUILT_IN

CLASSES = 40
# Rounding can swap a neighbour or the winner of a maximum, and a network magnifies that.
KERNEL_TOLERANCE = 0.01
STEP_TOLERANCE = 0.1
COLUMNS = "subject,variant,status,error,ms,times_plain,peak_mb,memory_share,host_syncs"


class Cost(NamedTuple):
    ms: float
    peak_mb: float = torch.nan
    host_syncs: float = torch.nan


class Variant(NamedTuple):
    triton: bool = False
    bfloat16: bool = False
    compiled: bool = False

    def __str__(self) -> str:
        name = f"{'triton' if self.triton else 'plain'} {'bf16' if self.bfloat16 else 'fp32'}"
        return f"{name} compiled" if self.compiled else name


PLAIN = Variant()
EAGER = [Variant(triton=True), Variant(bfloat16=True), Variant(triton=True, bfloat16=True)]
COMPILED = [Variant(triton=True, compiled=True), Variant(compiled=True)]


def cost(work: Callable[[], object], device: str) -> Cost:
    if device == "cpu":
        start = time.perf_counter()
        work()
        return Cost(1e3 * (time.perf_counter() - start))
    # Memory counts from the start, because a CUDA graph allocates only while it is recorded.
    torch.cuda.reset_peak_memory_stats()
    for _ in range(4):
        work()
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(4):  # the host may run ahead, as it does in training
            work()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start) / 4)
    return Cost(statistics.median(times), torch.cuda.max_memory_allocated() / 1e6, host_syncs(work))


def host_syncs(work: Callable[[], object]) -> int:
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            work()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


def error(seen: Sequence[Tensor], truth: Sequence[Tensor]) -> float:
    """The worst relative error. Of indices, the share that differ."""
    errors = [
        (a - b).norm() / b.norm() if b.is_floating_point() else (a != b).float().mean()
        for a, b in zip(seen, truth, strict=True)
    ]
    return torch.stack(errors).max().item()


def report(
    subject: str, variant: Variant, agrees: bool, off: float, own: Cost, plain: Cost
) -> None:
    print(
        f"{subject},{variant},{'agrees' if agrees else 'differs'},{off:.1e},"
        f"{own.ms:.3f},{plain.ms / own.ms:.2f},"
        f"{own.peak_mb:.0f},{own.peak_mb / plain.peak_mb:.2f},{own.host_syncs}",
        flush=True,
    )


def report_failure(subject: str, variant: object, status: str) -> None:
    print(f"{subject},{variant},{status},,,,,,", flush=True)


class Case(NamedTuple):
    name: str
    fused: Callable[..., Tensor]
    plain: Callable[..., Tensor]
    inputs: tuple[object, ...]

    def run(self, function: Callable[..., Tensor]) -> list[Tensor]:
        """The output and, where there are any, the gradients."""
        output = function(*self.inputs)
        if not output.requires_grad:
            return [output]
        leaves = [value for value in self.inputs if getattr(value, "requires_grad", False)]
        return [output.detach(), *torch.autograd.grad(output, leaves, output.detach())]


def kernel_cases(device: str) -> Iterator[Case]:
    from pointtransfer.ops.gpu import edges, neighbours, pooling, sampling

    def normal(*shape: int) -> Tensor:
        return torch.randn(*shape, device=device, requires_grad=True)

    def plain_winners(far: Tensor, index: Tensor) -> Tensor:
        return index.gather(1, far.detach()[index].argmax(1))

    def plain_moments(far: Tensor, near: Tensor, index: Tensor) -> Tensor:
        return torch.stack(torch.var_mean(far[index] + near[:, None], (0, 1), correction=0)[::-1])

    def fused_moments(far: Tensor, near: Tensor, index: Tensor) -> Tensor:
        return torch.stack(edges.moments(far, near, index))

    def plain_whole(far: Tensor, near: Tensor, index: Tensor, slope: float) -> Tensor:
        return functional.leaky_relu(far[index] + near[:, None], slope)

    def plain_maximum(rows: Tensor, weight: Tensor) -> Tensor:
        return (rows @ weight.T).max(1).values

    batch, size = (32, 1024) if device == "cuda" else (1, 32)
    for points in (size, 2 * size, 8 * size):
        # Whole numbers have exact distances, so rounding cannot send the two sides apart.
        cloud = torch.randint(1024, (batch, points, 3), device=device).float()
        yield Case(f"farthest {points}", sampling.farthest, farthest, (cloud, size // 2))
    for points, channels, k in [(size, 3, 20), (size, 3, 32), (size, 64, 20), (2 * size, 64, 20)]:
        cloud = normal(batch, points, channels).detach()
        name = f"nearest {k} of {points}x{channels}"
        yield Case(name, neighbours.nearest, nearest, (cloud, k, cloud))
    for centres, k, width in [(size, 20, 64), (size // 2, 32, 128)]:
        index = torch.randint(size, (batch, centres, k), device=device)
        index = end_to_end(index, size).flatten(0, 1)
        far, near = normal(batch * size, width), normal(batch * centres, width)
        shape = f"{centres}x{k}x{width}"
        yield Case(f"edge winners {shape}", edges.winners, plain_winners, (far, index))
        yield Case(f"edge moments {shape}", fused_moments, plain_moments, (far, near, index))
        yield Case(f"whole edges {shape}", edges.whole, plain_whole, (far, near, index, 0.2))
    for groups, rows, channels, outputs in [
        (batch, size, 128, size),  # PointNet's last layer
        (batch * size, 20, 64, 64),  # DGCNN's edges
        (batch * size // 2, 32, 128, 128),  # PCT's edges
    ]:
        inputs = normal(groups, rows, channels), normal(outputs, channels)
        name = f"mapped maximum {groups}x{rows}x{channels} to {outputs}"
        yield Case(name, pooling.mapped_maximum, plain_maximum, inputs)


def race_kernels(device: str) -> bool:
    verdicts = []
    for case in kernel_cases(device):
        off = error(case.run(case.fused), case.run(case.plain))
        plain, fused = (cost(partial(case.run, side), device) for side in (case.plain, case.fused))
        verdicts.append(off < KERNEL_TOLERANCE)
        report(case.name, Variant(triton=True), verdicts[-1], off, fused, plain)
    return all(verdicts)


def train(
    net: nn.Module, points: Tensor, labels: Tensor, variant: Variant
) -> tuple[list[Tensor], Cost]:
    """The first step's outputs and gradients, and the cost of a step."""
    net, device = copy.deepcopy(net), points.device.type
    optimizer = torch.optim.Adam(net.parameters())
    torch.compiler.reset()
    forward = torch.compile(net, mode="reduce-overhead") if variant.compiled else net

    def step() -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=variant.bfloat16):
            scores = forward(points)
            loss = functional.cross_entropy(scores, labels)
        loss.backward()
        optimizer.step()
        return scores.detach()

    with engines.using(gpu_kernels="triton" if variant.triton else BUILT_IN):
        scores = step().float().cpu()
        gradients = torch.cat([p.grad.flatten() for p in net.parameters()]).cpu()
        return [scores, gradients], cost(step, device)


def race_steps(backbone: str, variants: list[Variant], device: str) -> bool:
    batch, size, width = (32, 1024, 1.0) if device == "cuda" else (2, 40, 1 / 16)
    encoder = build_backbone(backbone, width)
    net = nn.Sequential(encoder, nn.Linear(encoder.widths[-1], CLASSES)).to(device)
    points = torch.randn(batch, size, 3, device=device)
    labels = torch.randint(CLASSES, (batch,), device=device)
    truth, plain = train(net, points, labels, PLAIN)
    report(backbone, PLAIN, True, 0, plain, plain)
    verdicts, rounding = [], 0.0
    for variant in variants:
        try:
            seen, own = train(net, points, labels, variant)
        except Exception:  # the other variants are still worth having
            traceback.print_exc()
            report_failure(backbone, variant, "failed")
            verdicts.append(False)
            continue
        off = error(seen, truth)
        if variant == Variant(bfloat16=True):
            rounding = off  # the yardstick for the kernels in this precision
        verdicts.append(off < STEP_TOLERANCE + (2 * rounding if variant.bfloat16 else 0))
        report(backbone, variant, verdicts[-1], off, own, plain)
    return all(verdicts)


def run_job(subject: str, mode: str, device: str) -> bool:
    torch.manual_seed(0)
    # A trial on a CPU must take the route that a GPU takes.
    with mock.patch("pointtransfer.ops.kernels.has_kernels", lambda tensor: False):
        if subject == "kernels":
            return race_kernels(device)
        return race_steps(subject, COMPILED if mode == "compiled" else EAGER, device)


def in_new_process(subject: str, mode: str, device: str, seconds: float) -> bool:
    """A faulty kernel spoils its whole process, and a compiler cannot be told to hurry."""
    command = [sys.executable, __file__, "--device", device, "--job", subject, mode]
    env = os.environ | {"TRITON_INTERPRET": str(int(device == "cpu"))}
    try:
        if subprocess.run(command, env=env, timeout=max(0, seconds)).returncode == 0:
            return True
        report_failure(subject, mode, "failed")
    except subprocess.TimeoutExpired:
        report_failure(subject, mode, "out of time")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    everything = ["kernels", *BACKBONES]
    parser.add_argument("subjects", nargs="*", default=everything, help=" ".join(everything))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=570, help="the limit for the whole run")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.subjects) - set(everything):
        parser.error(f"choose among {', '.join(everything)}; not {', '.join(sorted(unknown))}")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --device cpu runs a tiny trial without one")
    if options.job:
        sys.exit(not run_job(*options.job, options.device))

    deadline = time.monotonic() + options.seconds
    print(COLUMNS, flush=True)
    verdicts = [
        in_new_process(subject, "eager", options.device, deadline - time.monotonic())
        for subject in options.subjects
    ]
    backbones = [] if options.no_compile else [s for s in options.subjects if s in BACKBONES]
    for done, backbone in enumerate(backbones):
        share = (deadline - time.monotonic()) / (len(backbones) - done)
        in_new_process(backbone, "compiled", options.device, share)
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()

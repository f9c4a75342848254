"""Self-attention within patches, which are runs of a cloud's rows in some order.

A cloud's last patch may be short. Its rows then attend to the cloud's last `size` rows.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from numba.extending import register_jitable
from torch import Tensor
from torch.nn import functional

from pointtransfer.ops import kernels, precision
from pointtransfer.ops.gathered import multiply
from pointtransfer.ops.varying import exp

HEAD = 16  # channels
_SCALE = np.float32(HEAD**-0.5)
_QUERIES = 64  # at a time; they lie along the vectors, so a softmax sums across no vector
_KEYS = 48  # at a time in the backward pass, so that their scores stay in the nearest cache


class Patches(NamedTuple):
    """Cloud k is the rows order[bounds[k]:bounds[k + 1]]."""

    order: Tensor
    bounds: Tensor
    size: int


def attend(qkv: Tensor, patches: Patches) -> Tensor:
    """From (rows, 3 x channels) queries, keys and values to (rows, channels)."""
    if kernels.has_kernels(qkv) and qkv.dtype == torch.float32:
        return _Attend.apply(qkv.contiguous(), patches)
    return _padded(qkv, patches)


def _padded(qkv: Tensor, patches: Patches) -> Tensor:
    """Every patch as long as the longest, for PyTorch's own attention."""
    order, bounds, size = patches
    counts = bounds.diff()
    size = min(size, int(counts.max()))
    shares = -(-counts // size)
    cloud, firsts = torch.repeat_interleave(shares), shares.cumsum(0) - shares
    begin, end = bounds[cloud, None], bounds[cloud + 1, None]
    start = begin + size * (torch.arange(len(cloud), device=qkv.device) - firsts[cloud])[:, None]
    places = torch.minimum(start, end - size) + torch.arange(size, device=qkv.device)
    rows = functional.embedding(order[places.clamp(min=0)], qkv.to(precision.of_products(qkv)))
    query, key, value = rows.unflatten(2, (3, -1, HEAD)).permute(2, 0, 3, 1, 4)
    is_real = (places >= begin)[:, None, None]
    mixed = functional.scaled_dot_product_attention(query, key, value, is_real)
    in_order = mixed.transpose(1, 2).flatten(2)[places >= start].to(qkv.dtype)
    return torch.empty_like(in_order).index_copy(0, order, in_order)


class _Attend(torch.autograd.Function):
    """It keeps no scores, and gathers and pads nothing."""

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, patches: Patches) -> Tensor:
        out = qkv.new_empty(len(qkv), qkv.shape[1] // 3)
        log_sums = qkv.new_empty(len(qkv), out.shape[1] // HEAD)
        _forward(qkv.view(-1, HEAD), *patches, out.view(-1, HEAD), log_sums)
        ctx.save_for_backward(qkv, out, log_sums)
        ctx.patches = patches
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        qkv, out, log_sums = ctx.saved_tensors
        grad_qkv = torch.zeros_like(qkv)
        by_head = (rows.view(-1, HEAD) for rows in (qkv, out, grads[0].contiguous(), grad_qkv))
        _backward(*by_head, *ctx.patches, log_sums)
        return grad_qkv, None


@register_jitable
def _as_columns(rows: np.ndarray, chosen: np.ndarray, scale: np.float32) -> np.ndarray:
    """(HEAD, whole vectors): the chosen rows, scaled and transposed."""
    columns = np.zeros((HEAD, -(-len(chosen) // 16) * 16), np.float32)
    for q in range(len(chosen)):
        for c in range(HEAD):
            columns[c, q] = rows[chosen[q], c] * scale
    return columns


# In both kernels a row of `qkv` is one head's query, key or value, and scores are (keys, queries).
@kernels.kernel
def _forward(
    qkv: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    size: int,
    out: np.ndarray,
    log_sums: np.ndarray,
) -> None:
    heads = log_sums.shape[1]
    for task in prange((len(bounds) - 1) * heads):
        cloud, head = divmod(np.int64(task), heads)
        _attend_cloud(qkv, order[bounds[cloud] : bounds[cloud + 1]], size, head, out, log_sums)


@register_jitable(fastmath={"contract"}, error_model="numpy")
def _attend_cloud(
    qkv: np.ndarray, rows: np.ndarray, size: int, head: int, out: np.ndarray, log_sums: np.ndarray
) -> None:
    heads, size, channels = log_sums.shape[1], min(size, len(rows)), np.arange(HEAD)
    queries = rows * (3 * heads) + head
    keys, values = (queries + heads) * HEAD, (queries + 2 * heads) * HEAD
    for start in range(0, len(rows), size):
        stop = min(len(rows), start + size)
        for first in range(start, stop, _QUERIES):
            last = min(stop, first + _QUERIES)
            asked = _as_columns(qkv, queries[first:last], _SCALE)
            lanes = asked.shape[1]
            scores, mixed = np.zeros((size, lanes), np.float32), np.zeros_like(asked)
            by_key, by_channel = np.arange(size) * lanes, channels * lanes
            multiply(qkv, keys[stop - size : stop], channels, asked, by_channel, scores, by_key, 0)
            peaks, sums = scores[0].copy(), np.zeros(lanes, np.float32)
            for k in range(size):
                for q in range(lanes):
                    peaks[q] = scores[k, q] if scores[k, q] > peaks[q] else peaks[q]
            for k in range(size):
                for q in range(lanes):
                    scores[k, q] = weight = exp(scores[k, q] - peaks[q])
                    sums[q] += weight
            multiply(
                qkv, channels, values[stop - size : stop], scores, by_key, mixed, by_channel, 0
            )
            for q in range(last - first):
                row, share = rows[first + q], np.float32(1) / sums[q]
                log_sums[row, head] = peaks[q] + np.log(sums[q])
                for c in range(HEAD):
                    out[row * heads + head, c] = mixed[c, q] * share


@kernels.kernel
def _backward(
    qkv: np.ndarray,
    out: np.ndarray,
    grad: np.ndarray,
    grad_qkv: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    size: int,
    log_sums: np.ndarray,
) -> None:
    heads = log_sums.shape[1]
    for task in prange((len(bounds) - 1) * heads):
        cloud, head = divmod(np.int64(task), heads)
        rows = order[bounds[cloud] : bounds[cloud + 1]]
        _backward_cloud(qkv, out, grad, grad_qkv, rows, size, head, log_sums)


@register_jitable(fastmath={"contract"}, error_model="numpy")
def _backward_cloud(
    qkv: np.ndarray,
    out: np.ndarray,
    grad: np.ndarray,
    grad_qkv: np.ndarray,
    rows: np.ndarray,
    size: int,
    head: int,
    log_sums: np.ndarray,
) -> None:
    heads, size, channels = log_sums.shape[1], min(size, len(rows)), np.arange(HEAD)
    queries, outputs = rows * (3 * heads) + head, rows * heads + head
    keys, values = (queries + heads) * HEAD, (queries + 2 * heads) * HEAD
    for start in range(0, len(rows), size):
        stop = min(len(rows), start + size)
        for first in range(start, stop, _QUERIES):
            own = slice(first, min(stop, first + _QUERIES))
            asked = _as_columns(qkv, queries[own], _SCALE)
            arrived = _as_columns(grad, outputs[own], _SCALE)
            lanes, real = asked.shape[1], np.arange(own.stop - first)
            offsets = np.zeros((2, lanes), np.float32)  # of the scores, and of their gradients
            for lane in real:
                offsets[0, lane] = -log_sums[rows[first + lane], head]
                for c in range(HEAD):
                    offsets[1, lane] -= arrived[c, lane] * out[outputs[first + lane], c]
            weights, slopes = np.empty((2, _KEYS, lanes), np.float32)
            of_queries, by_channel = np.zeros_like(asked), channels * lanes
            query_at, grad_at, by_key = queries[own] * HEAD, outputs[own] * HEAD, np.arange(_KEYS)
            by_key *= lanes
            for low in range(stop - size, stop, _KEYS):
                high = min(stop, low + _KEYS)
                key_at, value_at, at = keys[low:high], values[low:high], by_key[: high - low]
                for k in range(high - low):
                    for q in range(lanes):
                        weights[k, q], slopes[k, q] = offsets[0, q], offsets[1, q]
                multiply(qkv, key_at, channels, asked, by_channel, weights, at, 0)
                multiply(qkv, value_at, channels, arrived, by_channel, slopes, at, 0)
                for k in range(high - low):
                    for q in range(lanes):
                        weights[k, q] = weight = exp(weights[k, q])
                        slopes[k, q] *= weight
                multiply(qkv, channels, key_at, slopes, at, of_queries, by_channel, 0)
                multiply(slopes, at, real, qkv, query_at, grad_qkv, key_at, 0)
                multiply(weights, at, real, grad, grad_at, grad_qkv, value_at, 0)
            for lane in real:
                for c in range(HEAD):
                    grad_qkv[queries[first + lane], c] = of_queries[c, lane]

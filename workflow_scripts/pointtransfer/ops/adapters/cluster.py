"""Neighbour search and farthest-point sampling by torch-cluster."""

import torch
import torch_cluster  # type: ignore
from torch import Tensor


def nearest(points: Tensor, k: int, queries: Tensor | None = None) -> Tensor:
    """As `ops.neighbours.nearest`."""
    queries = points if queries is None else queries
    k = min(k, points.shape[1])
    asking, answers = torch_cluster.knn(
        _rows(points), _rows(queries), k, _owners(points), _owners(queries), batch_size=len(points)
    )
    # A query whose distances overflow gets fewer than k answers, so each is put in its place.
    places = torch.arange(len(asking), device=asking.device) - torch.searchsorted(asking, asking)
    found = answers.new_zeros(*queries.shape[:2], k)
    found.view(-1, k)[asking, places] = answers % points.shape[1]
    return found


def farthest(points: Tensor, count: int) -> Tensor:
    """As `ops.sampling.farthest`."""
    ratio = (count - 0.5) / points.shape[1]  # it rounds up, so an exact ratio can give one more
    picks = torch_cluster.fps(
        _rows(points), _owners(points), ratio, random_start=False, batch_size=len(points)
    )
    return picks.view(len(points), count) % points.shape[1]


def _rows(clouds: Tensor) -> Tensor:
    # A k-d tree cannot order NaN. A diverged network is reported by its loss instead.
    return clouds.flatten(0, 1).nan_to_num(0, 0, 0)


def _owners(clouds: Tensor) -> Tensor:
    return torch.arange(len(clouds), device=clouds.device).repeat_interleave(clouds.shape[1])

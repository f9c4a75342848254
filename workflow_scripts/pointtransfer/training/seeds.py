"""Independent random streams from one seed."""

import zlib

import torch


def seed_for(seed: int, purpose: str) -> None:
    """Cells with one seed then share their initial weights, whatever else they draw."""
    torch.manual_seed(zlib.crc32(f"{seed} {purpose}".encode()))

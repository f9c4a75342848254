"""What a job may use. Nothing here belongs in a digest."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Resources:
    threads: int = 1
    device: str = "auto"

    @property
    def needs_gpu(self) -> bool:
        """Whether the job must train on a GPU or fail."""
        return self.device == "cuda" or (self.device == "auto" and _was_given_gpu())


def _was_given_gpu() -> bool:
    """Not torch's answer, which is "no" for a GPU that it cannot use."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return visible.strip() not in ("", "-1", "NoDevFiles")
    if "SLURM_JOB_ID" in os.environ:  # a node's GPUs may belong to other jobs
        return any(os.environ.get(name) for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"))
    return any(Path("/dev").glob("nvidia[0-9]*"))

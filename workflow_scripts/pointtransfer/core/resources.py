"""What a job may use. Nothing here belongs in a digest."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class GpuMemory:
    """An estimate of what a job takes on each of its GPUs."""

    whole_mb: float = 0
    least_mb: float = 0  # with each step recomputed in parts
    is_measured: bool = False  # or else guessed, as for a plugin


@dataclass(frozen=True)
class Resources:
    threads: int = 1
    device: str = "auto"
    checkpoint_seconds: float = 120
    processes: int = 1
    checkpoint: Path | None = None  # where training saves its state, and resumes from
    gpu_memory: GpuMemory = GpuMemory()

    @property
    def needs_gpu(self) -> bool:
        """Whether the job must train on a GPU or fail."""
        return self.device == "cuda" or (self.device == "auto" and bool(visible_gpus()))


@dataclass(frozen=True)
class Cost:
    seconds: float = 2
    memory_mb: float = 2000
    disk_mb: float = 0.3
    threads: int = 1
    gpus: int = 0


def visible_gpus() -> list[str]:
    """Not torch's answer, which is "none" for a GPU that it cannot use."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and "SLURM_JOB_ID" in os.environ:  # a node's GPUs may belong to other jobs
        listed = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS", "")
    if listed is None:
        return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    names = [name.strip() for name in listed.split(",")]
    return [name for name in names if name not in ("", "-1", "NoDevFiles")]

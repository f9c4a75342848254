"""Shares a workstation's GPUs out between jobs."""

import os
from itertools import count
from pathlib import Path
from typing import IO

from pointtransfer.core import locks
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import visible_gpus

_SEATS = Path(".snakemake") / "gpus"


def take_gpus(wanted: int) -> list[IO[bytes]]:
    """Leaves this process the least busy ones alone, for as long as it keeps the locks."""
    gpus = visible_gpus()
    if not gpus:
        return []  # `claim_device` says what is wrong
    if wanted > len(gpus):
        raise UserError(f"'gpus_a_job' is {wanted}, but this machine has {len(gpus)}.")
    taken: dict[str, IO[bytes]] = {}
    for seat in count():
        for number, gpu in enumerate(gpus):
            if gpu not in taken and (lock := locks.take_if_free(_SEATS / f"{number}-{seat}")):
                taken[gpu] = lock
            if len(taken) == wanted:
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
                return list(taken.values())
    raise AssertionError

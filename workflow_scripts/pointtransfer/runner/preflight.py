"""The first job on a cluster: can a compute node do what the others will ask of it?"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from pointtransfer import engines
from pointtransfer.cells.preflight import Preflight, record_in
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import brief_at, write_record
from pointtransfer.core.resources import Resources

_MOST_OVERESTIMATE = 1.3  # the fused kernels take less than the plain path that was measured


def run(cell: Preflight, resources: Resources) -> None:
    for folder in cell.datasets:
        if not os.access(folder, os.R_OK):
            raise UserError(f"a compute node cannot read {folder}. Put it on a shared disk.")
    if not os.access(cell.data_dir, os.W_OK):
        raise UserError(f"a compute node cannot write to {cell.data_dir}. Put it on a shared disk.")
    for name in cell.imports:
        try:
            resolve_name(name)
        except ImportError as error:
            raise UserError(f"the environment does not work on a compute node: {error}") from None
    for plugin in cell.plugins:
        plugin.load()

    from pointtransfer.training import devices

    device, warnings = devices.claim_device(resources), []
    if device.type == "cuda":
        with engines.using(**dict(cell.engines)):
            warnings += devices.try_kernels(device)
        warnings += check_memory(cell, devices.memory_mb(device))
    devices.dismiss_helpers()
    write_record(cell, warnings=warnings)


def check_memory(cell: Preflight, card_mb: float) -> list[str]:
    """Refuses a card that is surely too small, and gives a warning if it may be."""
    warnings = []
    for target, need in cell.hungriest:
        if need.least_mb > card_mb:
            needs = "needs about" if need.is_measured else "may need"
            words = (
                f"{target} {needs} {need.least_mb / 1000:.0f} GB of GPU memory, and a node's "
                f"GPU has {card_mb / 1000:.0f} GB. Ask for a larger one with 'slurm.gpu_model', "
                "raise 'gpus_a_job', or lower the cell's 'batch_size'."
            )
            if need.is_measured and need.least_mb > _MOST_OVERESTIMATE * card_mb:
                raise UserError(words)
            warnings.append(words)
    return warnings


def tell_warnings(results: Path, made: Path) -> None:
    """On the login node, since nobody reads the log of a job that passed."""
    if made == record_in(results):
        with suppress(UserError):  # a shared disk may not show it yet
            for warning in brief_at(made).get("warnings", ()):
                print(f"Warning: {warning}", file=sys.stderr)

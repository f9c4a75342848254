"""Where a job computes."""

import logging
import os
import sys

import torch
from torch import distributed

from pointtransfer.core import provenance
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.ops import sharing

log = logging.getLogger(__name__)


def claim_device(resources: Resources) -> torch.device:
    """The GPU if there is one. A job that was given one never falls back to the CPU."""
    torch.set_num_threads(resources.threads)
    provenance.devices.update(threads=resources.threads, processes=resources.processes)
    on_cpu = resources.device == "cpu" or not (resources.needs_gpu or torch.cuda.is_available())
    device = torch.device("cpu") if on_cpu else _working_gpu(resources)
    if resources.processes > 1:
        for library in ("GLOO", "NCCL"):  # the processes of a job are on one machine
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
        distributed.init_process_group("gloo" if on_cpu else "nccl")
        distributed.all_reduce(torch.zeros(1, device=device))  # waits for the leader's lock
    log.debug("Running on %s", provenance.devices)
    return device


def dismiss_helpers() -> None:
    """Ends every process but the leader, which scores and writes by itself."""
    if distributed.is_initialized():
        leads = sharing.leads()
        distributed.barrier()
        distributed.destroy_process_group()
        if not leads:
            sys.exit(0)


def _working_gpu(resources: Resources) -> torch.device:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) if resources.processes > 1 else 0)
    try:
        # A driver can report a GPU for which this build of PyTorch has no kernels.
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:
        raise UserError(
            f"this job was given a GPU, but PyTorch {torch.__version__} cannot use it: {error}\n"
            "Install a build of PyTorch that fits the driver, or set 'device: cpu'."
        ) from None
    torch.cuda.set_device(device)
    provenance.devices.update(gpu=torch.cuda.get_device_name(), cuda=torch.version.cuda)
    return device

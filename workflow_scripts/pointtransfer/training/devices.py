"""Where a job computes."""

import logging

import torch

from pointtransfer.errors import UserError
from pointtransfer.study.resources import Resources

log = logging.getLogger(__name__)


def claim_device(resources: Resources) -> torch.device:
    """The GPU if there is one. A job that was given one never falls back to the CPU."""
    torch.set_num_threads(resources.threads)
    if not resources.needs_gpu and (resources.device == "cpu" or not torch.cuda.is_available()):
        log.debug("Running on the CPU, with %d threads", resources.threads)
        return torch.device("cpu")
    try:
        # A driver can report a GPU for which this build of PyTorch has no kernels.
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        raise UserError(
            f"this job was given a GPU, but PyTorch {torch.__version__} cannot use it: {error}\n"
            "Install a build of PyTorch that fits the driver, or set 'device: cpu'."
        ) from None
    log.debug("Running on %s", torch.cuda.get_device_name())
    return torch.device("cuda")

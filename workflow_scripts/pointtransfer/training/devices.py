"""Where a job computes."""

import atexit
import logging
import os
import re
import shutil
import sys
import tempfile

import torch
from torch import distributed

from pointtransfer import engines
from pointtransfer.core import provenance
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.ops import kernels, sharing
from pointtransfer.ops.sampling import farthest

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


def memory_mb(device: torch.device) -> float:
    """All that a GPU has. A CPU has no limit here."""
    is_gpu = device.type == "cuda"
    return torch.cuda.get_device_properties(device).total_memory / 1e6 if is_gpu else torch.inf


def needs_parts(resources: Resources, device: torch.device) -> bool:
    """Whether a step fits the device only if it is recomputed in parts."""
    need = resources.gpu_memory
    return need.whole_mb > max(need.least_mb, memory_mb(device))


def try_kernels(device: torch.device) -> list[str]:
    """Compiles and runs a Triton kernel as jobs will. Warns if they would have to do without."""
    line = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]], device=device)
    try:
        picks = farthest(line, 3).tolist()
    except Exception as error:  # Triton passes on whatever its compilers raise
        raise UserError(f"the GPU kernels do not run on a compute node: {error}") from None
    if picks != [[0, 2, 1]]:
        raise UserError(f"a GPU kernel gives {picks} on a compute node, in place of [[0, 2, 1]].")
    if kernels.triton(line) or engines.chosen("gpu_kernels") == "pytorch":
        return []
    return [
        "Triton cannot run on a compute node, so jobs take plain PyTorch, which is two to four "
        "times slower. The first job's log gives the cause."
    ]


def keep_triton_cache_apart() -> None:
    """Its default is in the home folder, where jobs on several nodes corrupt each other's files."""
    if "SLURM_JOB_ID" in os.environ and "TRITON_CACHE_DIR" not in os.environ:
        os.environ["TRITON_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="triton-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _working_gpu(resources: Resources) -> torch.device:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) if resources.processes > 1 else 0)
    try:
        # A driver can report a GPU for which this build of PyTorch has no kernels.
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:
        advice = "Install a build of PyTorch that fits the driver, or set 'device: cpu'."
        cause = _age_of(device) or f"{error}\n{advice}"
        raise UserError(
            f"this job was given a GPU, but PyTorch {torch.__version__} cannot use it: {cause}"
        ) from None
    keep_triton_cache_apart()
    torch.cuda.set_device(device)
    provenance.devices.update(gpu=torch.cuda.get_device_name(), cuda=torch.version.cuda)
    return device


def _age_of(device: torch.device) -> str | None:
    """What to tell of a GPU that is older than any that this PyTorch was built for."""
    built = [divmod(int(n), 10) for n in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    try:
        capability = torch.cuda.get_device_capability(device)
    except (AssertionError, RuntimeError):  # the driver does not even describe it
        return None
    if not built or capability >= min(built):
        return None
    has, least = (f"{major}.{minor}" for major, minor in (capability, min(built)))
    return (
        f"the {torch.cuda.get_device_name(device)} has compute capability {has}, and this build "
        f"needs {least} or more.\nAsk for a newer GPU, with 'slurm.gpu_model' on a cluster, or "
        "install a build of PyTorch for CUDA 12.6."
    )

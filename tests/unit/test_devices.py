import os
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen, check_output
from types import SimpleNamespace

import pytest
import torch

from pointtransfer import engines
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import GpuMemory, Resources
from pointtransfer.ops import kernels
from pointtransfer.runner.gpus import take_gpus
from pointtransfer.training import devices
from pointtransfer.training.devices import claim_device

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture(autouse=True)
def _outside_any_job(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SLURM_JOB_ID", "1")


@no_gpu
@pytest.mark.parametrize(
    ("device", "variable"),
    [("cuda", "UNUSED"), ("auto", "CUDA_VISIBLE_DEVICES"), ("auto", "SLURM_JOB_GPUS")],
)
def test_a_job_that_cannot_use_its_gpu_fails(device, variable, monkeypatch):
    monkeypatch.setenv(variable, "0")
    with pytest.raises(UserError, match="was given a GPU"):
        claim_device(Resources(device=device))


@no_gpu
@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_job_with_no_gpu_uses_the_cpu(visible, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert claim_device(Resources()).type == "cpu"


@no_gpu
@pytest.mark.parametrize(
    ("capability", "words"),
    [((7, 0), "the Card has compute capability 7.0, and this build needs 7.5"), ((9, 0), "driver")],
)
def test_a_gpu_that_is_too_old_is_not_blamed_on_the_driver(capability, words, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Card")
    with pytest.raises(UserError, match=words) as caught:
        claim_device(Resources(device="cuda"))
    assert ("driver" in str(caught.value)) == (words == "driver")


def test_a_slurm_job_has_a_triton_cache_of_its_own_unless_one_is_set(tmp_path, monkeypatch):
    knobs = pytest.importorskip("triton").knobs
    at_exit = []
    monkeypatch.setattr(devices.atexit, "register", lambda *call, **_: at_exit.append(call))
    monkeypatch.setattr(devices.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_DIR", "chosen")
    devices.keep_triton_cache_apart()
    assert knobs.cache.dir == "chosen"
    del os.environ["TRITON_CACHE_DIR"]
    devices.keep_triton_cache_apart()
    assert list(tmp_path.iterdir()) == [Path(knobs.cache.dir)]
    ((remove, folder),) = at_exit
    remove(folder)
    assert not list(tmp_path.iterdir())


def test_trying_the_kernels_tells_of_a_fallback_a_fault_and_a_wrong_answer(monkeypatch):
    cpu = torch.device("cpu")  # on the path of a GPU on which Triton cannot run
    monkeypatch.setattr(kernels, "has_kernels", lambda tensor: False)
    assert "Triton cannot run" in devices.try_kernels(cpu)[0]
    with engines.using(gpu_kernels="pytorch"):
        assert devices.try_kernels(cpu) == []

    def with_kernel(farthest):
        gpu = SimpleNamespace(sampling=SimpleNamespace(farthest=farthest))
        monkeypatch.setattr(kernels, "triton", lambda tensor: gpu)
        return devices.try_kernels(cpu)

    assert with_kernel(lambda *_: torch.tensor([[0, 2, 1]])) == []
    with pytest.raises(UserError, match="a GPU kernel gives"):
        with_kernel(lambda *_: torch.tensor([[0, 0, 0]]))
    with pytest.raises(UserError, match=r"do not run.*no-compiler"):
        with_kernel(lambda *_: check_output(["no-compiler"]))


@pytest.mark.parametrize(
    ("whole", "least", "expected"), [(23, 9, False), (25, 9, True), (40, 30, True), (40, 40, False)]
)
def test_a_step_is_recomputed_only_where_that_helps(whole, least, expected, monkeypatch):
    card = SimpleNamespace(total_memory=24e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    resources = Resources(gpu_memory=GpuMemory(1000 * whole, 1000 * least))
    assert devices.needs_parts(resources, torch.device("cuda")) == expected
    assert not devices.needs_parts(resources, torch.device("cpu"))


def test_the_cpu_can_be_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert claim_device(Resources(device="cpu")).type == "cpu"


def test_jobs_spread_over_a_workstations_gpus(in_tmp, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    code = (
        "import os, sys; from pointtransfer.runner.gpus import take_gpus;"
        "seats = take_gpus(int(sys.argv[1]));"
        "print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True); sys.stdin.read()"
    )

    with ExitStack() as running:

        def job(count):
            command = [sys.executable, "-c", code, str(count)]
            process = running.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True))
            return process, process.stdout.readline().strip()

        (first, given), *others = [job(count) for count in (1, 1, 2)]
        assert [given, *(given for _, given in others)] == ["4", "5", "7,4"]
        first.kill()
        first.wait()
        assert job(1)[1] == "4"
    with pytest.raises(UserError, match="'gpus_a_job' is 4, but this machine has 3"):
        take_gpus(4)

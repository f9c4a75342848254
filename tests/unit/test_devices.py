import sys
from contextlib import ExitStack
from subprocess import PIPE, Popen

import pytest
import torch

from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.runner.gpus import take_gpus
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

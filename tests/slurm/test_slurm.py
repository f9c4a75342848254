"""The workflow through a real sbatch. `make test-slurm` starts the cluster."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

from runs import (
    SMALL_GRID,
    SNAKEFILE,
    SNAKEMAKE,
    command,
    configure,
    outcome,
    pointtransfer,
    processes_in,
    snakemake,
    start,
    until,
)
from snippets import snippets, write_files

# Never on a cluster that people use.
pytestmark = pytest.mark.skipif(
    "POINTTRANSFER_TEST_CLUSTER" not in os.environ, reason="run by `make test-slurm`"
)

PROFILE = [
    *("--profile", SNAKEFILE.parent / "profiles/slurm"),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
]
PARTITIONS = {"cpu_partition": "cpu", "gpu_partition": "gpu"}
ON_CPUS = {"scale": "smoke", "device": "cpu", "slurm": PARTITIONS}


def submitted(folder):
    """Every job from this folder, oldest first."""
    fields = ("JobID", "State", "Partition", "TimeLimit", "MinMemory", "tres-per-job", "Comment")
    columns = ",".join(f"{field}:|" for field in (*fields, "WorkDir"))
    listing = command("/", ["squeue", "-h", "--states=all", "--sort=i", "--Format", columns])
    rows = [line.split("|") for line in listing.splitlines()]
    return [dict(zip(fields, row, strict=False)) for row in rows if row[-2] == str(folder)]


def training_job(folder, cell):
    """The process that trains a cell, once it is under way."""
    log = folder / "results/smoke/cells" / cell / "encoder.log"
    until(lambda: log.exists() and "epoch 2 of" in log.read_text(), seconds=900)
    for process in processes_in(folder):
        with suppress(psutil.Error):
            words = process.cmdline()
            if words[2:3] == ["pointtransfer.job"] and cell in words[4]:
                return process, log
    raise AssertionError(f"{cell} ended too soon")


def test_the_grid_survives_a_cancelled_job_and_a_time_limit(tmp_path):
    grid = {"backbones": ["pointnet"], "strategies": ["supervised", "point_contrast+normals"]}
    grid = {} if os.environ.get("POINTTRANSFER_WHOLE_GRID") else grid
    settings = ON_CPUS | {"exhibits": ["grid"], "grid": grid}
    local, cluster = (configure(tmp_path / name, **settings) for name in ("local", "cluster"))
    longer = ["--config", "pretrain={epochs: 120, optimizer: 'adam'}"]
    snakemake(local, *longer)

    run = start(cluster, *PROFILE, *longer)
    cancelled, timed_out = (
        f"shapenet/pointnet/{s}/seed0" for s in ("supervised", "point_contrast+normals")
    )
    with ThreadPoolExecutor() as pool:
        logs = list(pool.map(interrupt, [cluster] * 2, [cancelled, timed_out], [cancel, run_out]))
    configure(cluster, scale="paper")  # jobs keep to the settings that the run began with
    assert run.wait(3000) == 0, (cluster / "output.txt").read_text()

    assert outcome(cluster) == outcome(local)
    assert all("Resuming after step" in log.read_text() for log in logs)
    jobs = submitted(cluster)
    assert jobs[0]["Comment"] == "rule_preflight"
    assert {job["Partition"] for job in jobs} == {"cpu"}
    broken = [job for job in jobs if job["State"] != "COMPLETED"]
    assert sorted(job["State"] for job in broken) == ["CANCELLED", "TIMEOUT"]
    assert len({job["Comment"] for job in jobs}) == len(jobs) - 2
    first, second = (job for job in jobs if job["Comment"].endswith(cancelled.replace("/", "_")))
    assert minutes(second) > 1.8 * minutes(first)
    assert float(second["MinMemory"][:-1]) > 1.8 * float(first["MinMemory"][:-1])


def interrupt(folder, cell, how):
    process, log = training_job(folder, cell)
    process.suspend()  # so that it cannot finish first. SLURM wakes a job before it stops it.
    how(process.environ()["SLURM_JOB_ID"])
    return log


def cancel(job):
    command("/", ["scancel", job])


def run_out(job):
    command("/", ["scontrol", "update", f"JobId={job}", "EndTime=now+1"])


def minutes(job):
    return int(job["TimeLimit"].split(":")[-2])


def with_plugins(folder):
    """Settings for the manual's own backbone, on shapes that the manual's own reader reads."""
    write_files("extending.md", folder)
    (reader,) = (code for code in snippets("data.md", "python") if "def list_shapes" in code)
    (folder / "my_reader.py").write_text(reader)
    (folder / "archive").mkdir()
    for number, xyz in enumerate(np.random.default_rng(0).random((24, 70, 3))):
        np.savez(folder / f"archive/{('bolt', 'nut')[number % 2]}-{number}.npz", xyz=xyz)
    return {
        "plugins": {"local": {"backbone": "local_net.py"}},
        "datasets": {"mine": {"path": "archive", "reader": "my_reader.py"}},
        "grid": SMALL_GRID | {"backbones": ["local"], "source": "mine", "targets": ["mine"]},
    }


def test_jobs_of_a_killed_run_are_stopped_and_resumed(tmp_path):
    cell = "mine/local/supervised/seed0"
    configure(tmp_path, **ON_CPUS, **with_plugins(tmp_path), pretrain={"epochs": 300})
    target = f"results/smoke/cells/{cell}/encoder.json"
    run = start(tmp_path, target, *PROFILE)
    process, log = training_job(tmp_path, cell)
    process.suspend()
    run.kill()
    assert "supervised  running" in pointtransfer(tmp_path, "status")

    output = command(tmp_path, [*SNAKEMAKE, target, *PROFILE])
    assert "Stopping the SLURM jobs of an earlier run" in output
    assert "Resuming after step" in log.read_text()
    assert "epoch 1 of" not in log.read_text()
    states = [job["State"] for job in submitted(tmp_path) if "pretrain" in job["Comment"]]
    assert states == ["CANCELLED", "COMPLETED"]


def test_a_gpu_that_does_not_work_stops_the_run_at_its_first_job(tmp_path):
    configure(tmp_path, scale="smoke", grid=SMALL_GRID, slurm=PARTITIONS)
    output = pointtransfer(tmp_path, "run", *PROFILE, fails=True)
    assert "Failed: results/smoke/records/preflight.json\n  this job was given a GPU" in output
    (job,) = submitted(tmp_path)
    assert (job["Partition"], job["tres-per-job"][-5:]) == ("gpu", "gpu:1")

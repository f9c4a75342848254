"""Fails when a release of Snakemake changes something that we use and it does not document."""

import ast
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import snakemake_executor_plugin_slurm as plugin
from snakemake.iocontainers import ResourceList
from snakemake.settings.types import RemoteExecutionSettings
from snakemake_executor_plugin_slurm import ExecutorSettings

import pointtransfer
from pointtransfer.runner.slurm import will_pass
from pointtransfer.runner.snakemake_internals import Cluster, Snakemake, parse_config
from runs import command, until

SNAKEFILE = """
import atexit, json
from pathlib import Path
from pointtransfer.runner.snakemake_internals import Snakemake

ours, seen = Snakemake(workflow), {}
ours.limit_unless_given("gpu_jobs", 3)
FLAGS = "is_main_process will_run_jobs on_cluster uses_conda uses_slurm found_nothing_to_do"


def inputs(wildcards):
    seen["forced"] = [name for name in "ab" if ours.is_forced([Path(name)])]
    if config.get("force"):
        ours.force(Path("b"))
    return ["a", "b"]


def tell():
    seen.update({name: getattr(ours, name) for name in [*FLAGS.split(), "skips_hooks"]})
    seen.update(config=ours.given_config[1], failed=sorted(map(str, ours.failed_outputs)))
    seen.update(limited="gpu_jobs" in workflow.global_resources)
    Path("seen.json").write_text(json.dumps(seen))


atexit.register(tell)

onstart:
    seen["to_make"] = sorted(map(str, ours.outputs_to_make))

rule all:
    input: inputs

rule first:
    output: "a"
    shell: "touch a"

rule second:
    output: "b"
    shell: "false"
"""
USUAL = {"is_main_process": True, "will_run_jobs": True, "limited": True, "config": {}}
USUAL |= dict.fromkeys(["on_cluster", "uses_conda", "uses_slurm", "found_nothing_to_do"], False)
USUAL |= {"skips_hooks": False, "forced": [], "failed": []}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", {"found_nothing_to_do": True}),
        ("--forcerun first", {"forced": ["a"], "to_make": ["a"]}),
        ("--forcerun a --dry-run", {"forced": ["a"], "will_run_jobs": False}),
        ("--config force=1", {"config": {"force": 1}, "to_make": ["b"], "failed": ["b"]}),
    ],
)
def test_each_answer_is_what_the_run_did(words, expected, tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "a").touch(), (tmp_path / "b").touch()
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "1", *words.split()]
    command(tmp_path, snakemake, fails="failed" in expected)
    assert json.loads((tmp_path / "seen.json").read_text()) == USUAL | expected


# Stands for each of SLURM's commands. tests/slurm has the real ones.
COMMAND = """#!/bin/sh
name=$(basename "$0")
echo "$name $* conf=$SLURM_CONF" >>calls
case $name in
  sbatch) if [ -s refusals ]; then head -n 1 refusals >&2; sed -i 1d refusals; exit 1; fi
          grep -c ^sbatch calls ;;
  sacct | squeue) cat states ;;  # with no such file, it fails
esac
"""


@pytest.fixture
def site(in_tmp, monkeypatch):
    """Our executor, under a Snakemake that only notes what it is told."""
    for name in ("sbatch", "sacct", "squeue", "scancel", "scontrol", "sinfo"):
        (in_tmp / name).write_text(COMMAND)
        (in_tmp / name).chmod(0o755)
    (in_tmp / "states").touch(), (in_tmp / ".snakemake").mkdir()
    monkeypatch.setenv("PATH", f"{in_tmp}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "9")  # the run itself is in a job
    monkeypatch.setenv("SLURM_CONF", "/site.conf")
    monkeypatch.setattr(plugin.atexit, "register", lambda function: None)
    for name in ("query_job_status", "set_gres_string"):
        monkeypatch.setattr(plugin, name, getattr(plugin, name))  # so that they are put back

    workflow, job, ended, made = MagicMock(), MagicMock(), set(), []
    settings = workflow.executor_settings = ExecutorSettings(init_seconds_before_status_checks=1)
    settings.init_seconds_before_status_checks, before = 0.01, set(vars(settings))
    workflow.executor_plugin.common_settings.init_seconds_before_status_checks = 0
    workflow.remote_execution_settings = RemoteExecutionSettings(seconds_between_status_checks=1)
    workflow.workdir_init = str(in_tmp)
    cluster = Cluster("prefix", False, lambda number: number not in ended, will_pass, made.append)
    Snakemake(workflow).set_up_slurm(cluster)
    assert Snakemake(workflow).uses_slurm
    assert set(vars(settings)) == before and settings.status_command == "squeue"
    settings.status_command = "sacct"

    executor = workflow.executor_plugin.executor(workflow, MagicMock())
    executor.format_job_exec = lambda job: "true"
    job.configure_mock(name="rule", wildcards=None, threads=1, output=["made"])
    job.is_group.return_value = False
    job.resources = ResourceList(fromdict={"gpu": 2, "gpu_model": "a100-80gb"})
    told = workflow.scheduler
    yield SimpleNamespace(executor=executor, job=job, told=told, ended=ended, made=made)
    executor.shutdown()


def calls_of(name):
    return [call for call in Path("calls").read_text().splitlines() if call.startswith(name)]


def test_the_slurm_executor_has_the_methods_that_we_replace(site):
    ours = {name for name, value in vars(type(site.executor)).items() if callable(value)}
    assert ours <= set(dir(plugin.Executor))


def test_a_full_queue_and_preemption_are_kept_from_snakemake(site):
    Path("refusals").write_text("sbatch: error: QOSMaxSubmitJobPerUserLimit\n" * 2)
    Path("states").write_text("3|PREEMPTED\n4|PREEMPTED\n")
    site.ended.add("3")  # and 4 is requeued
    site.executor.run_jobs([site.job])
    until(lambda: site.told.submit_callback.call_count == 2)
    asked = len(calls_of("sacct -X"))
    until(lambda: len(calls_of("sacct -X")) > asked + 2)
    Path("states").write_text("4|COMPLETED\n")
    until(lambda: site.told.finish_callback.called)
    assert not site.told.error_callback.called and site.made == [Path("made")]
    assert len(calls_of("sbatch")) == 4 and len(set(calls_of("sbatch"))) == 1
    assert " --gpus=a100-80gb:2 " in calls_of("sbatch")[0]
    assert calls_of("sbatch")[0].endswith("conf=/site.conf")


def test_a_job_that_someone_cancelled_has_failed(site):
    Path("states").write_text("1|CANCELLED by 1000\n")
    site.executor.run_jobs([site.job])
    until(lambda: site.told.error_callback.called)
    assert len(calls_of("sbatch")) == 1


def test_a_job_is_still_watched_after_slurm_has_not_answered(site):
    Path("states").unlink()
    site.executor.run_jobs([site.job])
    until(lambda: Path("calls").exists() and len(calls_of("sacct -X")) > 6)  # over one round
    assert not site.told.finish_callback.called and not site.told.error_callback.called
    Path("states").write_text("1|COMPLETED\n")
    until(lambda: site.told.finish_callback.called)


def test_a_job_that_slurm_has_forgotten_is_judged_by_its_outputs(site):
    site.ended.add("1")
    site.executor.run_jobs([site.job])
    until(lambda: site.told.finish_callback.called)
    assert len(calls_of("sbatch")) == 1


def test_a_refusal_for_good_ends_the_run_and_its_other_jobs(site):
    site.executor.run_jobs([site.job])
    until(lambda: site.told.submit_callback.called)
    words = "sbatch: error: Job violates accounting/QOS policy (job submit limit, user's size ...)"
    Path("refusals").write_text(f"{words}\n")
    site.executor.run_jobs([site.job])
    (error,) = until(lambda: site.told.executor_error_callback.call_args).args
    assert str(error) == f"SLURM refused the job that makes made:\n{words}"
    site.executor.shutdown()
    assert calls_of("scancel 1") and not site.told.error_callback.called


def test_config_words_are_parsed_as_yaml():
    assert parse_config(["seeds=3", "grid={c: x}"]) == {"seeds": 3, "grid": {"c": "x"}}


def test_no_other_module_imports_more_than_snakemake_documents():
    found = set()
    for file in Path(pointtransfer.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("snakemake"):
                found |= {(file.stem, alias.name) for alias in node.names}
    assert {name for module, name in found if module != "snakemake_internals"} == {"ancient"}

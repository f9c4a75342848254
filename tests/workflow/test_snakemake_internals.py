"""Fails when a release of Snakemake changes something that we use and it does not document."""

import ast
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from snakemake_executor_plugin_slurm import ExecutorSettings

import pointtransfer
from pointtransfer.runner.snakemake_internals import Snakemake, parse_config
from runs import command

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


def test_the_slurm_executor_has_the_settings_that_we_change():
    settings = ExecutorSettings()
    before = set(vars(settings))
    workflow = SimpleNamespace(executor_settings=settings, config_settings=SimpleNamespace())
    assert Snakemake(workflow).uses_slurm
    Snakemake(workflow).set_up_slurm("prefix", has_accounting=False)
    assert set(vars(settings)) == before and settings.status_command == "squeue"


def test_config_words_are_parsed_as_yaml():
    assert parse_config(["seeds=3", "grid={c: x}"]) == {"seeds": 3, "grid": {"c": "x"}}


def test_no_other_module_imports_more_than_snakemake_documents():
    found = set()
    for file in Path(pointtransfer.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("snakemake"):
                found |= {(file.stem, alias.name) for alias in node.names}
    assert {name for module, name in found if module != "snakemake_internals"} == {"ancient"}

"""Hands cells to Snakemake's rules: each job's inputs, resources and command."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from snakemake.io import ancient
from snakemake.settings.types import DeploymentMethod

from pointtransfer.cells.data import Download
from pointtransfer.config.files import read_settings
from pointtransfer.core import installation, stopping
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import without_traceback
from pointtransfer.core.resources import Resources, visible_gpus
from pointtransfer.runner import slurm, status, warm
from pointtransfer.runner.attempts import Attempt
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan
from pointtransfer.runner.runs import FILE_VARIABLE, Claim, Run
from pointtransfer.studies.costs import cost_of, threads_of

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

# By default glibc returns each large tensor's pages, and faults them in again at the next step.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}

Wildcards = Mapping[str, str]


class Jobs:
    """A rule names its cell by the pattern of the cell's target."""

    def __init__(self, workflow: "Workflow") -> None:
        self._workflow = workflow
        self._claim: Claim | None = None
        with without_traceback():
            if not workflow.is_main_process:  # Snakemake reads the workflow again on each node
                self.plan = Run.load(Path(os.environ[FILE_VARIABLE])).plan
                return
            given = workflow.config_settings
            self.plan = Plan(read_settings(given.configfiles, given.config))
        for notice in self.plan.notices.values():
            print(f"{notice}\n", file=sys.stderr)
        if "gpu_jobs" not in workflow.global_resources:
            workflow.register_resource("gpu_jobs", max(1, len(visible_gpus())))
        atexit.register(self._sum_up)  # Snakemake's hooks do not run when nothing is to be done

    def inputs(self, target: Path) -> Callable[[Wildcards], list[str]]:
        """Also forces what is not done. Snakemake goes by file times, so it is shown none."""

        def find(wildcards: Wildcards) -> list[str]:
            if not self._workflow.is_main_process:
                return []
            cell, is_done = self._cell(target, wildcards), self._ledger.is_done
            needs = list(cell.needs)
            if is_done(cell):
                needs = list(filter(is_done, needs))  # deleted data is no reason to run
            elif not cell.shared:
                self._workflow.dag.forcefiles.add(str(cell.target))
                needs += self._unread if cell is not self.plan.preflight else []
            first = self.plan.preflight
            if self._on_cluster and not (is_done(cell) or cell is first or type(cell) is Download):
                needs.append(first)
            paths = {str(path): is_done(need) for need in needs for path in need.outputs}
            return [ancient(path) if done else path for path, done in paths.items()]

        return find

    def threads(self, target: Path) -> Callable[[Wildcards], int]:
        return lambda wildcards: threads_of(self._cell(target, wildcards), self.plan.config)

    def resources(self, target: Path) -> dict[str, Callable[..., int | str | None]]:
        @cache
        def request(path: str, attempt: int) -> dict[str, int | str | None]:
            cell, config = self._cell_at(path), self.plan.config
            on_gpu = config.device != "cpu" if self._on_cluster else self._on_local_gpu
            cost = cost_of(cell, config, on_gpu)
            # SLURM hands out a cluster's GPUs. On a workstation, jobs take turns on them.
            gpus = {"gpu" if self._on_cluster else "gpu_jobs": cost.gpus or None}
            return slurm.request(cost, config.slurm, attempt) | gpus

        def ask(name: str, wildcards: Wildcards, attempt: int) -> int | str | None:
            return request(_filled(target, wildcards), attempt).get(name)

        return {name: partial(ask, name) for name in ("gpu", "gpu_jobs", *slurm.RESOURCES)}

    def command(self, target: Path) -> Callable[[Wildcards], list[str]]:
        def build(wildcards: Wildcards) -> list[str]:
            variables = [f"{name}={value}" for name, value in _KEEP_FREED_MEMORY.items()]
            job = ["-m", "pointtransfer.job", os.environ.get(FILE_VARIABLE, "RUN")]
            return ["env", *variables, *self._python, *job, _filled(target, wildcards)]

        return build

    def start(self) -> None:
        """Called once Snakemake knows its jobs, and before it runs any."""
        stopping.handle_termination_in_a_thread()
        if not self._claim:
            return
        self._claim.set_aside_outdated(self._ledger)
        for cell in self._cells_of(self._workflow.dag.needrun_jobs()):
            Attempt(self.plan, cell).forget()
            # Snakemake would delete it file by file, and a part of it would look finished.
            if cell.target.is_dir():
                cell.target.rename(cell.target.with_name(f".{cell.target.name}.{os.getpid()}"))
        self.plan.config.data_dir.mkdir(parents=True, exist_ok=True)
        is_plain = self._python == [sys.executable] and self.plan.config.gpus_a_job == 1
        if is_plain and not self._on_cluster:
            warm.start(_KEEP_FREED_MEMORY)

    @cached_property
    def _ledger(self) -> Ledger:
        """First asked for when Snakemake builds its graph, and knows whether it will run it."""
        workflow = self._workflow
        if workflow.executor_plugin and not workflow.dryrun:
            with without_traceback():
                self._claim = Claim(self.plan, self._on_cluster)
                to_make = Ledger(self._is_forced).to_make(self.plan.wanted)
                self._claim.reserve([cell for cell in to_make if cell.shared])
                self._claim.record_splits()
                if self._uses_slurm:
                    # Nodes need none of it, and the executor would pass it through a shell.
                    workflow.config_settings.config_args = []
                    slurm.set_up(workflow.executor_settings, self.plan.results)
            os.environ[FILE_VARIABLE] = str(self._claim.file)
        return Ledger(self._is_forced)  # afresh: an earlier job may have finished data meanwhile

    @cached_property
    def _unread(self) -> list[Cell]:
        """The user's data. Training waits for all of it, so that damaged files show at once."""
        to_make = self._ledger.to_make(self.plan.wanted)
        return [cell for cell in self.plan.own_data if cell in to_make]

    def _is_forced(self, cell: Cell) -> bool:
        dag = self._workflow.dag
        return (
            cell is self.plan.preflight
            or any(str(path) in dag.forcefiles for path in cell.outputs)
            or any(rule.is_producer(str(cell.target)) for rule in dag.forcerules)
        )

    @property
    def _on_cluster(self) -> bool:
        workflow = self._workflow
        return not workflow.is_main_process or not (workflow.local_exec or workflow.dryrun)

    @property
    def _uses_slurm(self) -> bool:
        return hasattr(self._workflow.executor_settings, "jobname_prefix")

    @cached_property
    def _on_local_gpu(self) -> bool:
        return Resources(device=self.plan.config.device).needs_gpu

    @cached_property
    def _python(self) -> list[str]:
        if DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method:
            return [
                f"PYTHONPATH={installation.package_alone()}",
                "python",
            ]  # that environment lacks it
        return [sys.executable]

    def _sum_up(self) -> None:
        report, scheduler = self.plan.report, self._workflow.scheduler
        if self._claim and scheduler:
            status.tell_failures(self.plan, self._cells_of(scheduler.failed))
        if Ledger().is_done(report):
            print(f"Report: {report.file.absolute()}", file=sys.stderr)
        if self.plan.withheld:
            print("Error: some exhibits cannot be made.", file=sys.stderr)
            print(*(f"  {reason}" for reason in self.plan.withheld), sep="\n", file=sys.stderr)
            print(*self.plan.notices.values(), sep="\n", file=sys.stderr)

    def _cells_of(self, jobs: Iterator) -> list[Cell]:
        made = {Path(path) for job in jobs for path in job.output}
        return [cell for cell in self.plan.cells if cell.target in made]

    def _cell(self, target: Path, wildcards: Wildcards) -> Cell:
        return self._cell_at(_filled(target, wildcards))

    def _cell_at(self, path: str) -> Cell:
        with without_traceback():
            return self.plan.cell_at(Path(path))


def _filled(target: Path, wildcards: Wildcards) -> str:
    return str(target).format(**dict(wildcards.items()))

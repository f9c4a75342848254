"""Every use of Snakemake that its documentation does not promise to keep working.

tests/workflow/test_snakemake_internals.py tries each of these on the installed release.
"""

import signal
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snakemake.workflow import Workflow


class Snakemake:
    """The Snakefile's `workflow`. All but the first three answers wait for its graph of jobs."""

    def __init__(self, workflow: "Workflow") -> None:
        self._workflow = workflow

    @property
    def is_main_process(self) -> bool:
        """On a cluster, Snakemake reads the workflow again on each node."""
        return self._workflow.is_main_process

    @property
    def given_config(self) -> tuple[Sequence[Path], dict[str, Any]]:
        """The files of --configfile, and the values of --config."""
        return self._workflow.config_settings.configfiles, self._workflow.config_settings.config

    def limit_unless_given(self, resource: str, most: int) -> None:
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, most)

    @property
    def will_run_jobs(self) -> bool:
        return bool(self._workflow.executor_plugin) and not self._workflow.dryrun

    @property
    def skips_hooks(self) -> bool:
        return self._workflow.execution_settings.no_hooks

    @property
    def on_cluster(self) -> bool:
        return not self.is_main_process or not (self._workflow.local_exec or self._workflow.dryrun)

    @property
    def uses_conda(self) -> bool:
        methods = self._workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def uses_slurm(self) -> bool:
        return hasattr(self._workflow.executor_settings, "jobname_prefix")

    def set_up_slurm(self, job_prefix: str, has_accounting: bool) -> None:
        executor = self._workflow.executor_settings
        executor.jobname_prefix = job_prefix
        if not has_accounting:  # the executor would wait on sacct for ever
            executor.status_command = "squeue"
        # Nodes need none of it, and the executor would pass it through a shell.
        self._workflow.config_settings.config_args = []

    def force(self, output: Path) -> None:
        self._workflow.dag.forcefiles.add(str(output))

    def is_forced(self, outputs: Sequence[Path]) -> bool:
        """By a file's name or by its rule's. The last output stands for the job."""
        dag = self._workflow.dag
        by_file = any(str(path) in dag.forcefiles for path in outputs)
        return by_file or any(rule.is_producer(str(outputs[-1])) for rule in dag.forcerules)

    @property
    def outputs_to_make(self) -> set[Path]:
        dag = self._workflow.dag
        return _outputs_of(dag.needrun_jobs(exclude_finished=False)) if dag else set()

    @property
    def failed_outputs(self) -> set[Path]:
        scheduler = self._workflow.scheduler
        return _outputs_of(scheduler.failed) if scheduler else set()

    @property
    def found_nothing_to_do(self) -> bool:
        """Then it has called none of the Snakefile's hooks."""
        return bool(self._workflow.scheduler) and not self.outputs_to_make


def parse_config(entries: Sequence[str]) -> dict[str, Any]:
    """The words after --config, as Snakemake reads them."""
    from snakemake import cli  # takes most of a second

    return cli.parse_config(entries)


def handle_termination_in_a_thread() -> None:
    """Snakemake's handler takes a lock that the interrupted code may hold, and then never ends."""
    handler = signal.getsignal(signal.SIGTERM)
    if not callable(handler):  # Snakemake sets none when it runs outside the main thread
        return

    def hand_over(*arguments: object) -> None:
        threading.Thread(target=handler, args=arguments, daemon=True).start()

    signal.signal(signal.SIGTERM, hand_over)


def _outputs_of(jobs: Iterable[Any]) -> set[Path]:
    return {Path(path) for job in jobs for path in job.output}

"""Every use of Snakemake and its SLURM plugin that their manuals do not promise to keep working.

tests/workflow/test_snakemake_internals.py tries each of these on the installed release.
"""

import os
import re
import shlex
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from snakemake.workflow import Workflow


class Cluster(NamedTuple):
    """What the SLURM executor needs to know of a run and its cluster."""

    job_prefix: str
    has_accounting: bool
    is_queued: Callable[[str], bool]  # of a job's number
    will_pass: Callable[[str], bool]  # of the words with which sbatch refused a job
    when_made: Callable[[Path], None]  # is told each output of a job that succeeded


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

    def set_up_slurm(self, cluster: Cluster) -> None:
        executor = self._workflow.executor_settings
        executor.jobname_prefix = cluster.job_prefix
        if not cluster.has_accounting:  # the executor would wait on sacct for ever
            executor.status_command = "squeue"
        # Nodes need none of it, and the executor would pass it through a shell.
        self._workflow.config_settings.config_args = []
        self._workflow.executor_plugin.executor = _slurm_executor(cluster)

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


def _slurm_executor(cluster: Cluster) -> type:
    import snakemake_executor_plugin_slurm as plugin  # type: ignore[import-untyped]
    from snakemake_interface_common.exceptions import WorkflowError

    states: dict[str, str] = {}  # by job number, from the plugin's last query
    query, gpu_option = plugin.query_job_status, plugin.set_gres_string

    async def query_states(*arguments: Any) -> tuple[dict[str, str], float]:
        """Never None: after a query that failed, the plugin would stop watching every job."""
        found, seconds = await query(*arguments)
        states.clear()
        # sacct says "CANCELLED by 1000", which the plugin would take for running.
        states.update({number: state.partition(" ")[0] for number, state in (found or {}).items()})
        return states, seconds or 0.0

    def any_gpu_option(job: Any) -> str:
        """The plugin refuses a model such as a100-80gb."""
        model, count = job.resources.get("gpu_model"), job.resources.get("gpu")
        return f" --gpus={shlex.quote(f'{model}:{count}')}" if model and count else gpu_option(job)

    plugin.query_job_status, plugin.set_gres_string = query_states, any_gpu_option

    class Executor(plugin.Executor):
        """Pre-emption and a full queue stay in here, so Snakemake counts no attempt for them."""

        def __init__(self, *arguments: Any) -> None:
            self._site = {name: value for name, value in os.environ.items() if name == "SLURM_CONF"}
            self._is_ending, self._last_refusal = threading.Event(), ""
            super().__init__(*arguments)

        def __post_init__(self) -> None:
            os.environ.update(self._site)  # started inside a job, the plugin has deleted it
            super().__post_init__()

        def additional_general_args(self) -> str:
            """None, so that a job runs in its batch script. The plugin's srun loses SLURM_CONF."""
            return ""

        def get_job_exec_prefix(self, job: Any) -> str:
            """If the script died of SIGTERM, SLURM would kill the job before it had saved."""
            return "trap : TERM"

        def get_account_arg(self, job: Any) -> Any:
            """Left for sbatch to judge. The plugin's own check fails while the database is down."""
            account = job.resources.get("slurm_account")
            yield f" -A {shlex.quote(str(account))}" if account else ""

        def run_job(self, job: Any) -> None:
            if not self._is_ending.is_set():
                super().run_job(job)

        def _report_job_error_threadsafe(self, job_info: Any, msg: str) -> None:
            """The plugin calls this for a job that it could not submit."""
            if self._is_ending.is_set():
                return
            quoted = re.search(r"message was '(.*?)'\.\n    sbatch call", msg, re.DOTALL)
            words, job = quoted[1] if quoted else msg, job_info.job
            if not cluster.will_pass(words):
                self._is_ending.set()
                error = WorkflowError(f"SLURM refused the job that makes {job.output[0]}:\n{words}")
                self.workflow.scheduler.executor_error_callback(error)
                return
            if words != self._last_refusal:
                self._last_refusal = words
                self.logger.warning(f"SLURM takes no more jobs for now, so they wait:\n{words}")
            if not self._is_ending.wait(self._pause):
                self._job_submission_executor.submit(self.run_job, job)

        async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
            self._preemption_warning = True  # or it says that SLURM will resume the job
            async for active in super().check_active_jobs(active_jobs):
                number = active.external_jobid
                is_preempted = states.get(number) == "PREEMPTED"
                # Without accounting, SLURM forgets a job soon after it ends.
                is_unlisted = number not in states and not cluster.has_accounting
                if not (is_preempted or is_unlisted) or cluster.is_queued(number):
                    yield active
                elif is_unlisted:
                    self.report_job_success(active)  # Snakemake fails it if an output is missing
                elif not self._is_ending.is_set():
                    self.logger.warning(f"SLURM job {number} was pre-empted. It goes in again.")
                    self._job_submission_executor.submit(self.run_job, active.job)

        def report_job_success(self, job_info: Any) -> None:
            for path in _outputs_of([job_info.job]):
                cluster.when_made(path)
            super().report_job_success(job_info)

        async def sleep(self) -> None:
            """In a thread of its own. The plugin's pause grows, and holds up the end of a run."""
            self._is_ending.wait(min(self.next_seconds_between_status_checks, 4 * self._pause))
            self.wait = not self._is_ending.is_set()

        def shutdown(self) -> None:
            self._is_ending.set()
            super().shutdown()
            self.cancel_jobs(self.active_jobs)  # the plugin would leave them queued after an error

        @property
        def _pause(self) -> float:
            return self.workflow.executor_settings.init_seconds_before_status_checks

    return Executor


def _outputs_of(jobs: Iterable[Any]) -> set[Path]:
    return {Path(path) for job in jobs for path in job.output}

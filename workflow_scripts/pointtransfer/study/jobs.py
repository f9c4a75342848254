"""Hands cells to Snakemake's rules: each job's inputs and its command."""

import atexit
import os
import pickle
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from snakemake.io import ancient
from snakemake.settings.types import DeploymentMethod

from pointtransfer import warm
from pointtransfer.errors import UserError
from pointtransfer.files import replacing, write_text
from pointtransfer.study.cell import Cell
from pointtransfer.study.config import refuse_repeated_keys
from pointtransfer.study.digests import SOURCES, digest_of
from pointtransfer.study.plan import Plan
from pointtransfer.study.records import is_current, is_settled
from pointtransfer.study.resources import Resources

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

_STATE = Path(".snakemake") / "pointtransfer"
# An input of every result, and newer than them all. A current result ignores its age; a stale
# one does not, so Snakemake reruns it. Nothing is deleted until a job starts.
_NOW = _STATE / "now"

# By default glibc returns each large tensor's pages, and faults them in again at the next step.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
_LONGEST_SOCKET_PATH = 107

Wildcards = Mapping[str, str]


class Jobs:
    """A rule names its cell by the pattern of the cell's target."""

    def __init__(self, workflow: "Workflow") -> None:
        self._workflow = workflow
        with _without_traceback():
            for file in workflow.configfiles:
                refuse_repeated_keys(Path(file))
            self.plan = Plan(workflow.config)
        if workflow.is_main_process:
            write_text(_NOW, uuid.uuid4().hex)  # Snakemake ignores a new time on the same bytes
            for notice in self.plan.notices.values():
                print(f"{notice}\n", file=sys.stderr)
            atexit.register(self._sum_up)  # Snakemake's hooks do not run when nothing is to be done

    @property
    def on_gpu(self) -> bool:
        return Resources(device=self.plan.config.device).needs_gpu

    def inputs(self, target: Path) -> Callable[[Wildcards], list[str]]:
        def find(wildcards: Wildcards) -> list[str]:
            cell = self._cell(target, wildcards)
            data = [path for need in cell.needs if need.shared for path in need.outputs]
            results = [str(path) for need in cell.needs if not need.shared for path in need.outputs]
            if not cell.shared:
                results.append(ancient(str(_NOW)) if is_current(cell) else str(_NOW))
                present = [path for path in data if path.exists()]
                # Were deleted data an input, remaking it for one cell would rerun all the others.
                if present != data and is_settled(cell) and not self._is_forcing:
                    data = present
            # Shared data cannot change under its path, so its age means nothing.
            return [*results, *(ancient(str(path)) for path in dict.fromkeys(data))]

        return find

    def command(self, target: Path) -> Callable[[Wildcards], list[str]]:
        def build(wildcards: Wildcards) -> list[str]:
            cell = self._cell(target, wildcards)
            # In a file, because a report's cell is too long for a command line.
            path = _STATE / f"{digest_of(repr(cell))}.pickle"
            with replacing(path) as draft:
                draft.write_bytes(pickle.dumps(cell))
            job = ["-m", "pointtransfer.job", str(path), "--device", self.plan.config.device]
            variables = [f"{name}={value}" for name, value in _KEEP_FREED_MEMORY.items()]
            return ["env", *variables, *self._python, *job]

        return build

    def warm_up(self) -> None:
        """Start the server of `pointtransfer.warm`, where a fork is safe and belongs to the job."""
        own_python = self._python == [sys.executable]
        if sys.platform != "linux" or self.on_gpu or not (own_python and self._workflow.local_exec):
            return
        self._socket_folder = TemporaryDirectory()  # which no other user can enter
        address = str(Path(self._socket_folder.name) / "warm")
        if len(os.fsencode(address)) > _LONGEST_SOCKET_PATH:
            return
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(1024)
            self._server = subprocess.Popen(
                [sys.executable, "-m", "pointtransfer.warm", str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | _KEEP_FREED_MEMORY | {"OMP_NUM_THREADS": "1"},
            )
        os.environ[warm.ADDRESS_VARIABLE] = address

    @property
    def _python(self) -> list[str]:
        if DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method:
            return [f"PYTHONPATH={SOURCES}", "python"]  # the package comes from the checkout
        return [sys.executable]

    @property
    def _is_forcing(self) -> bool:
        asked = self._workflow.dag_settings
        return bool(asked.forceall or asked.forcetargets or asked.forcerun)

    def _sum_up(self) -> None:
        report = self.plan.report
        if report.file.exists() and is_current(report):
            print(f"Report: {report.file.absolute()}", file=sys.stderr)
        if self.plan.withheld:
            print("Error: some exhibits cannot be made.", file=sys.stderr)
            print(*(f"  {reason}" for reason in self.plan.withheld), sep="\n", file=sys.stderr)
            print(*self.plan.notices.values(), sep="\n", file=sys.stderr)

    def _cell(self, target: Path, wildcards: Wildcards) -> Cell:
        with _without_traceback():
            return self.plan.cell_at(Path(str(target).format(**dict(wildcards.items()))))


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")

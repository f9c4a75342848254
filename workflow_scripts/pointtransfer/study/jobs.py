"""Hands cells to Snakemake's rules: each job's inputs and its command."""

import atexit
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from pointtransfer.errors import UserError
from pointtransfer.files import replacing, write_text
from pointtransfer.study.cell import Cell
from pointtransfer.study.digests import SOURCES, digest_of
from pointtransfer.study.plan import Plan
from pointtransfer.study.records import is_current
from pointtransfer.study.resources import Resources

_STATE = Path(".snakemake") / "pointtransfer"
# An input of every result, and newer than them all. A current result ignores its age; a stale
# one does not, so Snakemake reruns it. Nothing is deleted until a job starts.
_NOW = _STATE / "now"

# By default glibc returns each large tensor's pages, and faults them in again at the next step.
_KEEP_FREED_MEMORY = ("MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={2**34}")

Wildcards = Mapping[str, str]


class Jobs:
    """A rule names its cell by the pattern of the cell's target."""

    def __init__(self, written: Mapping[str, Any], main_process: bool, in_conda: bool) -> None:
        # A conda environment has the dependencies, but takes the package from the checkout.
        self._python = [f"PYTHONPATH={SOURCES}", "python"] if in_conda else [sys.executable]
        with _without_traceback():
            self.plan = Plan(written)
        if main_process:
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
            if not cell.shared and is_current(cell):
                data = [path for path in data if path.exists()]  # or remaking it would rerun this
                results.append(ancient(str(_NOW)))
            elif not cell.shared:
                results.append(str(_NOW))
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
            return ["env", *_KEEP_FREED_MEMORY, *self._python, *job]

        return build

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

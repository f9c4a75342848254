"""A run: one start of Snakemake, which owns a results folder until it ends."""

import functools
import pickle
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pointtransfer.cells.data import Local
from pointtransfer.cells.exhibits import Exhibit, Metrics, Report
from pointtransfer.core import locks
from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.runner import slurm
from pointtransfer.runner.attempts import Attempt
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan

FILE_VARIABLE = "POINTTRANSFER_RUN"
_FILES = Path(".snakemake") / "pointtransfer"


@dataclass(frozen=True)
class Run:
    """Jobs read this in place of config.yaml, which may be edited meanwhile.

    Its file is also their leave to work: a job stops when the file goes.
    """

    plan: Plan
    digests: dict[Path, str]
    on_cluster: bool

    @staticmethod
    @functools.cache
    def load(file: Path) -> "Run":
        Run.require(file)
        return pickle.loads(file.read_bytes())

    @staticmethod
    def require(file: Path) -> None:
        if not file.exists():
            raise UserError("this job is left over from an earlier run.")

    def cell_at(self, target: Path) -> Cell:
        cell = self.plan.cell_at(target)
        if cell.digest != self.digests[target]:
            raise UserError("its code was edited after the run began. Run again.")
        return cell


class _Pickler(pickle.Pickler):
    """Under conda, jobs may have another Python, which keeps `Path` in another module."""

    def reducer_override(self, value: Any) -> Any:
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)


class Claim:
    """Keeps other runs out of a results folder, and ends what a killed one left running."""

    def __init__(self, plan: Plan, on_cluster: bool) -> None:
        self._plan = plan
        self._held: list[IO[bytes]] = []
        if not self._take(plan.results / ".locks" / "run"):
            raise UserError(
                f"another run is working in {plan.results}. Wait for it, or set another 'name'."
            )
        files = _FILES / plan.config.name
        for earlier in files.glob("*"):
            earlier.unlink()
        slurm.cancel_leftovers(plan.results)
        self._wait_for([cell for cell in plan.cells if not cell.shared])

        self.file = files / uuid.uuid4().hex
        digests = {cell.target: cell.digest for cell in plan.cells}
        with replacing(self.file) as draft, draft.open("wb") as file:
            _Pickler(file).dump(Run(plan, digests, on_cluster))

    def reserve(self, data: list[Cell]) -> None:
        """Runs share data, and Snakemake deletes an output before it makes it."""
        for cell in data:
            if not self._take(Attempt(self._plan, cell).lock.with_suffix(".run")):
                raise UserError(f"another run is making {cell.target}. Start again after that.")
        self._wait_for(data)

    def record_splits(self) -> None:
        """A job records the split that it makes, but none runs for data that is there already."""
        for cell in self._plan.own_data:
            if isinstance(cell.origin, Local) and cell.origin.splits:
                cell.origin.splits.adopt(cell.target)

    def set_aside_outdated(self, ledger: Ledger) -> None:
        """Or their numbers would stand while their cells are rerun, and for good if one fails."""
        results = self._plan.results
        for cell in self._plan.cells:
            if isinstance(cell, Exhibit | Metrics | Report) and not ledger.is_done(cell):
                cell.target.unlink(missing_ok=True)
                for path in filter(Path.exists, cell.outputs):
                    (results / "outdated").mkdir(exist_ok=True)
                    path.replace(results / "outdated" / "-".join(path.relative_to(results).parts))

    def _take(self, path: Path) -> bool:
        if lock := locks.take_if_free(path):
            self._held.append(lock)
        return bool(lock)

    def _wait_for(self, cells: list[Cell]) -> None:
        for cell in cells:
            if (attempt := Attempt(self._plan, cell)).is_running:
                print(f"Waiting for an earlier job to stop: {cell.target}", file=sys.stderr)
                locks.wait_for(attempt.lock).close()

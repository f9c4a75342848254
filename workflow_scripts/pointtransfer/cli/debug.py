"""`pointtransfer debug`: one cell in this process. What it writes is thrown away."""

import argparse
import difflib
import json
import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from pointtransfer.core.cell import Cell, Result
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_brief
from pointtransfer.core.resources import Resources
from pointtransfer.runner import making, views
from pointtransfer.runner.launch import plan_of
from pointtransfer.runner.plan import Plan


def main(options: argparse.Namespace) -> None:
    plan = plan_of(options.configfile, options.config)
    chosen = _cell_at(plan, options.cell)
    resources = Resources(plan.config.threads, plan.config.device)
    # Adding a breakpoint changes the code, and that is no reason to make the inputs again.
    ledger = plan.ledger(any_code=True)
    logging.getLogger("pointtransfer").setLevel(logging.DEBUG)
    plan.results.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="debug-", dir=plan.results.parent) as folder:
        scratch = plan_of(options.configfile, options.config, name=Path(folder).name)

        def make(cell: Cell) -> Cell:
            """Gives its twin in the scratch folder."""
            twin = cell
            if not cell.shared:
                twin = scratch.cell_at(scratch.results / cell.target.relative_to(plan.results))
            attempt = None if cell.shared or cell is chosen else ledger.attempt(cell)
            if twin.target.exists():
                return twin
            for need in cell.needs:
                if not (attempt and need.shared):
                    make(need)
            if attempt:
                views.copy_out(twin, attempt)
            else:
                print(f"Making {cell.target}", flush=True)
                making.run_job(twin, resources)
            return twin

        record = read_brief(make(chosen))
    measured = record.get("metrics") or record.get("history", [{}])[-1]
    print(f"Done in {record['seconds']} s, and not stored. {json.dumps(measured) * bool(measured)}")


def _cell_at(plan: Plan, path: Path) -> Cell:
    path = Path(os.path.relpath(path))
    cells = [cell for cell in plan.cells if isinstance(cell, Result)]
    for cell in cells:
        if path in (cell.target.parent, *cell.outputs):
            return cell
    folders = [str(cell.target.parent) for cell in cells]
    nearest = difflib.get_close_matches(str(path), folders, 1, cutoff=0)
    hint = "".join(f" The nearest is {folder}." for folder in nearest)
    raise UserError(f"{path} is no encoder, score or analysis of this config.{hint}")

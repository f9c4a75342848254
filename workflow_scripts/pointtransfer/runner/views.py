"""Keeps results/NAME/ a copy of the attempts that stand, and of nothing that no longer does."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pointtransfer.cells.exhibits import Exhibit, Metrics, Report
from pointtransfer.core import store
from pointtransfer.core.cell import Cell, Result, with_needs
from pointtransfer.core.files import copy_file, remove_drafts
from pointtransfer.core.store import Attempt
from pointtransfer.runner import migration
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan


def shown_in(results: Path) -> Iterator[Attempt]:
    return filter(None, map(Attempt.at, (results / "cells").rglob("[!.]*.json")))


def update(plan: Plan, ledger: Ledger, named: Iterable[Cell] = ()) -> None:
    """Nothing is withdrawn until the store has it, whichever release or machine made it.

    `named` are cells that the run was given by their paths, beyond those of its exhibits.
    """
    cells = {cell.target: cell for cell in plan.cells if isinstance(cell, Result)}
    for cell in plan.cells:
        ledger.is_done(cell)  # before any file moves
    shown = list(shown_in(plan.results))
    stored = store.ids()
    for attempt in shown:
        own = cells.get(attempt.file)
        key = own.key if own and ledger.is_shown(own) else attempt.record.get("key")
        if key or attempt.id not in stored:
            store.add(key or migration.key_by_path(attempt.file), attempt)

    for cell in plan.cells:
        if isinstance(cell, Exhibit | Metrics | Report) and not ledger.is_done(cell):
            _set_aside(cell, plan.results)
    for attempt in shown:
        if attempt.file in cells and not ledger.is_shown(cells[attempt.file]):
            withdraw(attempt)
    standing = set()
    asked = [*plan.wanted, *named, *(cells[one.file] for one in shown if one.file in cells)]
    for cell in with_needs(asked):
        if isinstance(cell, Result) and (stands := ledger.attempt(cell)):
            show(cell, stands)
            standing.add(stands.made)
    _withdraw_orphans([one for one in shown if one.file not in cells], standing)


def show(cell: Cell, attempt: Attempt) -> None:
    if attempt.file == cell.target:
        return
    store.add(cell.key, attempt)  # one of format 1 may still lie under its path
    copy_out(cell, attempt)


def copy_out(cell: Cell, attempt: Attempt) -> None:
    cell.target.unlink(missing_ok=True)
    for path in (*cell.outputs, *cell.extras):
        remove_drafts(path)
        path.unlink(missing_ok=True)
    for file in attempt.files:
        copy_file(file, cell.target.with_name(file.name))


def withdraw(shown: Attempt) -> None:
    for file in reversed(shown.files):
        file.unlink(missing_ok=True)


def _withdraw_orphans(others: list[Attempt], standing: set[str]) -> None:
    """A result that the config does not ask for stays, for as long as its inputs do."""
    while True:
        there = standing | {attempt.made for attempt in others}
        orphans = [one for one in others if not there.issuperset(one.record["made_from"])]
        if not orphans:
            return
        for attempt in orphans:
            withdraw(attempt)
        others = [attempt for attempt in others if attempt.file.exists()]


def _set_aside(cell: Cell, results: Path) -> None:
    """Or its numbers would stand while its cells are rerun, and for good if one fails."""
    cell.target.unlink(missing_ok=True)
    for path in filter(Path.exists, cell.outputs):
        (results / "outdated").mkdir(exist_ok=True)
        path.replace(results / "outdated" / "-".join(path.relative_to(results).parts))

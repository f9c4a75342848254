"""Tells the user where a study stands."""

import sys
import textwrap
from collections import Counter, defaultdict
from typing import TextIO

from tabulate import tabulate

from pointtransfer.cells.training import Encoder
from pointtransfer.core.cell import Cell, with_needs
from pointtransfer.runner.attempts import Attempt
from pointtransfer.runner.ledger import Ledger
from pointtransfer.runner.plan import Plan
from pointtransfer.studies.axes import axes_of

STATES = ("done", "running", "failed", "waiting")


def states_of(plan: Plan) -> dict[Cell, str]:
    """Every result's, and that of any data which is still to be made."""
    ledger = Ledger()

    def state(cell: Cell) -> str:
        attempt = Attempt(plan, cell)
        if attempt.is_running:
            return "running"
        return "done" if ledger.is_done(cell) else "failed" if attempt.failure else "waiting"

    results = [cell for cell in with_needs(plan.wanted) if not cell.shared]
    states = {cell: state(cell) for cell in [*ledger.to_make(plan.wanted), *results]}
    first = state(plan.preflight)
    if first in ("running", "failed") and not ledger.is_done(plan.report):
        states[plan.preflight] = first
    return states


def show(plan: Plan) -> None:
    """A table for each target, with a row for each encoder. Seeds and variants share a field."""
    states = states_of(plan)
    tables: dict[str, dict[tuple[str, ...], dict[str, list[str]]]] = {}
    for cell, state in states.items():
        if axes := axes_of(cell):
            encoder = cell if isinstance(cell, Encoder) else cell.encoder  # type: ignore[attr-defined]
            column = axes.get("protocol", "encoder")
            rows = tables.setdefault(axes.get("target", "pre-training"), {})
            rows.setdefault(encoder.folder.parts[-4:-1], defaultdict(list))[column].append(state)
    for title in sorted(tables, key=lambda title: (title != "pre-training", title)):
        rows = tables[title]
        columns = sorted({column for row in rows.values() for column in row})
        lines = [[*key, *(_count(rows[key][name]) for name in columns)] for key in sorted(rows)]
        headers = ["source", "backbone", "strategy", *columns]
        print(f"{title}\n{tabulate(lines, headers, disable_numparse=True)}\n")
    tell_failures(plan, [cell for cell in states if states[cell] == "failed"], sys.stdout)
    totals = Counter(states.values())
    print("All jobs:", ", ".join(f"{totals[state]} {state}" for state in STATES))


def tell_failures(plan: Plan, cells: list[Cell], file: TextIO | None = None) -> None:
    for cell in cells:
        cause = Attempt(plan, cell).failure or "it did not start; the lines above say why."
        print(f"Failed: {cell.target}\n{textwrap.indent(cause, '  ')}", file=file or sys.stderr)


def _count(states: list[str]) -> str:
    if len(set(states)) == 1:
        return states[0]
    return ", ".join(f"{states.count(state)} {state}" for state in STATES if state in states)

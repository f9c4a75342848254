"""What a study has stored and no longer uses."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pointtransfer.core import store
from pointtransfer.core.cell import Result
from pointtransfer.runner import views
from pointtransfer.runner.plan import Plan


class Leftover(NamedTuple):
    path: Path  # a file or a folder
    kind: str
    of: Path  # what it was made for

    @property
    def bytes(self) -> int:
        return sum(
            file.stat().st_size for file in (self.path, *self.path.rglob("*")) if file.is_file()
        )


def leftovers(plan: Plan) -> list[Leftover]:
    """Never one that a study shows, nor one that this config could use, if need be by `--keep`."""
    return [*_attempts(plan), *_other_files(plan)]


def _attempts(plan: Plan) -> Iterator[Leftover]:
    studies = {folder.name: folder for folder in plan.results.parent.glob("[!.]*")}
    used = {shown.id for folder in studies.values() for shown in views.shown_in(folder)}
    results = [cell for cell in plan.cells if isinstance(cell, Result)]
    for ledger in (plan.ledger(), plan.ledger(any_code=True)):
        found = (*map(ledger.attempt, results), *map(ledger.unfinished, results))
        used |= {attempt.id for attempt in found if attempt}
    for key in sorted(folder.name for folder in store.ATTEMPTS.glob("*")):
        for attempt in store.attempts_at(key):
            # Only its own config can tell what another study still needs.
            is_anothers = attempt.study != plan.config.name and attempt.study in studies
            if attempt.id not in used and not is_anothers:
                kind = "result" if attempt.is_finished else "checkpoint"
                yield Leftover(attempt.file.parent, kind, attempt.made_for)


def _other_files(plan: Plan) -> Iterator[Leftover]:
    for draft in sorted(store.ATTEMPTS.glob("*/.*")):  # that a killed job left
        yield Leftover(draft, "draft", draft)
    for file in sorted(plan.results.glob("outdated/*")):
        yield Leftover(file, "exhibit", file)
    for file in sorted(plan.results.glob("cells/**/*.checkpoint")):  # release 0.2.0 kept them here
        yield Leftover(file, "checkpoint", file)

"""Which cells are done. Records decide, and file times do not, so a copied folder is as good."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pointtransfer.core import store
from pointtransfer.core.cell import Cell, Result
from pointtransfer.core.changes import Change, changes_since
from pointtransfer.core.records import changed_files, is_whole
from pointtransfer.core.store import Attempt
from pointtransfer.runner import data_checks, migration


class Ledger:
    """A snapshot of the attempt that stands for each cell, whether a study shows it or not.

    `accepts` lets an attempt stand although its code has changed. Where several attempts at a cell
    could stand, the one that most of `cells` were made from is chosen.
    """

    def __init__(
        self,
        is_forced: Callable[[Cell], bool] = lambda cell: False,
        accepts: Callable[[Cell, Attempt], bool] = lambda cell, attempt: False,
        cells: Iterable[Cell] = (),
    ) -> None:
        self._is_forced, self._accepts = is_forced, accepts
        self._dependents: dict[Path, list[Cell]] = defaultdict(list)
        for cell in cells:
            for need in cell.needs if isinstance(cell, Result) else ():
                self._dependents[need.target].append(cell)
        self._attempts: dict[Path, Attempt | None] = {}
        self._awaited: dict[Path, list[Cell]] = {}

    def is_done(self, cell: Cell) -> bool:
        if cell.shared:
            return cell.target.exists() and not self.is_forced(cell)
        return self.attempt(cell) is not None

    def is_shown(self, cell: Cell) -> bool:
        """Whether it is done, and its files lie at its own path."""
        attempt = None if cell.shared else self.attempt(cell)
        return attempt.file == cell.target if attempt else self.is_done(cell)

    def is_forced(self, cell: Cell) -> bool:
        data = (need for need in cell.needs if need.shared)
        return self._is_forced(cell) or any(map(self.is_forced, data))

    def attempt(self, cell: Cell) -> Attempt | None:
        """One that is whole and current, and made from the attempts that stand for its inputs."""
        if cell.target not in self._attempts:
            self._attempts[cell.target] = None if self.is_forced(cell) else self._find(cell)
        return self._attempts[cell.target]

    def unfinished(self, cell: Cell) -> Attempt | None:
        """One whose checkpoint the cell may resume."""
        stored = (one for one in _stored(cell) if not one.is_finished)
        return self._first(cell, stored)

    def awaited(self, cell: Cell) -> list[Cell]:
        """Data without which an attempt at the cell, or at its inputs, stands only on trust."""
        self.is_done(cell)
        return self._awaited.get(cell.target, [])

    def to_make(self, cells: Iterable[Cell]) -> list[Cell]:
        """Those not done, after what they lack. Missing data is made only if there is a need."""
        found: dict[Path, Cell] = {}

        def add(cell: Cell) -> None:
            for data in self.awaited(cell):
                add(data)
            if cell.target not in found and not self.is_done(cell):
                for need in cell.needs:
                    add(need)
                found[cell.target] = cell

        for cell in cells:
            add(cell)
        return list(found.values())

    def _find(self, cell: Cell) -> Attempt | None:
        inputs = [need for need in cell.needs if not need.shared]
        self._await(cell, [data for need in inputs for data in self.awaited(need)])
        if isinstance(cell, Result):
            return self._first(cell, _finished(cell))
        shown = Attempt.at(cell.target)
        if shown and shown.record["digest"] == cell.digest and self._has_inputs(cell, shown):
            files = {path.name: path for path in cell.outputs}
            return shown if is_whole(cell.target, shown.record, files) else None
        return None

    def _first(self, cell: Cell, attempts: Iterable[Attempt]) -> Attempt | None:
        def is_valid(attempt: Attempt) -> bool:
            if not (self._has_inputs(cell, attempt) and attempt.is_whole):
                return False
            if is_current(cell, attempt):
                return True
            return self._accepts(cell, attempt) and _is_same_model(cell, attempt)

        valid = list(filter(is_valid, attempts))
        uses: Counter[str] = Counter()
        # A short trial may make an input afresh. That must not orphan the long runs.
        if len({one.made for one in valid}) > 1 and not valid[0].record.get("forced"):
            for other in self._dependents[cell.target]:
                uses.update({made for one in _finished(other) for made in one.record["made_from"]})
        valid.sort(key=lambda one: (-uses[one.made], not is_current(cell, one)))
        return next((attempt for attempt in valid if self._has_data(cell, attempt)), None)

    def _has_inputs(self, cell: Cell, attempt: Attempt) -> bool:
        inputs = (self.attempt(need) for need in cell.needs if not need.shared)
        return attempt.record["made_from"] == [one and one.made for one in inputs]

    def _has_data(self, cell: Cell, attempt: Attempt) -> bool:
        verdict = data_checks.verdict(cell, attempt)
        if isinstance(verdict, list):
            self._await(cell, verdict)
        return bool(verdict)

    def _await(self, cell: Cell, data: Iterable[Cell]) -> None:
        awaited = {one.target: one for one in [*self._awaited.get(cell.target, []), *data]}
        self._awaited[cell.target] = list(awaited.values())


def is_current(cell: Cell, attempt: Attempt) -> bool:
    """Whether today's code made it, or code whose results the user has chosen to keep."""
    is_same = changed_files(cell, attempt.record) is None
    return can_be_kept(cell, attempt) and (is_same or store.is_kept(attempt, cell))


def can_be_kept(cell: Cell, attempt: Attempt) -> bool:
    return not changed_numbers(cell, attempt)


def changed_numbers(cell: Cell, attempt: Attempt) -> list[Change]:
    return changes_since(attempt.code.get("changes", 0), cell.methods)


def _has_settings(cell: Cell, shown: Attempt) -> bool:
    """Whether what lies at the cell's path has its settings. Its inputs may still differ."""
    if key := shown.record.get("key"):
        return key == cell.key
    return store.holds(cell.key, shown) or migration.is_of(cell, shown.record)


def _finished(cell: Cell) -> Iterator[Attempt]:
    """The one that is shown comes first."""
    if (shown := Attempt.at(cell.target)) and _has_settings(cell, shown):
        yield shown
    yield from (attempt for attempt in _stored(cell) if attempt.is_finished)
    by_path = _in_order(cell, store.attempts_at(migration.key_by_path(cell.target)))
    yield from (attempt for attempt in by_path if migration.is_of(cell, attempt.record))


def _stored(cell: Cell) -> list[Attempt]:
    return _in_order(cell, store.attempts_at(cell.key))


def _in_order(cell: Cell, attempts: Iterable[Attempt]) -> list[Attempt]:
    """The study's own first, and then the newest."""
    study = store.study_of(cell.target)
    return sorted(attempts, key=lambda one: (one.study == study, one.made), reverse=True)


def _is_same_model(cell: Cell, attempt: Attempt) -> bool:
    """Elsewhere, a plugin or a reader with other code is not an edit of this one, but another."""
    files = changed_files(cell, attempt.record) or cell.code_files
    return attempt.made_for == cell.target or all(f.startswith("pointtransfer/") for f in files)

"""A seed group: the cells that differ in their seed alone, and what their records say."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import Any

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.cell import with_needs
from pointtransfer.core.records import divergence_of, read_brief, read_record
from pointtransfer.exhibits.divergence import divergence_said
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.style import spelt, title
from pointtransfer.registry.components import SCRATCH


@dataclass(frozen=True, eq=False)
class SeedGroup:
    cells: tuple[Transfer, ...]  # by seed

    @property
    def first(self) -> Transfer:
        return self.cells[0]

    @property
    def is_control(self) -> bool:
        return self.first.encoder.strategy == SCRATCH

    @property
    def seeds(self) -> list[int]:
        return [cell.encoder.seed for cell in self.cells]

    @property
    def diverged(self) -> list[int]:
        """The seeds that have no measurements. If there are any, the group has no sample."""
        return [cell.encoder.seed for cell in self.cells if divergence_of(cell)]

    @property
    def divergence(self) -> str:
        """Such as "diverged in 1 of 3 seeds". Empty if every seed has its measurements."""
        return divergence_said([divergence_of(cell) for cell in self.cells])

    @property
    def variant(self) -> dict[str, str]:
        """As in metrics.csv."""
        return self.first.encoder.variant | self.first.variant

    @property
    def settings(self) -> str:
        """The variant, without what goes without saying."""
        usual = {("layer", "last"), ("split", "validation")}
        return spelt({k: v for k, v in self.variant.items() if (k, v) not in usual}, ", ")

    @property
    def title(self) -> str:
        names = self.first.encoder.family, self.first.encoder.strategy, self.first.protocol
        return " · ".join(filter(None, [*map(title, names), self.settings]))

    @property
    def seconds(self) -> float:
        """Of one seed, pre-training included, though other groups may share that."""
        return fmean(
            sum(read_brief(need)["seconds"] for need in with_needs([cell]) if not need.shared)
            for cell in self.cells
        )

    def sample(self, metric: str) -> Sample:
        """On the split that its cells are scored on."""
        return self.sample_of([read_record(cell) for cell in self.cells], metric)

    def sample_of(self, outcomes: Sequence[dict[str, Any]], metric: str) -> Sample:
        """From each seed's record, or from the part of each that is about the test split."""
        cell = self.first
        return resolve_name(cell.task.sample)(outcomes, metric, cell.scored_on.copies_each)


def seed_groups_of(cells: Iterable[Transfer]) -> list[SeedGroup]:
    seeds: dict[tuple[Path, Path], dict[int, Transfer]] = defaultdict(dict)
    for cell in cells:
        folder = cell.encoder.folder
        seeds[folder.parent, cell.target.relative_to(folder)][cell.encoder.seed] = cell
    return [
        SeedGroup(tuple(by_seed[seed] for seed in sorted(by_seed))) for by_seed in seeds.values()
    ]


def controls_of(groups: Sequence[SeedGroup]) -> dict[SeedGroup, SeedGroup]:
    """For each pre-trained group that has one, the same group without pre-training."""

    def task(cell: Transfer) -> tuple[object, ...]:
        return cell.encoder.backbone, cell.scored_on, cell.protocol, cell.layer

    def marks(group: SeedGroup) -> set[tuple[str, str]]:
        # Not the variant: it names a sweep's usual value too, but only in the grid's cells.
        cell = group.first
        every = {*cell.encoder.marks, *cell.encoder.swept, *cell.marks, *cell.swept}
        return {mark for mark in every if mark[0] not in ("study", "layer")}

    untrained = defaultdict(list)
    for group in sorted(groups, key=lambda group: "study" in group.variant):
        if group.is_control:
            untrained[task(group.first)].append((marks(group), group))
    controls = {}
    for group in (group for group in groups if not group.is_control):
        own = marks(group)
        if fitting := [pair for pair in untrained[task(group.first)] if pair[0] <= own]:
            controls[group] = max(fitting, key=lambda pair: len(pair[0]))[1]
    return controls

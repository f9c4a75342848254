"""An arm: the cells that differ in their seed alone, and the evidence that their records hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Transfer
from pointtransfer.core.cell import with_needs
from pointtransfer.core.records import divergence_of, read_brief, read_record
from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.style import spelt, title
from pointtransfer.registry.components import SCRATCH

# ScanObjectNN holds up to five perturbed copies of each object, and its files do not mark them.
_UNMARKED_COPIES = {"scanobjectnn": 5}
_OF_ROOMS = {"miou": intervals.mean_iou, "accuracy": intervals.point_accuracy}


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
    def diverged(self) -> list[int]:
        """The seeds that have no measurements. If there are any, the group has no sample."""
        return [cell.encoder.seed for cell in self.cells if divergence_of(cell)]

    @property
    def variant(self) -> dict[str, str]:
        """As in metrics.csv."""
        return self.first.encoder.variant | self.first.variant

    @property
    def settings(self) -> str:
        """The variant, less what goes without saying."""
        usual = {("layer", "last"), ("split", "validation")}
        return spelt({k: v for k, v in self.variant.items() if (k, v) not in usual}, ", ")

    @property
    def title(self) -> str:
        names = self.first.encoder.family, self.first.encoder.strategy, self.first.protocol
        return " · ".join(filter(None, [*map(title, names), self.settings]))

    @property
    def seconds(self) -> float:
        """Of one seed, pre-training included, though other arms may share that."""
        return fmean(
            sum(read_brief(need)["seconds"] for need in with_needs([cell]) if not need.shared)
            for cell in self.cells
        )

    def sample(self, metric: str) -> Sample:
        """On the split that its cells are scored on."""
        return sample_of(self.outcomes(), metric, self.first.scored_on)

    def outcomes(self) -> list[dict[str, Any]]:
        return [read_record(cell) for cell in self.cells]


def seed_groups_of(cells: Iterable[Transfer]) -> list[SeedGroup]:
    seeds: dict[tuple[Path, Path], dict[int, Transfer]] = defaultdict(dict)
    for cell in cells:
        folder = cell.encoder.folder
        seeds[folder.parent, cell.target.relative_to(folder)][cell.encoder.seed] = cell
    return [
        SeedGroup(tuple(by_seed[seed] for seed in sorted(by_seed))) for by_seed in seeds.values()
    ]


def controls_of(arms: Sequence[SeedGroup]) -> dict[SeedGroup, SeedGroup]:
    """For each pre-trained arm that has one, the arm that differs only in not being pre-trained."""

    def task(cell: Transfer) -> tuple[object, ...]:
        return cell.encoder.backbone, cell.scored_on, cell.protocol, cell.layer

    def marks(arm: SeedGroup) -> set[tuple[str, str]]:
        # Not the variant: it names a sweep's usual value too, but only in the grid's cells.
        cell = arm.first
        every = {*cell.encoder.marks, *cell.encoder.swept, *cell.marks, *cell.swept}
        return {mark for mark in every if mark[0] not in ("study", "layer")}

    untrained = defaultdict(list)
    for arm in sorted(arms, key=lambda arm: "study" in arm.variant):
        if arm.is_control:
            untrained[task(arm.first)].append((marks(arm), arm))
    controls = {}
    for arm in (arm for arm in arms if not arm.is_control):
        own = marks(arm)
        if fitting := [pair for pair in untrained[task(arm.first)] if pair[0] <= own]:
            controls[arm] = max(fitting, key=lambda pair: len(pair[0]))[1]
    return controls


def sample_of(outcomes: Sequence[dict[str, Any]], metric: str, scored_on: Selection) -> Sample:
    """Records with no result for each shape or room give one unit, and so no interval."""
    first = outcomes[0]
    if metric == "accuracy" and "predicted" in first:
        right = np.array([np.equal(one["predicted"], one["labels"]) for one in outcomes])
        return intervals.accuracy(right, first.get("units"), unmarked_copies(scored_on))
    if metric in _OF_ROOMS and "confusions" in first:
        return _OF_ROOMS[metric](np.array([one["confusions"] for one in outcomes]))
    values = np.array([one["metrics"][metric] for one in outcomes], float)
    return Sample(values, np.zeros((len(values), 1)))


def unmarked_copies(shapes: Selection) -> int:
    return 1 if shapes.generated else _UNMARKED_COPIES.get(shapes.prepared.origin.layout, 1)

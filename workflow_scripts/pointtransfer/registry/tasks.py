"""The specs of tasks and their protocols. Each task fills one in, in tasks/<name>/spec.py."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import NamedTuple

TASK_NAMES = ("classification", "segmentation", "detection", "parts")


class Protocol(NamedTuple):
    """A way of fitting an encoder to a task."""

    name: str
    label: str
    trains: bool  # by gradient descent, so its settings are a schedule
    frozen: bool  # it leaves the encoder as it is
    has_model: bool = True  # it leaves one that `predict` can use, so it can be the answer
    fits_all_labels: bool = True  # itself, so that it can also be given fewer


SVM = Protocol("svm", "SVM", trains=False, frozen=True)
PROBE = Protocol("probe", "Probe", trains=True, frozen=True)
FINETUNE = Protocol("finetune", "Fine-tune", trains=True, frozen=False)
HYBRID = Protocol("hybrid", "Hybrid", trains=False, frozen=True, fits_all_labels=False)
_measuring = functools.partial(Protocol, trains=False, frozen=True, has_model=False)
KNN = _measuring("knn", "kNN")
FEW_SHOT = _measuring("few_shot", "Few-shot", fits_all_labels=False)
ROBUSTNESS = _measuring("robustness", "Robustness", fits_all_labels=False)


class RivalSpec(NamedTuple):
    """A candidate of every answer that has no network."""

    label: str
    job: str  # (`Rival`, resources): writes its record and its model, as the task's others do
    learns: bool = True  # unlike the rival that always answers the largest class
    answer: str | None = None  # of one that does not learn, in words, if that is no single class
    takes_features: bool = False  # a dataset's, and so is tried with and without them
    seconds_each: float = 0.002  # to fit it on one example, for `plan`


@dataclass(frozen=True, eq=False)
class Task:
    """Its code is named as "module:function", so that reading a spec loads none of it."""

    name: str
    label: str
    holds: str  # what its targets hold, as `Selection.holds` says
    unit: str  # what an interval counts as one independent draw: "shape", "scene" or "frame"
    protocols: tuple[Protocol, ...]
    metrics: Mapping[str, str]  # the label of each
    cell: str  # (study, encoder, target, protocol, layer) -> the `Transfer` that scores it
    # (records, metric, copies) -> `intervals.Sample`. There is a record for each seed, and
    # `copies` is the most units that may stem from one original without being marked so.
    sample: str
    workload: str | None = None  # (cell) -> `Workload`, if an example is not one cloud
    predict: str | None = None  # (stored model, `Inputs`) -> blocks of rows, as columns by name
    annotate: str | None = None  # (stored model, `Inputs`, path): copies a file with its classes
    labels_points: bool = False  # through the backbone's decoder
    form: str | None = None  # the entry of a backbone's `for_tasks` that it takes, if not its name
    in_grid: bool = True  # whether every backbone can take it
    has_confusion: bool = True  # whether its records give a confusion matrix
    needs_two_classes: bool = False  # among those that its target lists before it is read
    rivals: Mapping[str, RivalSpec] = field(default_factory=dict)  # by name
    cross_validation: str | None = None  # the job of a `CrossValidated`, if it has one
    # (winner's cell, path, whether it may take the test split, resources) -> `fitted_shapes` and
    # `fitted_splits`. It writes the final model. Without it, that is a copy of the winner's.
    refit: str | None = None
    learners: Mapping[str, str] = field(default_factory=dict)  # what those two use, by protocol

    @property
    def classifies_shapes(self) -> bool:
        """The analyses need such a task, and a caption takes it for granted."""
        return self.holds == "shapes" and not self.labels_points

    @property
    def subject(self) -> str:
        """What a caption says that it is scored on: "shapes", "scenes" or "parts"."""
        return f"{self.unit}s" if self is task_for(self.holds) else self.name

    @property
    def protocol_names(self) -> list[str]:
        return [protocol.name for protocol in self.protocols]

    def protocol(self, name: str) -> Protocol:
        return self.protocols[self.protocol_names.index(name)]

    def learners_of(self, *protocols: str) -> list[str]:
        return [self.learners[name] for name in protocols if name in self.learners]


class Workload(NamedTuple):
    """What one example of a target takes in an epoch."""

    clouds: float
    points: int  # in each cloud
    decodes: bool = False  # whether a per-point decoder runs too


@functools.cache
def task_named(name: str) -> Task:
    return resolve_name(f"pointtransfer.tasks.{name}.spec:TASK")


def all_tasks() -> list[Task]:
    return list(map(task_named, TASK_NAMES))


def task_for(holds: str) -> Task | None:
    """The usual task on a dataset that holds this, if there is one. It is the first listed."""
    return next((task for task in all_tasks() if task.holds == holds), None)

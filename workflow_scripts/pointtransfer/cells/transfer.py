"""The cells that fit an encoder to a target, and score it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder, Variant, _suffix
from pointtransfer.config.schedules import Sampling, SvmSettings
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, Cell, Result
from pointtransfer.registry.tasks import Protocol, Task, task_named

VALIDATION_ACCURACY = "validation_accuracy"  # in percent, beside the losses of each epoch
CLASS_MEAN = "class_mean_accuracy"
CORRUPTIONS = ("scale", "jitter", "rotate", "drop_global", "drop_local", "add_global", "add_local")
LEVELS = (1, 2, 3, 4, 5)  # of each of those


class Swept(NamedTuple):
    """A sweep's keys and values, by the part of a score that they affect."""

    network: Variant = ()
    pretraining: Variant = ()
    protocol: Variant = ()


class FewLabels(NamedTuple):
    share: float  # of each class's training shapes
    steps: float  # the least share of the steps that training takes with every label


@dataclass(frozen=True)
class OfEncoder(Result):
    encoder: Encoder

    @property
    def uses_engines(self) -> tuple[tuple[str, str], ...]:
        return self.encoder.engines


@dataclass(frozen=True)
class OnTarget(OfEncoder):
    """Something done with an encoder and two parts of a target."""

    fitted_on: Selection
    scored_on: Selection

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.encoder, self.fitted_on.prepared, *self.encoder.prepared

    @property
    def reserved(self) -> Selection | None:
        """A cell on validation also predicts the test split, so a winner needs no second run."""
        on_validation = self.scored_on.splits == ("validation",)
        return replace(self.scored_on, splits=("test",)) if on_validation else None


@dataclass(frozen=True)
class Transfer(OnTarget):
    """An encoder's score on a task. Every task but classification has a subclass."""

    job = "pointtransfer.tasks.classification.score:run"
    task: ClassVar[Task] = task_named("classification")

    protocol: str
    schedule: Sampling  # a Schedule for the protocols that train
    layer: str | None  # "first" or "last", for the SVM
    rotate: bool  # whether augmentation turns shapes about the vertical
    marks: Variant = field(metadata=UNKEYED)
    swept: Variant = field(default=(), kw_only=True, metadata=UNKEYED)
    few_labels: FewLabels | None = field(default=None, kw_only=True)
    # For exhibits: each swept key that affects it, even where the value is the config's own.
    values: Swept = field(default=Swept(), kw_only=True, metadata=INCIDENTAL)
    # Exhibits take that accuracy from its stored predictions, so asking for it trains nothing.
    class_mean: bool = field(default=False, kw_only=True, metadata=UNKEYED)

    @property
    def methods(self) -> frozenset[str]:
        return super().methods | {f"protocol:{self.protocol}", f"task:{self.task.name}"}

    @property
    def replayable(self) -> bool:
        return self.encoder.spec.replayable

    @property
    def protocol_spec(self) -> Protocol:
        return self.task.protocol(self.protocol)

    @property
    def svm_c(self) -> float:
        """The cost of a margin violation, if it fits SVMs."""
        return (self.schedule.c if isinstance(self.schedule, SvmSettings) else None) or 1

    @property
    def metrics(self) -> tuple[str, ...]:
        """Those that exhibits show."""
        return ("accuracy",)

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """With those that the papers' exhibits leave out."""
        return (*self.metrics, CLASS_MEAN) if self.class_mean and self.metrics else self.metrics

    @property
    def variant(self) -> dict[str, str]:
        (split,) = self.scored_on.splits
        own = dict(self.marks or [("layer", self.layer or "")])
        swept = dict(mark for part in self.values for mark in part)
        variant = {**own, **swept, "split": None if split == "test" else split}
        return {key: value for key, value in variant.items() if value}

    @property
    def generated(self) -> bool:
        return self.fitted_on.generated or self.encoder.generated

    @property
    def target(self) -> Path:
        protocol = self.protocol + "@layer=first" * (self.layer == "first") + _suffix(self.swept)
        return self.encoder.below(self.fitted_on, protocol, self.marks) / "metrics.json"

    @property
    def model(self) -> Path:
        return self.target.with_name("model.safetensors")

    @property
    def extras(self) -> tuple[Path, ...]:
        return (self.model,) if self.protocol_spec.has_model and not self.few_labels else ()


@dataclass(frozen=True)
class Extraction(OnTarget):
    job = "pointtransfer.tasks.classification.features:run"

    marks: Variant = field(metadata=UNKEYED)
    swept: Variant = field(default=(), kw_only=True, metadata=UNKEYED)

    @property
    def methods(self) -> frozenset[str]:
        return super().methods | {"analysis:features"}

    @property
    def target(self) -> Path:
        name = "features" + _suffix(self.swept)
        return self.encoder.below(self.fitted_on, name, self.marks) / "features.json"

    @property
    def file(self) -> Path:
        return self.target.with_suffix(".safetensors")

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.file, self.target


@dataclass(frozen=True)
class DisturbedExtraction(Extraction):
    job = "pointtransfer.tasks.classification.disturbed:run"

    corruption: str


@dataclass(frozen=True)
class OnFeatures(Transfer):
    """A protocol that runs no network itself. All of them share one extraction."""

    features: Extraction

    @property
    def needs(self) -> tuple[Cell, ...]:
        return (self.features,)


@dataclass(frozen=True)
class Knn(OnFeatures):
    job = "pointtransfer.tasks.classification.knn:run"

    neighbours: int


@dataclass(frozen=True)
class Hybrid(OnFeatures):
    """A ridge classifier on the encoder's features and on hand-made ones."""

    job = "pointtransfer.tasks.classification.validation:run"

    measures: tuple[str, ...]  # those of the dataset's `features` that it takes

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, *self.task.learners_of(self.protocol)

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.features, self.fitted_on.prepared, *self.encoder.prepared


@dataclass(frozen=True)
class FewShot(OnFeatures):
    job = "pointtransfer.tasks.classification.few_shot:run"

    sizes: tuple[tuple[int, int], ...]  # ways and shots
    episodes: int  # of each size

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(f"accuracy_{ways}-way_{shots}-shot" for ways, shots in self.sizes)


@dataclass(frozen=True)
class Svm(OnFeatures):
    job = "pointtransfer.tasks.classification.svm:run"

    disturbed: DisturbedExtraction | None = None  # scored in place of the clean shapes

    @property
    def needs(self) -> tuple[Cell, ...]:
        return (self.features, self.disturbed) if self.disturbed else (self.features,)

    @property
    def extras(self) -> tuple[Path, ...]:
        """An SVM on the first layer, on disturbed shapes or on pictures is only a measurement."""
        is_plain = type(self.features) is Extraction and self.layer == "last" and not self.disturbed
        return super().extras if is_plain else ()


@dataclass(frozen=True)
class InnerSvms(Transfer):
    """One for each layer between the first and the last: only a job knows a plugin's depth."""

    job = "pointtransfer.analysis.inner_svms:run"
    metrics = ()  # its record has an accuracy for each layer instead
    extras = ()


@dataclass(frozen=True)
class Rescored(Transfer):
    """Another cell's model, scored on changed shapes."""

    extras = ()

    fitted: Transfer

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.fitted, self.scored_on.prepared


@dataclass(frozen=True)
class Thinned(Rescored):
    job = "pointtransfer.analysis.density:run"

    point_share: float


@dataclass(frozen=True)
class Robustness(Rescored):
    """Its `accuracy` is the mean over every corruption and level."""

    job = "pointtransfer.tasks.classification.robustness:run"
    metrics = ("accuracy", *(f"accuracy_{name}" for name in CORRUPTIONS))

    @property
    def variant(self) -> dict[str, str]:
        return {"model": self.fitted.protocol, "corruptions": "regenerated", **super().variant}

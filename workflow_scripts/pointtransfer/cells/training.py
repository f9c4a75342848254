"""The cells that train an encoder and score it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from pointtransfer.cells.data import Normals, Prepare, Selection
from pointtransfer.config.schema import Magnitudes, Sampling, Schedule
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, Cell, Result
from pointtransfer.registry import components
from pointtransfer.registry.plugins import Plugin, PluginModel
from pointtransfer.registry.specs import BackboneSpec, StrategySpec
from pointtransfer.registry.tasks import Protocol, Task, task_named

# What tells a cell from the one with the default settings, in its path and in metrics.csv.
Variant = tuple[tuple[str, str], ...]

# The module that pre-trains on each kind of source.
_PRETRAINERS = {"shapes": "pretrain", "depth videos": "temporal", "drives": "lidar"}


class Swept(NamedTuple):
    """A sweep's keys and values, by the part of a score that they affect."""

    network: Variant = ()
    pretraining: Variant = ()
    protocol: Variant = ()


class FewLabels(NamedTuple):
    share: float  # of each class's training shapes
    steps: float  # the least share of the steps that training takes with every label


@dataclass(frozen=True)
class Pretraining:
    objective: str
    source: Selection
    schedule: Schedule
    normals: Normals | None
    regularised_layer: int | None
    # Held-out shapes of other datasets. What counts is which of them the source turns out to hold.
    avoids: tuple[Selection, ...] = field(metadata=UNKEYED)
    marks: Variant = field(default=(), metadata=UNKEYED)
    magnitudes: Magnitudes = field(default_factory=Magnitudes)
    own: PluginModel | None = None  # if the strategy is a plugin
    # Where a sweep departs from the config, here and in the cells below.
    swept: Variant = field(default=(), metadata=UNKEYED)

    @property
    def spec(self) -> StrategySpec:
        return self.own.spec if self.own else components.STRATEGIES[self.objective]

    @property
    def is_temporal(self) -> bool:
        return self.source.holds != "shapes"

    @property
    def prepared(self) -> tuple[Prepare, ...]:
        return tuple(shapes.prepared for shapes in (self.source, *self.avoids))

    @property
    def holds_out_validation(self) -> bool:
        avoided = any("validation" in shapes.splits for shapes in self.avoids)
        return avoided or "validation" not in self.source.splits


@dataclass(frozen=True)
class Encoder(Result):
    """Without `pretraining`, the initial weights: the control that every result is set beside."""

    results: Path = field(metadata=INCIDENTAL)
    backbone: str
    width: float
    seed: int
    pretraining: Pretraining | None
    engines: tuple[tuple[str, str], ...]
    voxel: float | None  # on shapes, for a network that works on voxels
    own: PluginModel | None = field(default=None, kw_only=True)  # if the backbone is a plugin
    swept: Variant = field(default=(), kw_only=True, metadata=UNKEYED)

    @property
    def plugin(self) -> Plugin | None:
        """The backbone's file, which `load_encoder` must be given."""
        return self.own.plugin if self.own else None

    @property
    def uses_engines(self) -> tuple[tuple[str, str], ...]:
        return self.engines

    @property
    def spec(self) -> BackboneSpec:
        return self.own.spec if self.own else components.NETWORKS[self.backbone]

    @property
    def replayable(self) -> bool:
        return self.spec.replayable and (not self.pretraining or self.pretraining.spec.replayable)

    @property
    def family(self) -> str:
        """The backbone, as tables name it."""
        return self.spec.variant_of or self.backbone

    @property
    def marks(self) -> Variant:
        network = self.backbone.removeprefix(self.family)[1:]
        marks = self.pretraining.marks if self.pretraining else ()
        return (("network", network), *marks) if network else marks

    @property
    def job(self) -> str:
        module = _PRETRAINERS[self.source.holds] if self.source else "scratch"
        return f"pointtransfer.pretraining.{module}:run"

    @property
    def code(self) -> tuple[str, ...]:
        code = [self.job, self.spec.code]
        if plan := self.pretraining:
            code += [plan.spec.code, components.REGULARISER if plan.normals else None]
        return tuple(filter(None, code))

    @property
    def methods(self) -> frozenset[str]:
        strategies = (f"strategy:{name}" for name in self.strategy.split("+"))
        return super().methods | {f"backbone:{self.backbone}", *strategies}

    @property
    def strategy(self) -> str:
        if not self.pretraining:
            return components.SCRATCH
        return self.pretraining.objective + components.WITH_NORMALS * bool(self.pretraining.normals)

    @property
    def source(self) -> Selection | None:
        return self.pretraining.source if self.pretraining else None

    @property
    def source_name(self) -> str:
        return self.source.name if self.source else ""

    @property
    def generated(self) -> bool:
        return bool(self.source and self.source.generated)

    @property
    def regularised_layer(self) -> str | None:
        """As the published tables spell it."""
        layer = self.pretraining.regularised_layer if self.pretraining else None
        if layer and layer == (self.spec.depth or components.LAST_LAYER):
            return "output"
        return str(layer) if layer else None

    @property
    def variant(self) -> dict[str, str]:
        layer = self.regularised_layer
        is_default = layer == str(components.REGULARISED_LAYER)
        return {} if layer is None or is_default else {"regularised_layer": layer}

    @property
    def prepared(self) -> tuple[Prepare, ...]:
        return self.pretraining.prepared if self.pretraining else ()

    @property
    def needs(self) -> tuple[Cell, ...]:
        normals = self.pretraining.normals if self.pretraining else None
        return (*self.prepared, normals) if normals else self.prepared

    @cached_property
    def folder(self) -> Path:
        source = self.source_name or "none"
        if self.pretraining and self.pretraining.holds_out_validation:
            source += "@split=validation"
        backbone = self.family + _suffix(m for m in self.marks if m[0] == "network")
        strategy = self.strategy + _suffix(m for m in self.marks if m[0] != "network")
        strategy += _suffix(self.variant.items())
        backbone += _suffix(self.swept)
        strategy += _suffix(self.pretraining.swept if self.pretraining else ())
        return self.results / "cells" / source / backbone / strategy / f"seed{self.seed}"

    def below(self, training: Selection, name: str, marks: Variant = ()) -> Path:
        """The folder of something done with this encoder and that dataset."""
        variant = "" if "validation" in training.splits else "@split=validation"
        name += _suffix(mark for mark in marks if mark not in self.marks)
        return self.folder / training.name / (name + variant)

    @property
    def weights(self) -> Path:
        return self.folder / "encoder.safetensors"

    @property
    def target(self) -> Path:
        return self.folder / "encoder.json"

    @property
    def outputs(self) -> tuple[Path, ...]:
        return self.weights, self.target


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

    @property
    def methods(self) -> frozenset[str]:
        return super().methods | {f"protocol:{self.protocol}"}

    @property
    def replayable(self) -> bool:
        return self.encoder.spec.replayable

    @property
    def protocol_spec(self) -> Protocol:
        return self.task.protocol(self.protocol)

    @property
    def metrics(self) -> tuple[str, ...]:
        """Those that exhibits show."""
        return ("accuracy",)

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
        return () if self.few_labels else (self.model,)


@dataclass(frozen=True)
class Extraction(OnTarget):
    job = "pointtransfer.tasks.classification.features:run"

    marks: Variant = field(metadata=UNKEYED)
    swept: Variant = field(default=(), kw_only=True, metadata=UNKEYED)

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
class Svm(Transfer):
    job = "pointtransfer.tasks.classification.svm:run"

    features: Extraction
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
class Thinned(Transfer):
    """Another cell's model, scored on a share of each shape's points."""

    job = "pointtransfer.analysis.density:run"
    extras = ()

    fitted: Transfer
    point_share: float

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.fitted, self.scored_on.prepared


@dataclass(frozen=True)
class Segmentation(Transfer):
    job = "pointtransfer.tasks.segmentation.score:run"
    task = task_named("segmentation")

    voxel: float | None  # in metres, if the network takes whole scenes and not blocks
    areas: tuple[int, int] | None = None  # one to train on and one to test on, if not the usual
    fresh_decoder: bool = False  # even if pre-training brings one

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("accuracy", "miou") if self.areas else ("miou",)


def _suffix(marks: Iterable[tuple[str, str]]) -> str:
    return "".join(f"@{key}={value}" for key, value in marks)

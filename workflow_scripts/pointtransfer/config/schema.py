"""Every key of config.yaml, and the values it may take. docs/configuration.md describes them."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from pointtransfer.config.datasets import Dataset, StandIn
from pointtransfer.config.outside import OwnModel, Weights
from pointtransfer.config.schedules import (
    DetectorSchedule,
    LidarSchedule,
    PretrainSchedule,
    ProtocolSettings,
    Sampling,
    Schedule,
    SvmSettings,
)
from pointtransfer.config.section import Section
from pointtransfer.config.segmentation import RoomSchedule
from pointtransfer.config.slurm import Slurm
from pointtransfer.config.values import (
    NUMBER,
    Axes,
    BatchSizes,
    Count,
    Factors,
    Fractions,
    Layer,
    Name,
    Names,
    OutputFolder,
    Points,
    Positive,
    Precision,
    Protocols,
    Seeds,
    Share,
    Voxel,
    Width,
    one_of,
)
from pointtransfer.core.errors import unknown
from pointtransfer.core.installation import engine_installer
from pointtransfer.engines import BUILT_IN, ENGINES
from pointtransfer.registry import components
from pointtransfer.registry.shipped import SHIPPED, SHIPPED_BY_BACKBONE
from pointtransfer.registry.specs import StrategySpec
from pointtransfer.registry.tasks import all_tasks

DETECTION_STAGES = ("strl_votenet", "strl_pvrcnn", "strl_indoor", "strl_outdoor")


Value = TypeVar("Value")


class ByStage(Section, Generic[Value]):
    pretrain: Value | None = None
    probe: Value | None = None
    finetune: Value | None = None
    segment: Value | None = None
    parts: Value | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_stage(cls, values: Any) -> Any:
        if not isinstance(values, dict | ByStage):
            raise ValueError("name the stages, as in {pretrain: ..., finetune: ...}.")
        return values


class Epochs(ByStage[Count]):
    """Named, as LearningRates is, since a run's plan is pickled."""


class LearningRates(ByStage[Positive]):
    pass


Recipe = Annotated[str, one_of("recipe", ("shared", "published"))]


class Network(Section):
    """One backbone's exceptions to the run's settings."""

    width: Width | None = None
    points: Points | None = None
    seeds: Seeds | None = None
    epochs: Epochs = Epochs()
    lr: LearningRates = LearningRates()
    recipe: Recipe | None = None


class Further(Section):
    """The places on the further exhibits' axes, besides that of the grid's own cell."""

    label_shares: Fractions = (0.01, 0.03, 0.1, 0.3)
    label_steps: Share = 1
    point_shares: Fractions = (0.0625, 0.125, 0.25, 0.5)
    epoch_factors: Factors = (0.1, 0.3)
    control_epoch_factors: Factors = (2, 6)


def _engine(operator: str) -> AfterValidator:
    engines = ENGINES[operator]

    def check(name: str) -> str:
        if name != BUILT_IN and name not in engines:
            raise ValueError(unknown("engine", name, [BUILT_IN, *engines]))
        if name in engines and not importlib.util.find_spec(engines[name].package):
            how = engine_installer(name)
            raise ValueError(f"'{name}' is not installed. Install it with `{how}`.")
        return name

    return AfterValidator(check)


class Engines(Section):
    neighbours: Annotated[str, _engine("neighbours")] = BUILT_IN
    sparse: Annotated[str, _engine("sparse")] = BUILT_IN
    gpu_kernels: Annotated[str, _engine("gpu_kernels")] = BUILT_IN
    normals: Annotated[str, _engine("normals")] = BUILT_IN

    def alternatives(self, *operators: str) -> tuple[tuple[str, str], ...]:
        chosen = ((operator, getattr(self, operator)) for operator in operators)
        return tuple(pair for pair in chosen if pair[1] != BUILT_IN)


class Grid(Section):
    source: str = "shapenet"
    backbones: Names | None = None
    strategies: Names = (
        "supervised",
        "supervised+normals",
        "point_contrast",
        "point_contrast+normals",
    )
    targets: Names = ("modelnet40",)
    protocols: Protocols = ("svm", "probe", "finetune")
    sweep: Axes = {}


_METRICS = [name for task in all_tasks() if task.in_grid for name in task.metrics]


class AnswerSettings(Section):
    folds: Annotated[int, Field(ge=0, le=20), NUMBER] = 0  # with 0, the validation split decides
    metric: Annotated[str, one_of("metric", dict.fromkeys(_METRICS))] | None = None

    @model_validator(mode="after")
    def _has_other_folds(self) -> Self:
        if self.folds == 1:
            raise ValueError("'folds' is 1. Give 2 or more, or 0 for the validation split alone.")
        return self


class Config(Section):
    name: Name
    scale: str
    exhibits: Names
    seeds: Seeds = (0,)
    backbones: Names = (*components.PAPER_BACKBONES, *components.DETECTORS)
    plugins: dict[Name, OwnModel] = {}
    weights: dict[Name, Weights] = {}
    datasets: dict[Name, Dataset] = {}
    grid: Grid = Grid()
    answer: AnswerSettings = AnswerSettings()
    further: Further = Further()
    score_on: Annotated[str, one_of("split", ("test", "validation"))] = "test"
    points: Points | None = None
    precision: Precision | None = None
    width: Width
    voxel: Voxel = components.PUBLISHED_VOXEL
    networks: dict[str, Network] = {}
    recipe: Recipe = "shared"
    regularised_layer: Layer = components.REGULARISED_LAYER
    pretrain: PretrainSchedule
    finetune: Schedule
    probe: Schedule
    segment: RoomSchedule
    parts: Schedule
    svm: SvmSettings
    protocols: ProtocolSettings = ProtocolSettings()
    analysis: Sampling
    strl_pointnet: Schedule
    strl_dgcnn: Schedule
    strl_scenes: Schedule
    strl_finetune: Schedule
    strl_segment: Schedule
    strl_votenet: Schedule
    strl_pvrcnn: Schedule
    strl_indoor: DetectorSchedule
    strl_outdoor: LidarSchedule
    strl_batch_sizes: BatchSizes = (32, 48, 64, 128, 256, 512, 1024)
    generated: dict[str, StandIn] | None = None
    engines: Engines = Engines()
    device: Annotated[str, one_of("device", ("auto", "cpu", "cuda"))] = "auto"
    threads: Count
    gpus_a_job: Annotated[int, Field(ge=1, le=16), NUMBER] = 1
    checkpoint_seconds: Positive = 120
    on_code_change: Annotated[str, one_of("choice", ("ask", "redo", "keep"))] = "ask"
    slurm: Slurm = Slurm()
    data_dir: OutputFolder = Path("data")

    _written: Mapping[str, Any] = {}  # without the scale's defaults, for a sweep to write over
    _written_for_pretrain: frozenset[str] = frozenset()

    @property
    def own_backbones(self) -> tuple[str, ...]:
        return tuple(name for name, model in self.plugins.items() if model.backbone)

    @property
    def own_strategies(self) -> tuple[str, ...]:
        return tuple(name for name, model in self.plugins.items() if model.strategy)

    @property
    def grid_backbones(self) -> tuple[str, ...]:
        """A run of detectors alone leaves the grid its default."""
        chosen = tuple(name for name in self.backbones if name not in components.DETECTORS)
        filled = (
            one.backbone for name, one in self.weights.items() if name in self.grid.strategies
        )
        shipped = SHIPPED_BY_BACKBONE if SHIPPED in self.grid.strategies else ()
        default = dict.fromkeys([*(chosen or components.PAPER_BACKBONES), *filled, *shipped])
        return self.grid.backbones or tuple(default)

    def defaults_of(self, strategy: StrategySpec) -> dict[str, Any]:
        """How it departs from `pretrain`, in the keys that the user left alone."""
        return {k: v for k, v in strategy.optimizer if k not in self._written_for_pretrain}

    @model_validator(mode="after")
    def _with_plugins(self) -> Self:
        """They join the default lists, and are known wherever a built-in name is."""
        built_in = {*components.NETWORKS, *components.STRATEGY_NAMES, *components.PROTOCOLS}
        for key, entries in (("plugins", self.plugins), ("weights", self.weights)):
            for name in entries:
                if name.lower() in {*built_in, components.IMAGE_NETWORK.name, SHIPPED}:
                    raise ValueError(f"{key}.{name}: that name is built in; use another.")
        for name in self.plugins.keys() & self.weights.keys():
            raise ValueError(f"weights.{name}: a plugin has that name; use another.")
        backbones = (*components.BACKBONES, *self.own_backbones)
        with_detectors = (*backbones, *components.DETECTORS)
        variants = (name for name, spec in components.NETWORKS.items() if spec.variant_of)
        in_grid = (*backbones, *variants)
        own = (name + end for name in self.own_strategies for end in ("", components.WITH_NORMALS))
        strategies = (*components.STRATEGY_NAMES, SHIPPED, *own, *self.weights)
        for key, kind, names, known in [
            ("backbones", "backbone", self.backbones, with_detectors),
            *(
                (f"networks.{name}", "backbone", [name], (*in_grid, *components.DETECTORS))
                for name in self.networks
            ),
            *(
                (f"weights.{name}.backbone", "backbone", [one.backbone], in_grid)
                for name, one in self.weights.items()
            ),
            ("grid.backbones", "backbone", self.grid.backbones or (), in_grid),
            ("grid.strategies", "strategy", self.grid.strategies, strategies),
        ]:
            for name in names:
                if name not in known:
                    raise ValueError(f"{key}: {unknown(kind, name, known)}")
        # Frozen for everyone else.
        if "backbones" not in self.model_fields_set:
            vars(self)["backbones"] = (
                *components.PAPER_BACKBONES,
                *self.own_backbones,
                *components.DETECTORS,
            )
        if "strategies" not in self.grid.model_fields_set:
            usable = self.grid.backbones or in_grid
            weights = (name for name, one in self.weights.items() if one.backbone in usable)
            listed = (*self.grid.strategies, *self.own_strategies, *weights)
            vars(self)["grid"] = self.grid.but(strategies=listed)
        for name in self.weights.keys() & set(self.grid.strategies):
            if (backbone := self.weights[name].backbone) not in self.grid_backbones:
                raise ValueError(f"grid.backbones: the weights '{name}' need '{backbone}' here.")
        if SHIPPED in self.grid.strategies and not SHIPPED_BY_BACKBONE.keys() & self.grid_backbones:
            needed = " or ".join(map(repr, SHIPPED_BY_BACKBONE))
            raise ValueError(f"grid.backbones: the strategy '{SHIPPED}' needs {needed} here.")
        return self

    @model_validator(mode="after")
    def _sets_only_what_is_read(self) -> Self:
        pretraining = ("pretrain", "strl_pointnet", "strl_dgcnn", "strl_scenes")
        for stage in (*pretraining, "parts", *DETECTION_STAGES):
            if getattr(self, stage).label_smoothing:
                raise ValueError(f"{stage}.label_smoothing: this stage does not smooth labels.")
        for stage, settings in self:
            is_classifier = stage in ("finetune", "probe", "strl_finetune")
            if getattr(settings, "augmentations", None) and not is_classifier:
                raise ValueError(f"{stage}.augmentations: only a classifier of shapes takes them.")
        for name in self.networks.keys() & components.DETECTORS.keys():
            for key in ("points", "epochs", "lr"):
                if getattr(self.networks[name], key) != getattr(Network(), key):
                    raise ValueError(f"networks.{name}.{key}: set a detector's in its own stages.")
        return self

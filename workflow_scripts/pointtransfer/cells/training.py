"""The cell that pre-trains an encoder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pointtransfer.cells.data import Normals, Prepare, Selection
from pointtransfer.config.schedules import Magnitudes, Schedule
from pointtransfer.core.cell import INCIDENTAL, UNKEYED, Cell, Result
from pointtransfer.registry import components
from pointtransfer.registry.plugins import Plugin, PluginModel
from pointtransfer.registry.shipped import SHIPPED, SHIPPED_SOURCE, ShippedEncoder
from pointtransfer.registry.specs import BackboneSpec, StrategySpec
from pointtransfer.registry.weights import OutsideWeights

# What tells a cell from the one with the default settings, in its path and in metrics.csv.
Variant = tuple[tuple[str, str], ...]

# The module that pre-trains on each kind of source.
_PRETRAINERS = {"shapes": "pretrain", "depth videos": "temporal", "drives": "lidar"}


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
    """Without `pretraining`, `outside` or `shipped`, the initial weights: the control."""

    results: Path = field(metadata=INCIDENTAL)
    backbone: str
    width: float
    seed: int
    pretraining: Pretraining | None
    engines: tuple[tuple[str, str], ...]
    voxel: float | None  # on shapes, for a network that works on voxels
    own: PluginModel | None = field(default=None, kw_only=True)  # if the backbone is a plugin
    swept: Variant = field(default=(), kw_only=True, metadata=UNKEYED)
    outside: OutsideWeights | None = field(default=None, kw_only=True)
    shipped: ShippedEncoder | None = field(default=None, kw_only=True)
    # A variant that the grid names is a backbone of its own there, and not its family's stand-in.
    stands_alone: bool = field(default=False, kw_only=True, metadata=UNKEYED)

    @property
    def is_untrained(self) -> bool:
        return not (self.pretraining or self.outside or self.shipped)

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
        return self.backbone if self.stands_alone else self.spec.variant_of or self.backbone

    @property
    def marks(self) -> Variant:
        network = self.backbone.removeprefix(self.family)[1:]
        marks = self.pretraining.marks if self.pretraining else ()
        return (("network", network), *marks) if network else marks

    @property
    def job(self) -> str:
        if self.shipped:
            return "pointtransfer.pretraining.shipped:run"
        module = _PRETRAINERS[self.source.holds] if self.source else "scratch"
        return f"pointtransfer.pretraining.{'outside' if self.outside else module}:run"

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
        if self.shipped:
            return SHIPPED
        if not self.pretraining:
            return self.outside.name if self.outside else components.SCRATCH
        return self.pretraining.objective + components.WITH_NORMALS * bool(self.pretraining.normals)

    @property
    def source(self) -> Selection | None:
        return self.pretraining.source if self.pretraining else None

    @property
    def source_name(self) -> str:
        return self.source.name if self.source else ""

    @property
    def source_folder(self) -> str:
        """What outside weights were trained on is not known."""
        if self.shipped:
            return SHIPPED_SOURCE
        return self.source_name or ("outside" if self.outside else "none")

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
        source = self.source_folder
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


def _suffix(marks: Iterable[tuple[str, str]]) -> str:
    return "".join(f"@{key}={value}" for key, value in marks)

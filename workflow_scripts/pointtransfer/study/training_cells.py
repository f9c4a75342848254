"""The cells that train an encoder and score it."""

from dataclasses import dataclass, field
from pathlib import Path

from pointtransfer.study import components
from pointtransfer.study.cell import INCIDENTAL, Cell
from pointtransfer.study.data_cells import Normals, Prepare, Selection
from pointtransfer.study.schema import Sampling, Schedule


@dataclass(frozen=True)
class Pretraining:
    objective: str
    source: Selection
    schedule: Schedule
    normals: Normals | None
    avoids: tuple[Selection, ...]  # held-out shapes of other datasets, which the source may share

    @property
    def prepared(self) -> tuple[Prepare, ...]:
        return tuple(shapes.prepared for shapes in (self.source, *self.avoids))

    @property
    def holds_out_validation(self) -> bool:
        avoided = any("validation" in shapes.splits for shapes in self.avoids)
        return avoided or "validation" not in self.source.splits


@dataclass(frozen=True)
class Encoder(Cell):
    """Without `pretraining`, the initial weights: the control that every result is set beside."""

    results: Path = field(metadata=INCIDENTAL)
    backbone: str
    width: float
    seed: int
    pretraining: Pretraining | None

    @property
    def job(self) -> str:
        return f"pointtransfer.pretraining.{'pretrain' if self.pretraining else 'scratch'}:run"

    @property
    def code(self) -> tuple[str, ...]:
        code = [self.job, components.BACKBONES[self.backbone]]
        if self.pretraining:
            code.append(components.STRATEGIES[self.pretraining.objective])
            code += [components.REGULARISER] if self.pretraining.normals else []
        return tuple(code)

    @property
    def strategy(self) -> str:
        if not self.pretraining:
            return components.SCRATCH
        return self.pretraining.objective + components.WITH_NORMALS * bool(self.pretraining.normals)

    @property
    def source(self) -> Selection | None:
        return self.pretraining.source if self.pretraining else None

    @property
    def needs(self) -> tuple[Cell, ...]:
        if not self.pretraining:
            return ()
        prepared, normals = self.pretraining.prepared, self.pretraining.normals
        return (*prepared, normals) if normals else prepared

    @property
    def folder(self) -> Path:
        source = self.source.name if self.source else "none"
        if self.pretraining and self.pretraining.holds_out_validation:
            source += "@split=validation"
        return self.results / "cells" / source / self.backbone / self.strategy / f"seed{self.seed}"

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
class Transfer(Cell):
    job = "pointtransfer.transfer.score:run"

    encoder: Encoder
    fitted_on: Selection
    scored_on: Selection
    protocol: str
    schedule: Sampling  # a Schedule for the protocols that train
    layer: str | None  # "first" or "last", for the SVM
    rotate: bool  # whether augmentation turns shapes about the vertical

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, components.PROTOCOLS[self.protocol]

    @property
    def needs(self) -> tuple[Cell, ...]:
        source = self.encoder.pretraining.prepared if self.encoder.pretraining else ()
        return self.encoder, self.fitted_on.prepared, *source

    @property
    def variant(self) -> dict[str, str]:
        (split,) = self.scored_on.splits
        variant = {"layer": self.layer, "split": None if split == "test" else split}
        return {key: value for key, value in variant.items() if value}

    @property
    def generated(self) -> bool:
        source = self.encoder.source
        return self.fitted_on.generated or bool(source and source.generated)

    @property
    def target(self) -> Path:
        shown = [f"@{key}={value}" for key, value in self.variant.items() if value != "last"]
        protocol = self.protocol + "".join(shown)
        return self.encoder.folder / self.fitted_on.name / protocol / "metrics.json"

"""The cells that look inside an encoder."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pointtransfer.cells.data import Selection
from pointtransfer.cells.transfer import Extraction, OfEncoder, Transfer
from pointtransfer.core.cell import Cell


@dataclass(frozen=True)
class Analysis(OfEncoder):
    name: ClassVar[str]

    shapes: Selection
    training: Selection  # the same dataset's training shapes

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.encoder, self.shapes.prepared, *self.encoder.prepared

    @property
    def methods(self) -> frozenset[str]:
        return super().methods | {f"analysis:{self.name}"}

    @property
    def generated(self) -> bool:
        return self.shapes.generated or self.encoder.generated

    @property
    def labels(self) -> dict[str, object]:
        """The columns that name it in a figure's data."""
        encoder = self.encoder
        return {
            "backbone": encoder.backbone,
            "strategy": encoder.strategy,
            "source": encoder.source_name,
            "target": self.shapes.name,
            "seed": encoder.seed,
            "data": "generated" if self.generated else "real",
        }

    @property
    def target(self) -> Path:
        return self.encoder.below(self.training, self.name) / "analysis.json"


class GradientNorms(Analysis):
    job = "pointtransfer.analysis.gradients:run"
    name = "gradients"


class GradientControls(GradientNorms):
    """The same norms under shuffled labels, and under a fitted head."""

    job = "pointtransfer.analysis.gradient_controls:run"
    name = "gradient_controls"


@dataclass(frozen=True)
class Embedding(Analysis):
    job = "pointtransfer.analysis.embedding:run"
    name = "tsne"

    features: Extraction

    @property
    def needs(self) -> tuple[Cell, ...]:
        return (self.features,)


@dataclass(frozen=True)
class Drift(Analysis):
    job = "pointtransfer.analysis.drift:run"
    name = "drift"

    tuned: Transfer

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.tuned, self.encoder, self.shapes.prepared


class Operations(Analysis):
    """What a shape costs in a step of the encoder's pre-training, and of its fine-tuning."""

    job = "pointtransfer.analysis.operations:run"
    name = "operations"
    uses_engines = ()  # PyTorch cannot count inside them

    @property
    def code(self) -> tuple[str, ...]:
        return self.job, *self.encoder.code

    @property
    def needs(self) -> tuple[Cell, ...]:
        return self.encoder, self.shapes.prepared, *self.encoder.needs

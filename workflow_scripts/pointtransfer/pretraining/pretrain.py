"""The job that pre-trains an encoder."""

from typing import Any

from torch import Tensor, nn

from pointtransfer.data.batches import Batch, Loader
from pointtransfer.data.sources import open_source, with_normals
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.weights import save_encoder
from pointtransfer.ops.sharing import shared
from pointtransfer.pretraining.scratch import initial_encoder
from pointtransfer.pretraining.strategy import Source, Strategy
from pointtransfer.study import components
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Encoder
from pointtransfer.training.checkpoints import Checkpoint
from pointtransfer.training.devices import claim_device
from pointtransfer.training.loop import train


class PretrainingTask(nn.Module):
    """A strategy's loss and, from the same pass through the encoder, the regulariser's."""

    def __init__(
        self, encoder: Backbone, objective: str, source: Source, regularised: int | None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.objective = objective
        self.strategy: Strategy = components.load(components.STRATEGIES[objective])(encoder, source)
        self.reads = set(self.strategy.reads)
        self.regulariser = None
        if regularised:
            self.regulariser = components.load(components.REGULARISER)(encoder, regularised)
            self.reads |= set(self.regulariser.reads)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        views = self.strategy.views(batch)
        outputs = shared(self._outputs, views.points)
        regularised = {}
        if self.regulariser:
            regularised["normals"] = self.regulariser(outputs.pop(), views)
        result = self.strategy(outputs, views)
        loss, measures = result if isinstance(result, tuple) else (result, {})
        return {self.objective: loss, **regularised, **measures}

    def after_step(self, done: float) -> None:
        self.strategy.after_step(self.encoder, done)

    def _outputs(self, points: Tensor) -> list[Tensor]:
        features = self.encoder.encode(points, [self.encoder.depth], self.reads)
        normals = [self.regulariser.predict(features)] if self.regulariser else []
        return [*self.strategy.outputs(features), *normals]


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.pretraining
    shapes = open_source(cell.pretraining)
    if cell.pretraining.normals:
        shapes = with_normals(shapes, cell.pretraining.normals)
    fit(cell, resources, shapes, Source(len(shapes.classes), shapes.points_each))


def fit(
    cell: Encoder,
    resources: Resources,
    examples: Any,
    source: Source,
    load: Loader | None = None,
    **noted: int,
) -> None:
    checkpoint, device = Checkpoint(cell, resources), claim_device(resources)
    plan, encoder = cell.pretraining, initial_encoder(cell)
    assert plan
    task = PretrainingTask(encoder, plan.objective, source, plan.regularised_layer)
    load = load or task.strategy.loader(examples, device)
    history = train(task, examples, plan.schedule, cell.seed, device, load, checkpoint)
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, task.strategy.kept_decoder)
    write_record(
        cell,
        shapes=len(examples),
        points=source.points,
        device=device.type,
        seconds=checkpoint.seconds,
        history=history,
        **noted,
    )

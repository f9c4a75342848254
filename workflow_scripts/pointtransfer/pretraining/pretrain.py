"""The job that pre-trains an encoder."""

import time

from torch import Tensor, nn

from pointtransfer.data.batches import Batch
from pointtransfer.data.sources import open_source, with_normals
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.weights import save_encoder
from pointtransfer.pretraining.scratch import initial_encoder
from pointtransfer.pretraining.strategy import Source, Strategy
from pointtransfer.study import components
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Encoder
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
        features = self.encoder.encode(views.points, [self.encoder.depth], self.reads)
        losses = {self.objective: self.strategy(features, views)}
        if self.regulariser:
            losses["normals"] = self.regulariser(features, views)
        return losses


def run(cell: Encoder, resources: Resources) -> None:
    started, device = time.monotonic(), claim_device(resources)
    plan = cell.pretraining
    assert plan
    shapes = open_source(plan)
    if plan.normals:
        shapes = with_normals(shapes, plan.normals)
    encoder = initial_encoder(cell)
    source = Source(len(shapes.classes), shapes.points_each)
    task = PretrainingTask(encoder, plan.objective, source, plan.regularised_layer)
    history = train(task, shapes, plan.schedule, cell.seed, device)
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, task.strategy.kept_decoder)
    write_record(
        cell,
        shapes=len(shapes),
        points=shapes.points_each,
        device=device.type,
        seconds=round(time.monotonic() - started, 1),
        history=history,
    )

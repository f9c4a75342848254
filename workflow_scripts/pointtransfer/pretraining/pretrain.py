"""The job that pre-trains an encoder."""

from torch import Tensor, nn

from pointtransfer.data.batches import Batch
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
        return {self.objective: self.strategy(outputs, views), **regularised}

    def _outputs(self, points: Tensor) -> list[Tensor]:
        features = self.encoder.encode(points, [self.encoder.depth], self.reads)
        normals = [self.regulariser.predict(features)] if self.regulariser else []
        return [*self.strategy.outputs(features), *normals]


def run(cell: Encoder, resources: Resources) -> None:
    checkpoint, device = Checkpoint(cell, resources), claim_device(resources)
    plan = cell.pretraining
    assert plan
    shapes = open_source(plan)
    if plan.normals:
        shapes = with_normals(shapes, plan.normals)
    encoder = initial_encoder(cell)
    source = Source(len(shapes.classes), shapes.points_each)
    task = PretrainingTask(encoder, plan.objective, source, plan.regularised_layer)
    history = train(task, shapes, plan.schedule, cell.seed, device, checkpoint=checkpoint)
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, task.strategy.kept_decoder)
    write_record(
        cell,
        shapes=len(shapes),
        points=shapes.points_each,
        device=device.type,
        seconds=checkpoint.seconds,
        history=history,
    )

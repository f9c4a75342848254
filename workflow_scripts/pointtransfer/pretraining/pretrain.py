"""The job that pre-trains an encoder."""

from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from pointtransfer.cells.training import Encoder
from pointtransfer.core.resources import Resources
from pointtransfer.data.batches import Loader
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.data.sources import open_source, with_normals
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_own
from pointtransfer.models.weights import save_encoder
from pointtransfer.ops.sharing import shared
from pointtransfer.pretraining import contract
from pointtransfer.pretraining.scratch import initial_encoder
from pointtransfer.pretraining.strategy import Source, Strategy
from pointtransfer.registry import components
from pointtransfer.registry.plugins import PluginModel
from pointtransfer.training.job import TrainingJob
from pointtransfer.transforms.batch import Batch


class PretrainingTask(nn.Module):
    """A strategy's loss and, from the same pass through the encoder, the regulariser's."""

    def __init__(
        self,
        encoder: Backbone,
        objective: str,
        source: Source,
        regularised: int | None,
        own: PluginModel | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.objective = objective
        self.strategy: Strategy = (
            build_own(own.plugin, Strategy, own.arguments, encoder, source)  # type: ignore[type-abstract]
            if own
            else resolve_name(str(components.STRATEGIES[objective].code))(encoder, source)
        )
        self.reads = set(self.strategy.reads)
        self.regulariser = None
        if regularised:
            self.regulariser = resolve_name(components.REGULARISER)(encoder, regularised)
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
        last, options = [self.encoder.depth], self.strategy.options
        features = self.encoder.encode(points, last, self.reads, **options)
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
    """Pre-trains on any source. `load` makes batches in place of the strategy's own loader."""
    job = TrainingJob(cell, resources)
    plan, encoder = cell.pretraining, initial_encoder(cell, job.device)
    assert plan
    contract.check_pairing(encoder, plan)
    source = source._replace(magnitudes=plan.magnitudes)
    task = PretrainingTask(encoder, plan.objective, source, plan.regularised_layer, plan.own)
    load = load or task.strategy.loader(examples, job.device)
    if plan.own and len(examples) > 1:  # with fewer, the loop says what is wrong
        first = torch.arange(min(len(examples), plan.schedule.batch_size))
        contract.check_strategy(plan.own.plugin, task, load(examples, first, job.device))
    job.fit(task, examples, load)
    decoder, notes = task.strategy.kept_decoder, preprocessing_of(plan.source, source.points)
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, decoder, cell.own, **notes)
    job.record(shapes=len(examples), points=source.points, **noted)

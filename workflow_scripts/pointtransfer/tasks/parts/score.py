"""The job that trains a network to find the parts of shapes, and scores it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import Shapes
from pointtransfer.models.weights import load_decoder
from pointtransfer.tasks.encoders import weights_of
from pointtransfer.tasks.model_files import save_network
from pointtransfer.tasks.parts.categories import Categories, notes_on
from pointtransfer.tasks.parts.network import PartSegmenter, load_batch, model_of
from pointtransfer.tasks.parts.outcomes import outcomes_of
from pointtransfer.tasks.segmenter import Segmenter, fit_segmenter
from pointtransfer.tasks.targets import open_target
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.seeds import seed_for


def run(cell: Transfer, resources: Resources) -> None:
    job = TrainingJob(cell, resources)
    training, *held_out = open_target(cell)
    network, has_decoder = _train(cell, job, training)
    outcome = outcomes_of(model_of(network, job.device), training, *held_out)
    _save(cell, network, training, cell.model)
    job.record(pretrained_decoder=has_decoder, **outcome)


def write_model(cell: Transfer, training: Shapes, path: Path, resources: Resources) -> None:
    """Trained as the cell is, but on these shapes."""
    with TemporaryDirectory() as scratch:  # for its curves, which are not the cell's own
        aside = replace(cell, encoder=replace(cell.encoder, results=Path(scratch)))
        network, _ = _train(cell, TrainingJob(aside, resources), training)
    _save(cell, network, training, path)


def _train(cell: Transfer, job: TrainingJob, training: Shapes) -> tuple[Segmenter, bool]:
    """The network in evaluation mode, and whether its decoder was pre-trained."""
    encoder = weights_of(cell.encoder)
    seed_for(job.seed, "head")
    network = PartSegmenter(encoder, Categories.of(training), cell.protocol_spec.frozen)
    has_decoder = load_decoder(cell.encoder.weights, network.to(job.device).eval().decoder)
    fit_segmenter(cell, job, network, training, load_batch, has_decoder)
    return network, has_decoder


def _save(cell: Transfer, network: Segmenter, training: Shapes, path: Path) -> None:
    outputs = Categories.of(training).outputs
    save_network(cell, network, outputs, notes_on(cell.fitted_on, training), path)

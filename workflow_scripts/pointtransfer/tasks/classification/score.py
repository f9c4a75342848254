"""The job that trains a classifier on a target and scores it."""

import logging
from dataclasses import replace

from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.preprocessing import preprocessing_of
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.few_labels import repeated, subset
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.tasks.inference import infer
from pointtransfer.tasks.model_files import save_network
from pointtransfer.training.job import TrainingJob
from pointtransfer.training.seeds import seed_for

log = logging.getLogger(__name__)


def run(cell: Transfer, resources: Resources) -> None:
    job = TrainingJob(cell, resources)
    training, scored, *reserved = outcomes.open_target(cell)
    encoder = open_encoder(cell.encoder, training, job.device)

    labelled = len(training)
    if few := cell.few_labels:
        kept = subset(training.labels, few.share, job.seed)
        labelled, epoch = len(kept), repeated(kept, few.steps * len(training))
        training = replace(training, rows=training.rows[epoch], labels=training.labels[epoch])

    seed_for(job.seed, "head")
    frozen, smoothing = cell.protocol_spec.frozen, job.schedule.label_smoothing
    network = Classification(encoder, len(training.classes), frozen, cell.rotate, smoothing)
    job.fit(network, training)
    outcome = outcomes.of_logits(scored, infer(network.eval().logits, scored, job.device))
    for test in reserved:
        outcome["test"] = outcomes.of_logits(test, infer(network.logits, test, job.device))
    log.debug("Accuracy %.2f%% on %d shapes", outcome["metrics"]["accuracy"], len(scored))
    if cell.extras:
        notes = preprocessing_of(cell.fitted_on, training.points_each)
        save_network(cell, network, training.classes, notes)
    job.record(fitted_shapes=labelled, points=scored.points_each, classes=scored.classes, **outcome)

"""The job that scores a linear SVM on each layer between the first and the last."""

from pointtransfer.analysis.layers import pooled
from pointtransfer.cells.transfer import InnerSvms
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.tasks.classification.control import open_frozen
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.tasks.targets import open_target
from pointtransfer.training.devices import claim_device


def run(cell: InnerSvms, resources: Resources) -> None:
    device, (training, scored, *_) = claim_device(resources), open_target(cell)
    encoder, control = open_frozen(cell, training, device)
    numbers = range(2, encoder.depth)
    features = (pooled(encoder, numbers, shapes, device) for shapes in (training, scored))
    accuracies = {}
    for number, fitted, held_out in zip(numbers, *features, strict=True):
        predicted = fit_svm(fitted, training.labels, cell.svm_c)(held_out)
        accuracies[number] = 100 * float((predicted == scored.labels).mean())
    write_record(
        cell,
        fitted_shapes=len(training),
        scored_shapes=len(scored),
        points=scored.points_each,
        classes=scored.classes,
        depth=encoder.depth,
        metrics={},
        accuracy_by_layer=accuracies,
        **control,
    )

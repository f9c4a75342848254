"""What planning and exhibits know of classification."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, SVM, Task

TASK = Task(
    name="classification",
    label="Classification",
    holds="shapes",
    unit="shape",
    protocols=(SVM, PROBE, FINETUNE),
    metrics={"accuracy": "accuracy"},
    cell="pointtransfer.tasks.classification.planning:make_cell",
    predict="pointtransfer.tasks.classification.predict:predict",
    needs_two_classes=True,
    sample="pointtransfer.tasks.samples:of_predictions",
)

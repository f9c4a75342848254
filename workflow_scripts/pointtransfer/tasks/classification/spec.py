"""What planning and exhibits know of classification."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, SVM, Task

TASK = Task(
    name="classification",
    label="Classification",
    holds="shapes",
    unit="shape",
    protocols=(SVM, PROBE, FINETUNE),
    metrics={"accuracy": "accuracy"},
    sample="pointtransfer.tasks.samples:of_predictions",
)

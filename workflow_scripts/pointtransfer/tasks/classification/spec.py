"""What planning and exhibits know of classification."""

from pointtransfer.registry.tasks import FEW_SHOT, FINETUNE, KNN, PROBE, ROBUSTNESS, SVM, Task

TASK = Task(
    name="classification",
    label="Classification",
    holds="shapes",
    unit="shape",
    protocols=(SVM, PROBE, FINETUNE, KNN, FEW_SHOT, ROBUSTNESS),
    metrics={"accuracy": "accuracy", "class_mean_accuracy": "class mean"},
    cell="pointtransfer.tasks.classification.planning:make_cell",
    predict="pointtransfer.tasks.classification.predict:predict",
    needs_two_classes=True,
    sample="pointtransfer.tasks.classification.samples:of_records",
)

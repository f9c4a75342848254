"""What planning and exhibits know of classification."""

from pointtransfer.registry.tasks import (
    FEW_SHOT,
    FINETUNE,
    HYBRID,
    KNN,
    PROBE,
    ROBUSTNESS,
    SVM,
    RivalSpec,
    Task,
)

_HERE = "pointtransfer.tasks.classification."
_VALIDATE = _HERE + "validation:run"

TASK = Task(
    name="classification",
    label="Classification",
    holds="shapes",
    unit="shape",
    protocols=(SVM, PROBE, FINETUNE, HYBRID, KNN, FEW_SHOT, ROBUSTNESS),
    metrics={"accuracy": "accuracy", "class_mean_accuracy": "class mean"},
    cell="pointtransfer.tasks.classification.planning:make_cell",
    predict="pointtransfer.tasks.classification.predict:predict",
    needs_two_classes=True,
    sample="pointtransfer.tasks.classification.samples:of_records",
    rivals={
        "largest_class": RivalSpec("The largest class", _VALIDATE, learns=False),
        "forest": RivalSpec("A forest on hand-made features", _VALIDATE, takes_features=True),
    },
    cross_validation=_VALIDATE,
    refit=_HERE + "validation:refit",
    learners={
        SVM.name: _HERE + "svm:learner",
        **dict.fromkeys((PROBE.name, FINETUNE.name), _HERE + "score:learner"),
        **{name: f"{_HERE}composed:{name}" for name in (HYBRID.name, "forest", "largest_class")},
    },
)

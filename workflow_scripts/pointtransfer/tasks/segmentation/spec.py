"""What planning and exhibits know of semantic segmentation."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, Task

TASK = Task(
    name="segmentation",
    label="Segmentation",
    holds="scenes",
    unit="room",
    protocols=(PROBE, FINETUNE),
    metrics={"miou": "mIoU", "accuracy": "accuracy"},
    cell="pointtransfer.tasks.segmentation.planning:make_cell",
    workload="pointtransfer.tasks.segmentation.planning:workload",
    predict="pointtransfer.tasks.segmentation.predict:predict",
    sample="pointtransfer.tasks.samples:of_confusions",
)

"""What planning and exhibits know of semantic segmentation."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, Task

TASK = Task(
    name="segmentation",
    label="Segmentation",
    holds="scenes",
    unit="room",
    protocols=(PROBE, FINETUNE),
    metrics={"miou": "mIoU", "accuracy": "accuracy"},
    sample="pointtransfer.tasks.samples:of_confusions",
)

"""What planning and exhibits know of semantic segmentation."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, RivalSpec, Task

_RIVALS = "pointtransfer.tasks.segmentation.rivals:run"

TASK = Task(
    name="segmentation",
    label="Segmentation",
    holds="scenes",
    unit="scene",
    protocols=(PROBE, FINETUNE),
    metrics={"miou": "mIoU", "accuracy": "accuracy"},
    cell="pointtransfer.tasks.segmentation.planning:make_cell",
    workload="pointtransfer.tasks.segmentation.planning:workload",
    predict="pointtransfer.tasks.segmentation.predict:predict",
    annotate="pointtransfer.tasks.segmentation.predict:annotate",
    labels_points=True,
    sample="pointtransfer.tasks.samples:of_confusions",
    rivals={
        "largest_class": RivalSpec("The largest class", _RIVALS, learns=False),
        "forest": RivalSpec("A forest on hand-made features", _RIVALS, seconds_each=4),
    },
    refit="pointtransfer.tasks.segmentation.refit:refit",
)

"""What planning and exhibits know of part segmentation."""

from pointtransfer.registry.tasks import FINETUNE, PROBE, RivalSpec, Task

INSTANCE_MIOU, CLASS_MIOU = "instance_miou", "class_miou"
_HERE = "pointtransfer.tasks.parts."
_RIVALS = _HERE + "rivals:run"

TASK = Task(
    name="parts",
    label="Part segmentation",
    holds="shapes",
    unit="shape",
    protocols=(PROBE, FINETUNE),
    metrics={INSTANCE_MIOU: "instance mIoU", CLASS_MIOU: "class mIoU"},
    cell=_HERE + "planning:make_cell",
    sample=_HERE + "samples:of_ious",
    workload=_HERE + "planning:workload",
    predict=_HERE + "predict:predict",
    labels_points=True,
    form="segmentation",
    has_confusion=False,
    rivals={
        "largest_part": RivalSpec(
            "The largest part", _RIVALS, learns=False, answer="each category's largest part"
        ),
        "forest": RivalSpec("A forest on hand-made features", _RIVALS, seconds_each=0.01),
    },
    refit=_HERE + "refit:refit",
)

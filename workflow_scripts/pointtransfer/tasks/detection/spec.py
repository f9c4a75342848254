"""What planning and exhibits know of detection."""

from pointtransfer.registry.tasks import FINETUNE, Task

TASK = Task(
    name="detection",
    label="Detection",
    holds="frames",
    unit="frame",
    protocols=(FINETUNE,),
    metrics={name: name for name in ("map25", "map50", "map3d", "mapbev")},
    cell="pointtransfer.tasks.detection.planning:make_cell",
    workload="pointtransfer.tasks.detection.planning:workload",
    in_grid=False,
    sample="pointtransfer.tasks.samples:of_scores",
    has_confusion=False,
)

"""The central comparisons of Hadgi et al., for later networks and for masked pre-training."""

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.exhibits import Bars, Exhibit, GradientLines, Table
from pointtransfer.cells.transfer import Transfer
from pointtransfer.registry.components import MODERN_BACKBONES, WITH_NORMALS
from pointtransfer.studies.grid import shape_targets
from pointtransfer.studies.study import Study

NAMES = ("modern_protocols", "modern_layers", "modern_gradients", "modern_normals")
STRATEGIES = ("supervised", "point_contrast", "mae")
REGULARISED = tuple(name + end for name in ("supervised", "mae") for end in ("", WITH_NORMALS))


def exhibits(study: Study) -> dict[str, list[Exhibit]]:
    """On the grid's source and targets, for the later backbones in `backbones`, or all of them."""
    source, targets = study.config.grid.source, shape_targets(study)
    if not targets or study.datasets[source].holds != "shapes":
        return {}
    nets = [name for name in MODERN_BACKBONES if name in study.config.backbones] or MODERN_BACKBONES
    parts: tuple[tuple[type[Exhibit], str, tuple[Transfer | Analysis, ...]], ...] = (
        (
            Bars,
            "Later backbones and masked pre-training, under a linear probe and fine-tuning.",
            study.transfers(nets, STRATEGIES, targets, ["probe", "finetune"], source),
        ),
        (
            Table,
            "Accuracy of a linear SVM on the first and the last layer of the later backbones.",
            study.transfers(nets, STRATEGIES, targets, ["svm"], source, ["first", "last"]),
        ),
        (
            GradientLines,
            "Gradient norms of the later backbones after each kind of pre-training.",
            study.gradients(nets, STRATEGIES, targets, source),
        ),
        (
            Table,
            "Fine-tuning the later backbones, with and without the regulariser.",
            study.transfers(nets, REGULARISED, targets, ["finetune"], source),
        ),
    )
    return {
        name: [kind(study.results, name, caption, cells)]
        for name, (kind, caption, cells) in zip(NAMES, parts, strict=True)
    }

"""The exhibits by name. Each names the cells it needs; there is no other list of jobs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pointtransfer.errors import unknown
from pointtransfer.study.analysis_cells import Analysis
from pointtransfer.study.components import BACKBONES
from pointtransfer.study.config import bad_setting
from pointtransfer.study.exhibit_cells import Bars, Exhibit, GradientLines, Scatter, Table
from pointtransfer.study.study import Study
from pointtransfer.study.training_cells import Transfer

Cells = tuple[Transfer | Analysis, ...]

MODELNET = ("modelnet40",)
BOTH_TARGETS = ("modelnet40", "scanobjectnn")
MAIN_PAIR = ("supervised", "point_contrast")
SHAPE_PAIR = ("supervised", "shape_contrast")
REGULARISED_PAIR = ("supervised", "supervised+normals")
BOTH_REGULARISED = (*REGULARISED_PAIR, "point_contrast", "point_contrast+normals")
TRAINED = ("probe", "finetune")
DAE_BACKBONES = ("dgcnn", "pointmlp", "pct")


@dataclass(frozen=True)
class Published:
    """An exhibit of the main study, over those of its backbones that the config includes."""

    kind: type[Exhibit]
    caption: str
    backbones: tuple[str, ...]
    cells: Callable[[Study, list[str]], Cells]


def _regularised_layers(study: Study, backbones: list[str]) -> Cells:
    return study.transfers(
        backbones, REGULARISED_PAIR, MODELNET, ["finetune"], regularised=[1, 2, 3, 4, "output"]
    )


PUBLISHED = {
    "fig2": Published(
        Bars,
        "Supervised and point-contrastive pre-training, under a linear probe and fine-tuning.",
        tuple(BACKBONES),
        lambda study, nets: study.transfers(nets, MAIN_PAIR, BOTH_TARGETS, TRAINED),
    ),
    "fig3": Published(
        Scatter,
        "t-SNE of the first layer's pooled features, by class.",
        tuple(BACKBONES),
        lambda study, nets: study.embeddings(nets, MAIN_PAIR, "modelnet10"),
    ),
    "fig4": Published(
        GradientLines,
        "Gradient norms after supervised and point-contrastive pre-training.",
        ("dgcnn", "pointnet"),
        lambda study, nets: study.gradients(nets, MAIN_PAIR, BOTH_TARGETS),
    ),
    "fig5": Published(
        GradientLines,
        "Gradient norms after supervised pre-training, with and without the regulariser.",
        ("dgcnn",),
        lambda study, nets: study.gradients(nets, REGULARISED_PAIR, BOTH_TARGETS),
    ),
    "fig6": Published(
        Bars,
        "Supervised and shape-contrastive pre-training, under a linear probe and fine-tuning.",
        tuple(BACKBONES),
        lambda study, nets: study.transfers(nets, SHAPE_PAIR, BOTH_TARGETS, TRAINED),
    ),
    "fig7": Published(
        Scatter,
        "t-SNE of the first layer's pooled features after Point-DAE and shape contrast, by class.",
        ("pointmlp",),
        lambda study, nets: study.embeddings(nets, ["dae", "shape_contrast"], "modelnet10"),
    ),
    "fig8": Published(
        GradientLines,
        "Gradient norms after supervised and shape-contrastive pre-training.",
        ("pointmlp", "pct"),
        lambda study, nets: study.gradients(nets, SHAPE_PAIR, MODELNET),
    ),
    "fig9": Published(
        GradientLines,
        "Gradient norms after Point-DAE, beside supervised and shape-contrastive pre-training.",
        DAE_BACKBONES,
        lambda study, nets: study.gradients(nets, [*SHAPE_PAIR, "dae"], MODELNET),
    ),
    "fig10": Published(
        GradientLines,
        "Gradient norms after pre-training on scanned objects.",
        ("dgcnn",),
        lambda study, nets: study.gradients(nets, MAIN_PAIR, BOTH_TARGETS, "scanobjectnn"),
    ),
    "table2": Published(
        Table,
        "Accuracy of a linear SVM on the pooled features of the first and the last layer.",
        tuple(BACKBONES),
        lambda study, nets: study.transfers(
            nets, MAIN_PAIR, MODELNET, ["svm"], layers=["first", "last"]
        ),
    ),
    "table3": Published(
        Table,
        "Classification accuracy of DGCNN, with and without the regulariser.",
        ("dgcnn",),
        lambda study, nets: study.transfers(nets, BOTH_REGULARISED, BOTH_TARGETS, ["finetune"]),
    ),
    "table4": Published(
        Table,
        "Classification accuracy after Point-DAE.",
        DAE_BACKBONES,
        lambda study, nets: study.transfers(nets, ["dae"], BOTH_TARGETS, TRAINED),
    ),
    "table5": Published(
        Table,
        "Accuracy of the other backbones, with and without the regulariser.",
        ("pointnet", "pointmlp", "pct"),
        lambda study, nets: study.transfers(nets, REGULARISED_PAIR, BOTH_TARGETS, ["finetune"]),
    ),
    "table7": Published(
        Table, "Accuracy by the layer that predicts the normals.", ("dgcnn",), _regularised_layers
    ),
}
GROUPS = {"main": tuple(PUBLISHED), "all": (*PUBLISHED, "grid")}


def all_exhibits(study: Study) -> dict[str, list[Exhibit]]:
    """Each name that the config's backbones allow, with the figures and tables that it makes."""
    made = {}
    for name, entry in PUBLISHED.items():
        if backbones := [net for net in entry.backbones if net in study.config.backbones]:
            cells = entry.cells(study, backbones)
            made[name] = [entry.kind(study.results, name, entry.caption, cells)]
    axes = study.config.grid
    nets = axes.backbones or study.config.backbones
    cells = study.transfers(nets, axes.strategies, axes.targets, axes.protocols, axes.source)
    caption = "Accuracy of each backbone and strategy of the grid, by target and protocol."
    return made | {"grid": [kind(study.results, "grid", caption, cells) for kind in (Bars, Table)]}


def expand(names: Iterable[str], possible: Iterable[str]) -> tuple[str, ...]:
    """A group gives those of its exhibits that are possible. One that is named must be."""
    chosen, possible = [], set(possible)
    for name in names:
        if name in GROUPS:
            chosen += [member for member in GROUPS[name] if member in possible]
        elif name in possible:
            chosen.append(name)
        elif name in PUBLISHED:
            needed = " or ".join(PUBLISHED[name].backbones)
            raise bad_setting("exhibits", f"'{name}' needs {needed} among 'backbones'.")
        else:
            raise bad_setting("exhibits", unknown("exhibit", name, [*GROUPS["all"], *GROUPS]))
    return tuple(dict.fromkeys(chosen))

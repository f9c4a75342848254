"""The exhibits by name. Each names the cells it needs; there is no other list of jobs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.exhibits import (
    Bars,
    DetectionFigure,
    DetectionTable,
    Exhibit,
    Gains,
    GradientControlLines,
    GradientLines,
    Overview,
    Scatter,
    Table,
)
from pointtransfer.cells.training import Variant
from pointtransfer.cells.transfer import Transfer
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config, Grid
from pointtransfer.core.errors import unknown
from pointtransfer.registry.components import PAPER_BACKBONES
from pointtransfer.studies import further, modern, strl
from pointtransfer.studies.answer import answer_exhibits
from pointtransfer.studies.grid import (
    ANALYSES,
    grid_analyses,
    grid_transfers,
    swept,
)
from pointtransfer.studies.study import Study

Cells = tuple[Transfer | Analysis, ...]

MODELNET = ("modelnet40",)
BOTH_TARGETS = ("modelnet40", "scanobjectnn")
ALL_TARGETS = (*BOTH_TARGETS, "s3dis")
MAIN_PAIR = ("supervised", "point_contrast")
SHAPE_PAIR = ("supervised", "shape_contrast")
REGULARISED_PAIR = ("supervised", "supervised+normals")
BOTH_REGULARISED = (*REGULARISED_PAIR, "point_contrast", "point_contrast+normals")
TRAINED = ("probe", "finetune")
DAE_BACKBONES = ("dgcnn", "pointmlp", "pct")
CROPS, VOXELS = (0.2, 0.35, 0.5, 0.65, 0.8), (0.1, 0.2, 0.3, 0.4, 0.5)
PICTURE_CAPTION = "One scene with its true boxes, and those that each detector finds."


@dataclass(frozen=True)
class Published:
    """An exhibit of a study, over those of its backbones that the config includes."""

    kind: type[Exhibit]
    caption: str
    backbones: tuple[str, ...]
    cells: Callable[[Study, list[str]], Cells]
    picture: type[Exhibit] | None = None  # of the same cells, beside a table


def _regularised_layers(study: Study, backbones: list[str]) -> Cells:
    return study.transfers(
        backbones, REGULARISED_PAIR, MODELNET, ["finetune"], regularised=[1, 2, 3, 4, "output"]
    )


def _crops(study: Study, backbones: list[str]) -> Cells:
    config = study.config
    configs = {crop: config.but(pretrain=config.pretrain.but(crop=crop)) for crop in CROPS}
    return _sweep(study, backbones, ("point_contrast",), "pretrain.crop", configs)


def _voxels(study: Study, backbones: list[str]) -> Cells:
    configs = {voxel: study.config.but(voxel=voxel) for voxel in VOXELS}
    return _sweep(study, backbones, MAIN_PAIR, "voxel", configs)


def _sweep(
    study: Study,
    backbones: list[str],
    strategies: tuple[str, ...],
    key: str,
    configs: dict[float, Config],
) -> Cells:
    """The cells that a `grid.sweep` of this key would make, under the same paths."""
    at: dict[Variant, Config] = {((key, str(value)),): one for value, one in configs.items()}
    grid = Grid(
        backbones=tuple(backbones),
        strategies=strategies,
        targets=MODELNET,
        protocols=("svm", "finetune"),
    )
    return swept(study, grid, list(at), lambda marks: at[marks] if marks else study.config)


MAIN = {
    "fig2": Published(
        Bars,
        "Supervised and point-contrastive pre-training, under a linear probe and fine-tuning.",
        PAPER_BACKBONES,
        lambda study, nets: study.transfers(nets, MAIN_PAIR, BOTH_TARGETS, TRAINED),
    ),
    "fig3": Published(
        Scatter,
        "t-SNE of the first layer's pooled features, by class.",
        PAPER_BACKBONES,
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
        PAPER_BACKBONES,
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
        ("minkowski", "pointmlp", "pct"),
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
    "table1": Published(
        Table,
        "Semantic segmentation after fine-tuning. PCT is its segmentation network.",
        PAPER_BACKBONES,
        lambda study, nets: study.transfers(nets, MAIN_PAIR, ["s3dis"], ["finetune"]),
    ),
    "table2": Published(
        Table,
        "Accuracy of a linear SVM on the pooled features of the first and the last layer.",
        PAPER_BACKBONES,
        lambda study, nets: study.transfers(
            nets, MAIN_PAIR, MODELNET, ["svm"], layers=["first", "last"]
        ),
    ),
    "table3": Published(
        Table,
        "Fine-tuning DGCNN, with and without the regulariser.",
        ("dgcnn",),
        lambda study, nets: study.transfers(nets, BOTH_REGULARISED, ALL_TARGETS, ["finetune"]),
    ),
    "table4": Published(
        Table,
        "Transfer after Point-DAE.",
        DAE_BACKBONES,
        lambda study, nets: (
            *study.transfers(nets, ["dae"], BOTH_TARGETS, TRAINED),
            *study.transfers(nets, ["dae"], ["s3dis"], ["finetune"]),
        ),
    ),
    "table5": Published(
        Table,
        "Accuracy of the other backbones, with and without the regulariser.",
        ("pointnet", "minkowski", "pointmlp", "pct"),
        lambda study, nets: study.transfers(nets, REGULARISED_PAIR, BOTH_TARGETS, ["finetune"]),
    ),
    "table6": Published(
        Table,
        "Semantic segmentation, with and without the regulariser.",
        ("pointmlp", "pct"),
        lambda study, nets: study.transfers(nets, REGULARISED_PAIR, ["s3dis"], ["finetune"]),
    ),
    "table7": Published(
        Table, "Accuracy by the layer that predicts the normals.", ("dgcnn",), _regularised_layers
    ),
    "image_control": Published(
        Table,
        "The first-layer test on pictures: a linear SVM on average-pooled features.",
        PAPER_BACKBONES,  # it is the control for any of them
        lambda study, nets: study.image_control(),
    ),
    "frozen_segmentation": Published(
        Table,
        "Segmentation with the encoder and decoder frozen, beside fine-tuning.",
        ("dgcnn",),
        lambda study, nets: study.transfers(nets, ["point_contrast"], ["s3dis"], TRAINED),
    ),
}
STRL = {
    "strl_shapes": Published(
        Table,
        "STRL on shapes. DGCNN is STRL's four-block variant, with 40 neighbours under the SVM and "
        "20 in fine-tuning. From scratch it trains twice as long.",
        ("pointnet", "dgcnn"),
        strl.shapes,
    ),
    "strl_table1": Published(
        Table,
        "Semantic segmentation after training on one area. The test split is Area 6, and the "
        "validation split is a part of the training area.",
        ("dgcnn",),
        strl.scenes,
    ),
    "strl_robustness": Published(
        Table,
        "Accuracy of a linear SVM that is fitted on clean shapes and scored on disturbed ones.",
        ("pointnet",),
        strl.robustness,
    ),
    "strl_table2": Published(
        Table,
        "Accuracy of a linear SVM by the batch size of pre-training.",
        ("pointnet",),
        strl.batch_sizes,
    ),
    "strl_indoor_detection": Published(
        DetectionTable,
        "VoteNet on SUN RGB-D: average precision by class.",
        ("votenet",),
        strl.indoor,
        DetectionFigure,
    ),
    "strl_outdoor_detection": Published(
        DetectionTable,
        "PV-RCNN on KITTI: average precision at 40 recall steps, by class and difficulty.",
        ("pvrcnn",),
        strl.outdoor,
        DetectionFigure,
    ),
}
ON_SCENES = {
    "further_encoder_only": Published(
        Table,
        "Semantic segmentation after fine-tuning, with and without point contrast's decoder.",
        PAPER_BACKBONES,
        lambda study, nets: further.encoder_only(
            study.transfers(nets, MAIN_PAIR, ["s3dis"], ["finetune"])
        ),
    )
}
ABLATIONS = {
    "crop_sweep": Published(
        Table,
        "Accuracy after point contrast, by the share of a shape that each view keeps.",
        ("dgcnn",),
        _crops,
    ),
    "voxel_sweep": Published(
        Table,
        "Accuracy of MinkowskiNet by the side of its voxels, on shapes of radius 1.",
        ("minkowski",),
        _voxels,
    ),
    "pct_layer": Published(
        Table,
        "Accuracy of PCT with the regulariser at layer 2, as published, and at layer 3.",
        ("pct",),
        lambda study, nets: study.transfers(
            nets, REGULARISED_PAIR, BOTH_TARGETS, ["finetune"], regularised=[2, 3]
        ),
    ),
}
PUBLISHED = MAIN | STRL | ON_SCENES | ABLATIONS
GROUPS = {
    "main": ("fig1", *MAIN),
    "strl": tuple(STRL),
    "all": ("fig1", *MAIN, *STRL, "grid"),
    "further": (*further.OF_THE_GRID, *ON_SCENES),
    "ablations": tuple(ABLATIONS),
    "modern": modern.NAMES,
}


def all_exhibits(study: Study) -> dict[str, list[Exhibit]]:
    """Each name that the config's backbones allow, with the figures and tables that it makes."""
    made: dict[str, list[Exhibit]] = {}
    for name, entry in PUBLISHED.items():
        own = study.config.own_backbones if entry.backbones == PAPER_BACKBONES else ()
        if backbones := [net for net in (*entry.backbones, *own) if net in study.config.backbones]:
            cells = entry.cells(study, backbones)
            made[name] = [entry.kind(study.results, name, entry.caption, cells)]
            if entry.picture:
                made[name].append(entry.picture(study.results, name, PICTURE_CAPTION, cells))
    made |= grid_analyses(study) | further.of_the_grid(study) | modern.exhibits(study)
    for parts in made.values():
        parts += [GradientControlLines.beside(e) for e in parts if isinstance(e, GradientLines)]
    cells = grid_transfers(study)
    caption = "Accuracy of each backbone and strategy of the grid, by target and protocol."
    made["grid"] = [
        kind(study.results, "grid", caption, cells, all_metrics=True) for kind in (Bars, Table)
    ]
    if any(cell.metrics and not cell.encoder.is_untrained for cell in cells):
        caption = "The gain of each pre-trained encoder over the same network without pre-training."
        made["grid"].insert(0, Gains(study.results, "grid", caption, cells))
    made |= answer_exhibits(study)
    made["claims"] = []  # the plan makes them, from whatever else is chosen
    chosen = expand(study.config.exhibits, ["fig1", *made])
    others = [name for name in chosen if name not in ("fig1", "claims")]
    others = others or [name for name in made if name not in modern.NAMES]
    shown = [cell for name in others for exhibit in made[name] for cell in exhibit.shows]
    return made | {"fig1": [_overview(study, shown)]}


def _overview(study: Study, shown: list[Transfer | Analysis]) -> Overview:
    """Of the other chosen exhibits, or of them all if there is no other."""
    scores = [cell for cell in shown if isinstance(cell, Transfer)]
    axes = {
        "source": [cell.encoder.source_name for cell in shown],
        "backbone": [cell.encoder.family for cell in shown],
        "strategy": [cell.encoder.strategy for cell in shown],
        "target": [c.scored_on.name if isinstance(c, Transfer) else c.shapes.name for c in shown],
        "protocol": [cell.protocol for cell in scores],
    }
    named = tuple((axis, tuple(dict.fromkeys(filter(None, names)))) for axis, names in axes.items())
    generated = any(cell.generated for cell in shown)
    present = tuple(pair for pair in named if pair[1])
    return Overview(study.results, "fig1", "The plan of this run.", (), present, generated)


def expand(names: Iterable[str], possible: Iterable[str]) -> tuple[str, ...]:
    """A group gives those of its exhibits that are possible. One that is named must be."""
    chosen, possible = [], set(possible)
    for name in names:
        if name in ("modern", *modern.NAMES) and not possible >= {*modern.NAMES}:
            cause = f"'{name}' needs shapes as the grid's source, and among its targets."
            raise bad_setting("exhibits", cause)
        if name in GROUPS:
            chosen += [member for member in GROUPS[name] if member in possible]
        elif name in possible:
            chosen.append(name)
        elif name in PUBLISHED:
            needed = " or ".join(PUBLISHED[name].backbones)
            raise bad_setting("exhibits", f"'{name}' needs {needed} among 'backbones'.")
        elif name == "answer" or (name in further.OF_THE_GRID and ANALYSES[0] in possible):
            cause = f"'{name}' needs svm, probe or finetune among the grid's protocols."
            raise bad_setting("exhibits", cause)
        elif name in (*ANALYSES, *further.OF_THE_GRID):
            raise bad_setting("exhibits", f"'{name}' needs shapes among the grid's targets.")
        else:
            known = [*chain(*GROUPS.values()), "answer", "claims", *GROUPS, *ANALYSES]
            raise bad_setting("exhibits", unknown("exhibit", name, known))
    return tuple(dict.fromkeys(chosen))

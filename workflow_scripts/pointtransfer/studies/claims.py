"""The studies' twelve claims, each as a test. docs/claims.md gives the reasons.

Every number that a verdict depends on is here. None may be changed to suit a result.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal

from pointtransfer.cells.images import IMAGE_BACKBONE
from pointtransfer.registry.components import SCRATCH

MARGIN = 1.0  # points of accuracy or mIoU, within which two scores match
ERROR = 0.05  # the chance of any wrong verdict, shared by all twelve whichever of them are run
EARLY_LAYERS = 2  # whose gradients count
SEPARATING_SHARE = 0.5  # of the way from chance to the last layer's accuracy

# Where the true effect lies, if the claim is right.
Range = tuple[float, float]
ABOVE, BELOW, FAR_ABOVE = (0.0, inf), (-inf, 0.0), (MARGIN, inf)
MATCHES, MATCHES_OR_ABOVE, MATCHES_OR_BELOW = (-MARGIN, MARGIN), (-MARGIN, inf), (-inf, MARGIN)

# Where a part has to hold. A setting is one backbone on one target.
Across = Literal["every backbone", "most backbones", "some backbone", "most settings"]
Measure = Literal["score", "separation", "gradient", "gradient × weight"]


@dataclass(frozen=True, eq=False)
class Part:
    """The fields of `chosen` and `rivals` are those of `evidence.Key`."""

    statement: str
    chosen: Mapping[str, tuple[str, ...]]
    rivals: tuple[Mapping[str, str], ...]  # each as what it changes in the chosen cell
    expected: Range
    backbones: tuple[str, ...]
    across: Across = "every backbone"
    measure: Measure = "score"
    mean_over: str | None = None
    on_like_data: bool = False


@dataclass(frozen=True, eq=False)
class Claim:
    number: int
    statement: str
    exhibits: tuple[str, ...]  # at the paper scale, these are its published setting
    parts: tuple[Part, ...]


def _cells(strategies: str, protocol: str, kinds: str = "shapes", **more: str) -> dict:
    named = {"strategy": strategies, "protocol": protocol, "kind": kinds, **more}
    return {field: tuple(names.split()) for field, names in named.items()}


def _after(strategies: str) -> tuple[dict[str, str], ...]:
    return tuple({"strategy": name, "regularised_layer": ""} for name in strategies.split())


def _on_gradients(
    statement: str, strategy: str, rivals: str, expected: Range, backbones: tuple[str, ...]
) -> tuple[Part, ...]:
    """Weight scale alone can move a raw norm, so the scale-free product has to agree."""
    test = _cells(strategy, "gradients"), _after(rivals), expected, backbones
    scale_free = f"{statement}, allowing for the weights' scale"
    return (
        Part(statement, *test, "most backbones", "gradient"),
        Part(scale_free, *test, "most backbones", "gradient × weight"),
    )


UNTRAINED = {"strategy": SCRATCH, "source": "", "regularised_layer": "", "batch_size": ""}
_DGCNN, _POINTNET = ("dgcnn",), ("pointnet",)
_OTHER_FOUR = ("pointnet", "pointmlp", "minkowski", "pct")
_FIVE, _WITH_DAE = (*_DGCNN, *_OTHER_FOUR), ("dgcnn", "pointmlp", "pct")
_CONTRASTIVE, _MAIN_PAIR = "point_contrast shape_contrast", "supervised point_contrast"
_REGULARISED = _cells("supervised+normals", "finetune", "shapes rooms")

# fmt: off
CLAIMS = (
    Claim(1, "With a frozen encoder, supervised pre-training beats contrastive pre-training for "
          "most backbones.", ("fig2", "fig6"), (
        Part("The supervised probe beats the contrastive one", _cells("supervised", "probe"),
             _after(_CONTRASTIVE), ABOVE, _FIVE, "most backbones"),
    )),
    Claim(2, "After fine-tuning for classification, contrastive pre-training matches or beats "
          "supervised pre-training for DGCNN, MinkowskiNet and PCT.", ("fig2",), (
        Part("Contrastive pre-training is less than 1 point behind supervised pre-training",
             _cells(_CONTRASTIVE, "finetune"), _after("supervised"), MATCHES_OR_ABOVE,
             ("dgcnn", "minkowski", "pct")),
    )),
    Claim(3, "PointNet gains nothing from pre-training once it is fine-tuned.",
          ("fig2", "table1"), (
        Part("Neither pre-training improves on training from scratch by more than 1 point",
             _cells(_MAIN_PAIR, "finetune", "shapes rooms"), (UNTRAINED,), MATCHES_OR_BELOW,
             _POINTNET),
    )),
    Claim(4, "A 3D network's first layer already separates classes; a 2D network's does not.",
          ("table2", "image_control"), (
        Part("In 3D, the first layer's accuracy is over halfway from chance to the last layer's",
             _cells(_MAIN_PAIR, "svm", layer="first"), ({"layer": "last"},), ABOVE, _FIVE,
             "most backbones", "separation"),
        Part("In 2D, the first layer's accuracy is under halfway from chance to the last layer's",
             _cells("supervised", "svm", "pictures", layer="first"), ({"layer": "last"},), BELOW,
             (IMAGE_BACKBONE,), measure="separation"),
    )),
    Claim(5, "Supervised pre-training leaves smaller gradients in the early layers than "
          "contrastive pre-training does.", ("fig4", "fig8", "fig10"),
        _on_gradients("Early gradients are smaller after supervised pre-training", "supervised",
                      _CONTRASTIVE, BELOW, _FIVE),
    ),
    Claim(6, "Predicting normals during supervised pre-training raises the gradients in the early "
          "layers. It helps DGCNN, and it helps the other backbones in most settings.",
          ("fig5", "table3", "table5", "table6"), (
        *_on_gradients("Predicting normals raises DGCNN's early gradients", "supervised+normals",
                       "supervised", ABOVE, _DGCNN),
        Part("Predicting normals helps DGCNN", _REGULARISED, _after("supervised"), ABOVE, _DGCNN),
        Part("Predicting normals helps the other backbones", _REGULARISED, _after("supervised"),
             ABOVE, _OTHER_FOUR, "most settings"),
    )),
    Claim(7, "The second layer is the best one to regularise.", ("table7",), (
        Part("Predicting normals from layer 2 beats predicting them from each other layer",
             _cells("supervised+normals", "finetune", regularised_layer="2"),
             tuple({"regularised_layer": layer} for layer in ("1", "3", "4", "output")), ABOVE,
             _DGCNN),
    )),
    Claim(8, "Point-DAE does modestly under a probe and well after fine-tuning, above all on "
          "S3DIS. Its gradients lie between those of supervised and contrastive pre-training.",
          ("table4", "fig2", "fig9"), (
        Part("Point-DAE's probe is behind the supervised one",
             _cells("dae", "probe"), _after("supervised"), BELOW, _WITH_DAE, "most backbones"),
        Part("Fine-tuned on shapes, Point-DAE beats training from scratch",
             _cells("dae", "finetune"), (UNTRAINED,), ABOVE, _WITH_DAE, "most backbones"),
        Part("Fine-tuned on rooms, Point-DAE beats training from scratch by more than 1 point",
             _cells("dae", "finetune", "rooms"), (UNTRAINED,), FAR_ABOVE, _WITH_DAE,
             "most backbones"),
        *_on_gradients("Early gradients are larger than after supervised pre-training", "dae",
                       "supervised", ABOVE, _WITH_DAE),
        *_on_gradients("Early gradients are smaller than after contrastive pre-training", "dae",
                       _CONTRASTIVE, BELOW, _WITH_DAE),
    )),
    Claim(9, "STRL helps segmentation about as much when it is pre-trained on shapes as on scenes.",
          ("strl_table1",), (
        Part("STRL beats training from scratch", _cells("strl", "finetune", "rooms"),
             (UNTRAINED,), ABOVE, _DGCNN, mean_over="train_area"),
        Part("Pre-training on shapes is within 1 point of pre-training on scenes",
             _cells("strl", "finetune", "rooms"), ({"source": "scannet"},), MATCHES, _DGCNN,
             mean_over="train_area"),
    )),
    Claim(10, "STRL is stable across batch sizes, and its BYOL is slightly ahead of SimCLR.",
          ("strl_table2",), (
        Part("Each batch size is within 1 point of a batch of 48",
             _cells("strl", "svm", layer="last"), ({"batch_size": "48"},), MATCHES, _POINTNET),
        Part("STRL beats SimCLR", _cells("strl", "svm", layer="last"), _after("simclr"), ABOVE,
             _POINTNET, mean_over="batch_size"),
    )),
    Claim(11, "Predicting normals helps contrastive pre-training too.", ("table3",), (
        Part("Predicting normals helps point contrast",
             _cells("point_contrast+normals", "finetune", "shapes rooms"),
             _after("point_contrast"), ABOVE, _DGCNN),
    )),
    Claim(12, "When the target resembles the source, a supervised probe can beat fine-tuning.",
          ("fig2",), (
        Part("The probe beats fine-tuning of the same encoder", _cells("supervised", "probe"),
             ({"protocol": "finetune"},), ABOVE, _FIVE, "some backbone", on_like_data=True),
    )),
)
# fmt: on

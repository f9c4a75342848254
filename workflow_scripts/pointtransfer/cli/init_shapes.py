"""The comparison that `init` writes for labelled shapes."""

from collections import Counter

from pointtransfer.cells.transfer import CLASS_MEAN
from pointtransfer.cli.init_datasets import SCENES, Dataset, section
from pointtransfer.cli.init_features import features_in
from pointtransfer.core.errors import UserError
from pointtransfer.registry.shipped import SHIPPED, SHIPPED_BY_BACKBONE

FOLDS, MOST_CROSS_VALIDATED = 5, 10_000  # shapes; beyond, the validation split is large enough
UNBALANCED = 3  # times as many shapes in the largest class as in the smallest

_COMPARISON = """\
{datasets}

answer:  # a forest on hand-made features and the largest class are always candidates too
  folds: {folds}  # of cross-validation; 0 chooses on the validation split alone
  metric: {metric}  # accuracy, or class_mean_accuracy if rare classes matter as much

grid:  # every combination runs
  source: {source}  # {about_source}
  backbones: [{backbones}]  # also: pointnet, pointmlp, minkowski, pct
  strategies: [{strategies}]  # shipped comes pre-trained, and scratch is the control
  targets: [own]
  protocols: [hybrid]  # the frozen encoder with hand-made features; also: svm, finetune

# To go larger, raise these, or delete them for the published sizes, which need a GPU.
seeds: [0]  # [0, 1, 2] tells close results apart, in three times as long
points: 512  # published: 1024
width: 0.25  # of the networks without a shipped encoder; published: 1
networks: {{pointmlp: {{width: 0.125}}, minkowski: {{width: 0.125}}}}
pretrain: {{epochs: {source_epochs}, batch_size: 16, lr: 0.003}}
finetune: {{epochs: {epochs}, batch_size: 16, optimizer: adam, lr: 0.003}}"""


def comparison(own: Dataset, other: Dataset | None) -> str:
    if features := features_in(own.blocks, str(own.settings["up"])):
        print(f"The files also hold: {', '.join(features)}. Validation decides what helps.")
    training = (block for block in own.blocks if block.split != "test")
    sizes = Counter(name for block in training for name in block.class_names).values()
    is_unbalanced = max(sizes, default=0) >= UNBALANCED * min(sizes, default=1)
    return _COMPARISON.format(
        datasets=section(own._replace(settings=own.settings | {"features": features}), other),
        folds=FOLDS if own.examples <= MOST_CROSS_VALIDATED else 0,
        metric=CLASS_MEAN if is_unbalanced else "accuracy",
        **candidates(own, other),
    )


def candidates(own: Dataset, other: Dataset | None) -> dict[str, object]:
    """What is compared on any target of shapes, and for how many epochs."""
    strategies = [SHIPPED, "scratch"]
    name, about = "own", "for strategies that you add, such as dae or strl"
    if other:
        if other.found.holds == SCENES:
            raise UserError(f"{other.path} holds scenes, but --source takes single shapes.")
        strategies += [*["supervised"] * (len(other.found.classes) > 1), "dae", "strl"]
        name, about = "other", "what the encoders are pre-trained on"
    return {
        "backbones": ", ".join(SHIPPED_BY_BACKBONE),
        "source": name,
        "about_source": about,
        "strategies": ", ".join(strategies),
        "source_epochs": (other or own).epochs,
        "epochs": own.epochs,
    }

"""The comparison that `init` writes for labelled shapes."""

from pointtransfer.cli.init_datasets import SCENES, Dataset, section
from pointtransfer.core.errors import UserError

_COMPARISON = """\
{datasets}

grid:  # every combination runs
  source: {source}  # {about_source}
  backbones: [pointnet, dgcnn, pointmlp, minkowski, pct]
  strategies: [{strategies}]  # scratch is the control
  targets: [own]
  protocols: [svm, finetune]

# To go larger, raise these, or delete them for the published sizes, which need a GPU.
seeds: [0]  # [0, 1, 2] tells close results apart, in three times as long
points: 256  # published: 1024
width: 0.25  # of the networks; published: 1
networks: {{pointmlp: {{width: 0.125}}, minkowski: {{width: 0.125}}}}
pretrain: {{epochs: {source_epochs}, batch_size: 16, lr: 0.003}}
finetune: {{epochs: {epochs}, batch_size: 16, optimizer: adam, lr: 0.003}}"""


def comparison(own: Dataset, other: Dataset | None) -> str:
    strategies = ["scratch", "point_contrast", "dae", "strl"]
    if other:
        if other.found.holds == SCENES:
            raise UserError(f"{other.path} holds scenes, but --source takes single shapes.")
        if len(other.found.classes) > 1:
            strategies.insert(1, "supervised")
        name, about = "other", "what the encoders are pre-trained on"
    else:
        name, about = "own", "pre-training sees its training split, without the labels"
    return _COMPARISON.format(
        datasets=section(own, other),
        source=name,
        about_source=about,
        strategies=", ".join(strategies),
        source_epochs=(other or own).epochs,
        epochs=own.epochs,
    )

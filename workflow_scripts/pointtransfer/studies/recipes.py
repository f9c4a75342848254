"""Each backbone's own recipe for training a classifier of shapes, from its authors' code."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """All use batches of 32 and a cosine curve."""

    lr: float
    last_lr: float
    weight_decay: float
    epochs: int
    others: Mapping[str, Any] = {"optimizer": "sgd"}

    @property
    def settings(self) -> dict[str, Any]:
        """As keys of `finetune`."""
        return {
            "batch_size": 32,
            "lr_curve": "cosine",
            "lr": self.lr,
            "last_lr_share": round(self.last_lr / self.lr, 12),
            "weight_decay": self.weight_decay,
            "epochs": self.epochs,
            **self.others,
        }


_ANY_TARGET = ""
_ADAMW = {"optimizer": "adamw", "decay_weights_only": True, "clip_norm": 10.0}
# By backbone, then by target. PointNet's is the one in DGCNN's code, and point_vit's Point-MAE's.
RECIPES = {
    "pointnet": {_ANY_TARGET: Recipe(0.1, 1e-3, 1e-4, 250)},
    "dgcnn": {_ANY_TARGET: Recipe(0.1, 1e-3, 1e-4, 250)},
    "pointmlp": {
        _ANY_TARGET: Recipe(0.1, 5e-3, 2e-4, 300),
        "scanobjectnn": Recipe(0.01, 1e-4, 1e-4, 200),
    },
    "pct": {_ANY_TARGET: Recipe(0.01, 1e-4, 5e-4, 250)},
    "pointnext": {
        _ANY_TARGET: Recipe(
            1e-3, 1e-6, 0.05, 600, _ADAMW | {"clip_norm": 1.0, "label_smoothing": 0.2}
        ),
        "scanobjectnn": Recipe(2e-3, 1e-4, 0.05, 250, _ADAMW | {"label_smoothing": 0.3}),
    },
    "point_vit": {_ANY_TARGET: Recipe(5e-4, 1e-6, 0.05, 300, _ADAMW | {"warmup_share": 10 / 300})},
    # Its authors give `backbone_lr` to the blocks alone, and add the Lovász loss.
    "ptv3": {
        _ANY_TARGET: Recipe(
            1e-3, 1e-7, 0.01, 300, {"optimizer": "adamw", "backbone_lr": 1e-4, "warmup_share": 0.05}
        )
    },
}


def recipe_for(backbone: str, target: str) -> Recipe | None:
    """A dataset's variants, such as `scanobjectnn_hardest`, share its recipe."""
    own = RECIPES.get(backbone, {})
    return own.get(target.partition("_")[0]) or own.get(_ANY_TARGET)

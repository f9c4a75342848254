"""Each backbone's own recipe for training a classifier of shapes, from its authors' code."""

from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """All use SGD with momentum, batches of 32 and a cosine curve."""

    lr: float
    last_lr: float
    weight_decay: float
    epochs: int

    @property
    def settings(self) -> dict[str, Any]:
        """As keys of `finetune`."""
        return {
            "optimizer": "sgd",
            "batch_size": 32,
            "lr_curve": "cosine",
            "lr": self.lr,
            "last_lr_share": round(self.last_lr / self.lr, 12),
            "weight_decay": self.weight_decay,
            "epochs": self.epochs,
        }


_ANY_TARGET = ""
# By backbone, then by target. PointNet's is the one in DGCNN's code.
RECIPES = {
    "pointnet": {_ANY_TARGET: Recipe(0.1, 1e-3, 1e-4, 250)},
    "dgcnn": {_ANY_TARGET: Recipe(0.1, 1e-3, 1e-4, 250)},
    "pointmlp": {
        _ANY_TARGET: Recipe(0.1, 5e-3, 2e-4, 300),
        "scanobjectnn": Recipe(0.01, 1e-4, 1e-4, 200),
    },
    "pct": {_ANY_TARGET: Recipe(0.01, 1e-4, 5e-4, 250)},
}


def recipe_for(backbone: str, target: str) -> Recipe | None:
    """A dataset's variants, such as `scanobjectnn_hardest`, share its recipe."""
    own = RECIPES.get(backbone, {})
    return own.get(target.partition("_")[0]) or own.get(_ANY_TARGET)

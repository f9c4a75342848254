"""The exhibits by name. Each names the cells it needs; there is no other list of jobs."""

from collections.abc import Callable, Iterable

from pointtransfer.errors import unknown
from pointtransfer.study.components import BACKBONES
from pointtransfer.study.config import bad_setting
from pointtransfer.study.exhibit_cells import Exhibit, Figure, Table
from pointtransfer.study.study import Study

BOTH_TARGETS = ("modelnet40", "scanobjectnn")
MAIN_STRATEGIES = ("supervised", "point_contrast")


def grid(study: Study) -> list[Exhibit]:
    axes = study.config.grid
    cells = study.transfers(
        axes.backbones, axes.strategies, axes.targets, axes.protocols, axes.source
    )
    caption = "Accuracy of each backbone and strategy of the grid, by target and protocol."
    return [kind(study.results, "grid", caption, cells) for kind in (Figure, Table)]


def fig2(study: Study) -> list[Exhibit]:
    cells = study.transfers(BACKBONES, MAIN_STRATEGIES, BOTH_TARGETS, ["probe", "finetune"])
    caption = "Supervised and contrastive pre-training, under a linear probe and fine-tuning."
    return [Figure(study.results, "fig2", caption, cells)]


def table2(study: Study) -> list[Exhibit]:
    cells = study.transfers(
        BACKBONES, MAIN_STRATEGIES, ["modelnet40"], ["svm"], layers=["first", "last"]
    )
    caption = "Accuracy of a linear SVM on the pooled features of the first and the last layer."
    return [Table(study.results, "table2", caption, cells)]


EXHIBITS: dict[str, Callable[[Study], list[Exhibit]]] = {
    "fig2": fig2,
    "table2": table2,
    "grid": grid,
}
GROUPS = {"main": ("fig2", "table2"), "all": tuple(EXHIBITS)}


def expand(names: Iterable[str]) -> tuple[str, ...]:
    chosen: list[str] = []
    for name in names:
        if name not in EXHIBITS and name not in GROUPS:
            raise bad_setting("exhibits", unknown("exhibit", name, [*EXHIBITS, *GROUPS]))
        chosen += GROUPS.get(name, [name])
    return tuple(dict.fromkeys(chosen))

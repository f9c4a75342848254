"""The cells of the config's `grid`."""

from pointtransfer.study.study import Study
from pointtransfer.study.training_cells import Transfer


def grid_transfers(study: Study) -> tuple[Transfer, ...]:
    """Each once, with every sweep and every control."""
    axes = study.config.grid
    backbones = axes.backbones or study.config.backbones
    return study.transfers(backbones, axes.strategies, axes.targets, axes.protocols, axes.source)

"""Makes the cells of a config from plain names."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from pointtransfer.data.splits import SPLITS
from pointtransfer.errors import unknown
from pointtransfer.study.components import SCRATCH, WITH_NORMALS
from pointtransfer.study.config import bad_setting
from pointtransfer.study.data_cells import Normals, Origin, Selection
from pointtransfer.study.datasets import resolve_datasets
from pointtransfer.study.schema import Config
from pointtransfer.study.training_cells import Encoder, Pretraining, Transfer

MAIN_SOURCE = "shapenet"  # the study pre-trains on all of it, whatever its splits


class Study:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = Path("results") / config.name
        self.datasets = resolve_datasets(config)
        first_held_out = SPLITS.index(self.config.score_on)
        self._training_splits, self._held_out = SPLITS[:first_held_out], SPLITS[first_held_out:]
        self._check_grid()

    def transfers(
        self,
        backbones: Iterable[str],
        strategies: Iterable[str],
        targets: Iterable[str],
        protocols: Iterable[str],
        source: str = MAIN_SOURCE,
        layers: Iterable[str] = ("last",),
    ) -> tuple[Transfer, ...]:
        """Every combination, for every seed, with the scratch control whether named or not."""
        encoders = [
            self.encoder(backbone, strategy, source, seed)
            for backbone, strategy in product(backbones, [SCRATCH, *strategies])
            for seed in self.config.seeds
        ]
        cells = (
            self.transfer(encoder, target, protocol, layer)
            for encoder, target, protocol, layer in product(encoders, targets, protocols, layers)
        )
        return tuple(dict.fromkeys(cells))

    def encoder(self, backbone: str, strategy: str, source: str, seed: int) -> Encoder:
        pretraining = None
        if strategy != SCRATCH:
            shapes = self._source(source)
            normals = Normals(shapes.prepared) if strategy.endswith(WITH_NORMALS) else None
            objective = strategy.removesuffix(WITH_NORMALS)
            avoids = self._avoided_by(source)
            pretraining = Pretraining(objective, shapes, self.config.pretrain, normals, avoids)
        return Encoder(self.results, backbone, self.config.width, seed, pretraining)

    def transfer(self, encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
        dataset, schedule = self.datasets[target], getattr(self.config, protocol)
        return Transfer(
            encoder,
            fitted_on=dataset.select(schedule.points, *self._training_splits),
            scored_on=dataset.select(schedule.points, self.config.score_on),
            protocol=protocol,
            schedule=schedule,
            layer=layer if protocol == "svm" else None,
            rotate=protocol != "svm" and dataset.origin.layout == "scanobjectnn",
        )

    def _source(self, name: str) -> Selection:
        splits = SPLITS if name == MAIN_SOURCE else self._training_splits
        return self.datasets[name].select(self.config.pretrain.points, *splits)

    def _avoided_by(self, source: str) -> tuple[Selection, ...]:
        """Only targets that may overlap with it, since adding one of those reruns pre-training."""
        own, grid = self.datasets[source].origin, self.config.grid

        def may_overlap(target: Origin) -> bool:
            if source == MAIN_SOURCE and own.layout.startswith("shapenet"):
                return target.layout.startswith("shapenet")
            # A source's own splits keep it from its own held-out shapes.
            return source == MAIN_SOURCE or target != own

        targets = [self.datasets[name] for name in sorted(grid.targets) if source == grid.source]
        points = self.config.pretrain.points
        return tuple(t.select(points, *self._held_out) for t in targets if may_overlap(t.origin))

    def _check_grid(self) -> None:
        grid = self.config.grid
        for key, name in [("source", grid.source), *(("targets", t) for t in grid.targets)]:
            if name not in self.datasets:
                raise bad_setting(f"grid.{key}", unknown("dataset", name, self.datasets))

"""Makes the cells of a config from plain names."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from pointtransfer.errors import unknown
from pointtransfer.study.components import SCRATCH, WITH_NORMALS
from pointtransfer.study.config import bad_setting
from pointtransfer.study.data_cells import Normals, Selection
from pointtransfer.study.datasets import resolve_datasets
from pointtransfer.study.schema import Config
from pointtransfer.study.training_cells import Encoder, Pretraining, Transfer

SOURCE_ONLY = "shapenet"  # never a target, so all of it may be trained on


class Study:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = Path("results") / config.name
        self.datasets = resolve_datasets(config)
        self._training_splits = (
            ("train",) if config.score_on == "validation" else ("train", "validation")
        )
        self._check_grid()

    def transfers(
        self,
        backbones: Iterable[str],
        strategies: Iterable[str],
        targets: Iterable[str],
        protocols: Iterable[str],
        source: str = SOURCE_ONLY,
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
            pretraining = Pretraining(objective, shapes, self.config.pretrain, normals)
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
        splits = ("train", "validation", "test") if name == SOURCE_ONLY else self._training_splits
        return self.datasets[name].select(self.config.pretrain.points, *splits)

    def _check_grid(self) -> None:
        grid = self.config.grid
        for key, name in [("source", grid.source), *(("targets", t) for t in grid.targets)]:
            if name not in self.datasets:
                raise bad_setting(f"grid.{key}", unknown("dataset", name, self.datasets))
        if SOURCE_ONLY in grid.targets:
            raise bad_setting(
                "grid.targets",
                f"pre-training uses all of '{SOURCE_ONLY}', which leaves nothing to test on. "
                "Give its path another name to make it a target.",
            )

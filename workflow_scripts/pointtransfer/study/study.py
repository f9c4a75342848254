"""Makes the cells of a config from plain names."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from pointtransfer.data.splits import SPLITS
from pointtransfer.errors import unknown
from pointtransfer.study.analysis_cells import Embedding, GradientNorms
from pointtransfer.study.components import DEPTHS, SCRATCH, WITH_NORMALS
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
        regularised: Iterable[int | str] = (),
    ) -> tuple[Transfer, ...]:
        """Every combination, for every seed, with the scratch control whether named or not."""
        encoders = self._encoders(backbones, strategies, source, regularised)
        cells = (
            self._transfer(encoder, target, protocol, layer)
            for encoder, target, protocol, layer in product(encoders, targets, protocols, layers)
        )
        return tuple(dict.fromkeys(cells))

    def gradients(
        self,
        backbones: Iterable[str],
        strategies: Iterable[str],
        targets: Iterable[str],
        source: str = MAIN_SOURCE,
    ) -> tuple[GradientNorms, ...]:
        points = self.config.analysis.points
        selections = [
            self.datasets[name].select(points, *self._training_splits) for name in targets
        ]
        return tuple(
            GradientNorms(encoder, shapes, shapes)
            for encoder, shapes in product(
                self._encoders(backbones, strategies, source), selections
            )
        )

    def embeddings(
        self, backbones: Iterable[str], strategies: Iterable[str], target: str
    ) -> tuple[Embedding, ...]:
        """Of the first seed alone, since pictures cannot be averaged."""
        dataset, points = self.datasets[target], self.config.analysis.points
        shapes = dataset.select(points, self.config.score_on)
        training = dataset.select(points, *self._training_splits)
        encoders = self._encoders(backbones, strategies, MAIN_SOURCE)
        first = [encoder for encoder in encoders if encoder.seed == self.config.seeds[0]]
        return tuple(Embedding(encoder, shapes, training) for encoder in first)

    def _encoders(
        self,
        backbones: Iterable[str],
        strategies: Iterable[str],
        source: str,
        regularised: Iterable[int | str] = (),
    ) -> list[Encoder]:
        config, layers = self.config, tuple(regularised) or [self.config.regularised_layer]
        encoders = []
        for backbone, strategy, layer in product(backbones, [SCRATCH, *strategies], layers):
            number = DEPTHS[backbone] if layer == "output" else int(layer)
            plan = None if strategy == SCRATCH else self._pretraining(strategy, source, number)
            encoders += [
                Encoder(self.results, backbone, config.width, s, plan) for s in config.seeds
            ]
        return list(dict.fromkeys(encoders))

    def _pretraining(self, strategy: str, source: str, layer: int) -> Pretraining:
        shapes, regularised = self._source(source), strategy.endswith(WITH_NORMALS)
        return Pretraining(
            objective=strategy.removesuffix(WITH_NORMALS),
            source=shapes,
            schedule=self.config.pretrain,
            normals=Normals(shapes.prepared) if regularised else None,
            regularised_layer=layer if regularised else None,
            avoids=self._avoided_by(source),
        )

    def _transfer(self, encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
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

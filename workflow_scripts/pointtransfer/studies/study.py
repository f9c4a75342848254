"""Makes the cells of a config from plain names."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pointtransfer.cells.analysis import Embedding, GradientNorms
from pointtransfer.cells.data import IMAGES, Normals, Selection
from pointtransfer.cells.images import (
    IMAGE_BACKBONE,
    IMAGE_PIXELS,
    STAND_IN_PIXELS,
    STAND_IN_WIDTH,
    ImageEncoder,
    ImageExtraction,
)
from pointtransfer.cells.training import Encoder, Pretraining, Variant
from pointtransfer.cells.transfer import Svm, Transfer
from pointtransfer.config.schedules import Magnitudes, Sampling, Schedule
from pointtransfer.config.schema import Config, Network
from pointtransfer.data.splits import SPLITS
from pointtransfer.registry.components import (
    LAST_LAYER,
    NETWORKS,
    NO_PRETRAINING,
    SCRATCH,
    STRATEGIES,
    WITH_NORMALS,
)
from pointtransfer.registry.plugins import PluginModel
from pointtransfer.registry.specs import BackboneSpec, StrategySpec
from pointtransfer.registry.tasks import Task
from pointtransfer.studies.datasets import Resolved, resolve_datasets
from pointtransfer.studies.plugins import (
    at_shipped_width,
    find_plugins,
    find_shipped,
    find_weights,
    fits,
    model_of,
    specs_of,
)
from pointtransfer.studies.recipes import recipe_for

MAIN_SOURCE = "shapenet"  # the study pre-trains on all of it, whatever its splits


class Study:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = Path("results") / config.name
        self.datasets = resolve_datasets(config)
        self.plugins = find_plugins(config)
        self._specs: dict[str, Any] = {**NETWORKS, **STRATEGIES, **specs_of(config)}
        self._specs[SCRATCH] = NO_PRETRAINING
        first_held_out = SPLITS.index(self.config.score_on)
        self._training_splits, self._held_out = SPLITS[:first_held_out], SPLITS[first_held_out:]

    def under(self, config: Config) -> "Study":
        """With other settings, as a sweep makes them. Files are not read again without need."""
        other = copy.copy(self)
        other.config = config
        if config.datasets != self.config.datasets:
            other.datasets = resolve_datasets(config)
        return other

    def transfers(
        self,
        backbones: Sequence[str],
        strategies: Sequence[str],
        targets: Sequence[str],
        protocols: Sequence[str],
        source: str = MAIN_SOURCE,
        layers: Sequence[str] = ("last",),
        regularised: Sequence[int | str] = (),
    ) -> tuple[Transfer, ...]:
        """Every combination, for every seed, with the scratch control whether named or not."""
        cells = []
        for backbone, target in product(backbones, targets):
            task = self.task_on(target)
            network = dict(self.backbone(backbone).for_tasks).get(task.form or task.name, backbone)
            encoders = self._encoders(
                [network], strategies, source, regularised, network != backbone
            )
            possible = [name for name in protocols if name in task.protocol_names]
            for encoder, protocol, layer in product(encoders, possible, layers):
                cells.append(self.transfer(encoder, target, protocol, layer))
        return tuple(dict.fromkeys(cells))

    def transfer(
        self, encoder: Encoder, target: str, protocol: str, layer: str = "last"
    ) -> Transfer:
        study = self._with_recipe(encoder.backbone, target)
        return resolve_name(self.task_on(target).cell)(study, encoder, target, protocol, layer)

    def _with_recipe(self, backbone: str, target: str) -> "Study":
        config, family = self.config, self.backbone(backbone).variant_of or backbone
        is_wanted = (self._network(backbone).recipe or config.recipe) == "published"
        if not (is_wanted and (recipe := recipe_for(family, target))):
            return self
        return self.under(config.but(finetune=config.finetune.but(**recipe.settings)))

    def task_on(self, target: str) -> Task:
        task = self.datasets[target].task
        assert task
        return task

    def backbone(self, name: str) -> BackboneSpec:
        return self._specs[name]

    def strategy(self, name: str) -> StrategySpec:
        """With the regulariser or without."""
        return self._specs[name.removesuffix(WITH_NORMALS)]

    def on_validation(self) -> "Study":
        """The same study under `score_on: validation`, without listing its datasets again."""
        study = copy.copy(self)
        study._training_splits, study._held_out = SPLITS[:1], SPLITS[1:]
        return study

    def image_control(self) -> tuple[Transfer, ...]:
        stands_in = bool(self.config.generated)
        size, width = (STAND_IN_PIXELS, STAND_IN_WIDTH) if stands_in else (IMAGE_PIXELS, 1.0)
        training, scored = self.split(IMAGES, size)
        cells = []
        for trained, seed, layer in product((False, True), self.config.seeds, ("first", "last")):
            stand_in = size if stands_in and trained else None
            encoder = ImageEncoder(
                self.results, IMAGE_BACKBONE, width, seed, None, (), None, trained, stand_in
            )
            sampling = Sampling(points=size)
            features = ImageExtraction(encoder, training, scored, ())
            cells.append(
                Svm(encoder, training, scored, "svm", sampling, layer, False, (), features)
            )
        return tuple(cells)

    def gradients(
        self,
        backbones: Sequence[str],
        strategies: Sequence[str],
        targets: Sequence[str],
        source: str = MAIN_SOURCE,
    ) -> tuple[GradientNorms, ...]:
        cells = []
        for encoder, target in product(self._encoders(backbones, strategies, source), targets):
            points = self.stage("analysis", encoder.backbone).points
            shapes = self.datasets[target].select(points, *self._training_splits)
            cells.append(GradientNorms(encoder, shapes, shapes))
        return tuple(cells)

    def embeddings(
        self,
        backbones: Sequence[str],
        strategies: Sequence[str],
        target: str,
        source: str = MAIN_SOURCE,
    ) -> tuple[Embedding, ...]:
        """Of the first seed alone, since pictures cannot be averaged."""
        return tuple(
            Embedding(svm.encoder, svm.scored_on, svm.fitted_on, svm.features)
            for svm in self.transfers(backbones, strategies, [target], ["svm"], source)
            if isinstance(svm, Svm) and self.is_first_seed(svm.encoder)
        )

    def seeds(self, backbone: str) -> tuple[int, ...]:
        return self._network(backbone).seeds or self.config.seeds

    def is_first_seed(self, encoder: Encoder) -> bool:
        return encoder.seed == self.seeds(encoder.backbone)[0]

    def _encoders(
        self,
        backbones: Sequence[str],
        strategies: Sequence[str],
        source: str,
        regularised: Sequence[int | str] = (),
        stands_in: bool = False,  # a variant, for the backbone that was asked for
    ) -> list[Encoder]:
        layers = tuple(regularised) or [self.config.regularised_layer]
        encoders: list[Encoder] = []
        for backbone, strategy, layer in product(backbones, [SCRATCH, *strategies], layers):
            if not fits(self.config, strategy, backbone):
                continue
            number = (
                self.backbone(backbone).depth or LAST_LAYER if layer == "output" else int(layer)
            )
            own = self.config.defaults_of(self.strategy(strategy))
            schedule = self.stage("pretrain", backbone).but(**own)
            is_alone = bool(self.backbone(backbone).variant_of) and not stands_in
            made = self.encoders_of(backbone, strategy, source, schedule, number)
            encoders += (replace(one, stands_alone=True) if is_alone else one for one in made)
        return list(dict.fromkeys(encoders))

    def encoders_of(
        self,
        backbone: str,
        strategy: str,
        source: str,
        schedule: Schedule,
        regularised: int = 0,
        marks: Variant = (),
    ) -> list[Encoder]:
        """One for each seed."""
        config, plan, own = self.config, None, self._own(backbone)
        weights = config.weights.get(strategy)
        outside = find_weights(strategy, weights) if weights else None
        shipped = find_shipped(strategy, backbone)
        if strategy != SCRATCH and not (outside or shipped):
            plan = self._pretraining(strategy, source, schedule, regularised, marks)
        width = self._network(backbone).width or config.width
        width = 1.0 if own and own.module else width  # its size is in its own settings
        voxel = config.voxel if self.backbone(backbone).on_voxels else None
        engines = config.engines.alternatives(
            "neighbours", "gpu_kernels", *["sparse"] * bool(voxel)
        )
        given: dict[str, Any] = {"own": own, "outside": outside, "shipped": shipped}
        return [
            Encoder(self.results, backbone, width, seed, plan, engines, voxel, **given)
            for seed in self.seeds(backbone)
        ]

    def split(self, target: str, points: int) -> tuple[Selection, Selection]:
        """What a protocol fits on, and what it is scored on."""
        select = self.datasets[target].select
        return select(points, *self._training_splits), select(points, self._held_out[0])

    def _own(self, name: str) -> PluginModel | None:
        if not (model := self.config.plugins.get(name)):
            return None
        return model_of(model, self.plugins[name], self._specs[name])

    def _network(self, backbone: str) -> Network:
        networks, family = self.config.networks, self.backbone(backbone).variant_of or backbone
        network = networks.get(backbone) or networks.get(family, Network())
        network = at_shipped_width(self.config, backbone, network)
        own = self.config.plugins.get(backbone)
        return network.but(points=own.points) if own and own.points else network

    def stage(self, name: str, backbone: str, on_shapes: bool = True) -> Any:
        """The settings of a stage, such as "pretrain" or "svm", as they hold for this backbone."""
        network = self._network(backbone)
        own = {
            "points": network.points if on_shapes else None,
            "epochs": getattr(network.epochs, name, None),
            "lr": getattr(network.lr, name, None),
        }
        return getattr(self.config, name).but(**{k: v for k, v in own.items() if v})

    def _pretraining(
        self, strategy: str, source: str, schedule: Schedule, layer: int, marks: Variant
    ) -> Pretraining:
        shapes, regularised = self._source(source, schedule.points), strategy.endswith(WITH_NORMALS)
        engines = self.config.engines.alternatives("normals")
        spec = self.strategy(strategy)
        return Pretraining(
            objective=spec.name,
            source=shapes,
            schedule=Schedule.part_of(schedule),
            magnitudes=Magnitudes.part_of(schedule, spec.magnitudes),
            own=self._own(spec.name),
            normals=Normals(shapes.prepared, engines) if regularised else None,
            regularised_layer=layer if regularised else None,
            avoids=self._avoided_by(source, schedule.points),
            marks=marks,
        )

    def _source(self, name: str, points: int) -> Selection:
        dataset = self.datasets[name]
        # A view keeps half of a depth frame's points. Lidar scans are kept whole.
        points = {"depth videos": 2 * points, "drives": 0}.get(dataset.holds, points)
        is_all_used = name == MAIN_SOURCE or dataset.holds != "shapes"
        return dataset.select(points, *(SPLITS if is_all_used else self._training_splits))

    def _avoided_by(self, source: str, points: int) -> tuple[Selection, ...]:
        """Only targets that may overlap with it, since adding one of those reruns pre-training."""
        own, grid = self.datasets[source], self.config.grid

        def may_overlap(target: Resolved) -> bool:
            if target.holds != "shapes" or own.holds != "shapes":
                return False
            if source == MAIN_SOURCE and own.origin.layout.startswith(MAIN_SOURCE):
                return target.origin.layout.startswith(MAIN_SOURCE)
            # A source's own splits keep it from its own held-out shapes.
            return source == MAIN_SOURCE or target.origin != own.origin

        targets = [self.datasets[name] for name in sorted(grid.targets) if source == grid.source]
        # Cross-validation scores the training shapes too.
        is_all_scored = self.config.answer.folds and "validation" in self._held_out
        splits = SPLITS if is_all_scored else self._held_out
        return tuple(t.select(points, *splits) for t in targets if may_overlap(t))

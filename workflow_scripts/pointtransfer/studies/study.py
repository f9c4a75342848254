"""Makes the cells of a config from plain names."""

import copy
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pointtransfer.cells.analysis import Embedding, GradientNorms
from pointtransfer.cells.data import (
    DRIVES,
    IMAGES,
    SCANS,
    SEGMENTED,
    Normals,
    Origin,
    Selection,
)
from pointtransfer.cells.images import (
    IMAGE_BACKBONE,
    IMAGE_PIXELS,
    STAND_IN_PIXELS,
    STAND_IN_WIDTH,
    ImageEncoder,
    ImageExtraction,
)
from pointtransfer.cells.training import (
    Encoder,
    Extraction,
    Pretraining,
    Segmentation,
    Svm,
    Transfer,
    Variant,
)
from pointtransfer.config.schema import Config, Magnitudes, Network, Sampling, Schedule, Section
from pointtransfer.data.splits import SPLITS
from pointtransfer.registry.components import (
    DEPTHS,
    FOR_SEGMENTATION,
    LAST_LAYER,
    MAGNITUDES,
    ON_STRL_VIEWS,
    SCRATCH,
    WITH_NORMALS,
    family_of,
)
from pointtransfer.registry.plugins import PluginModel
from pointtransfer.studies.datasets import resolve_datasets
from pointtransfer.studies.plugins import find_plugins

MAIN_SOURCE = "shapenet"  # the study pre-trains on all of it, whatever its splits

Part = TypeVar("Part", bound=Section)


class Study:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = Path("results") / config.name
        self.datasets = resolve_datasets(config)
        self.plugins = find_plugins(config)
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
            is_rooms = self.datasets[target].origin.layout in SEGMENTED
            network = FOR_SEGMENTATION.get(backbone, backbone) if is_rooms else backbone
            encoders = self._encoders([network], strategies, source, regularised)
            for encoder, protocol, layer in product(encoders, protocols, layers):
                if not is_rooms:
                    cells.append(self._transfer(encoder, target, protocol, layer))
                elif protocol != "svm":
                    cells.append(self._segmentation(encoder, target, protocol))
        return tuple(dict.fromkeys(cells))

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
            points = self._stage("analysis", encoder.backbone).points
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
    ) -> list[Encoder]:
        layers = tuple(regularised) or [self.config.regularised_layer]
        encoders = []
        for backbone, strategy, layer in product(backbones, [SCRATCH, *strategies], layers):
            number = DEPTHS.get(backbone, LAST_LAYER) if layer == "output" else int(layer)
            schedule = self._stage("pretrain", backbone)
            if strategy.removesuffix(WITH_NORMALS) in ON_STRL_VIEWS:
                schedule = schedule.model_copy(update=self.config.for_strl_views)
            encoders += self.encoders_of(backbone, strategy, source, schedule, number)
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
        if strategy != SCRATCH:
            plan = self._pretraining(strategy, source, schedule, regularised, marks)
        width = self._network(backbone).width or config.width
        voxel = config.voxel if backbone == "minkowski" else None
        engines = config.engines.alternatives(
            "neighbours", "gpu_kernels", *["sparse"] * bool(voxel)
        )
        return [
            Encoder(self.results, backbone, width, seed, plan, engines, voxel, own=own)
            for seed in self.seeds(backbone)
        ]

    def split(self, target: str, points: int) -> tuple[Selection, Selection]:
        """What a protocol fits on, and what it is scored on."""
        select = self.datasets[target].select
        return select(points, *self._training_splits), select(points, self._held_out[0])

    def _own(self, name: str) -> PluginModel | None:
        if not (model := self.config.plugins.get(name)):
            return None
        return PluginModel(self.plugins[name], tuple(sorted(model.settings.items())), model.cost)

    def _network(self, backbone: str) -> Network:
        return self.config.networks.get(family_of(backbone), Network())

    def _stage(self, name: str, backbone: str) -> Any:
        """The settings of a stage, such as "pretrain" or "svm", as they hold for this backbone."""
        network = self._network(backbone)
        own = {
            "points": None if name == "segment" else network.points,
            "epochs": getattr(network.epochs, name, None),
            "lr": getattr(network.lr, name, None),
        }
        return getattr(self.config, name).model_copy(update={k: v for k, v in own.items() if v})

    def _pretraining(
        self, strategy: str, source: str, schedule: Schedule, layer: int, marks: Variant
    ) -> Pretraining:
        shapes, regularised = self._source(source, schedule.points), strategy.endswith(WITH_NORMALS)
        engines = self.config.engines.alternatives("normals")
        objective = strategy.removesuffix(WITH_NORMALS)
        model = self.config.plugins.get(objective)
        reads = model.magnitudes if model else MAGNITUDES.get(objective)
        return Pretraining(
            objective=objective,
            source=shapes,
            schedule=_part(Schedule, schedule),
            magnitudes=_part(Magnitudes, schedule, reads),
            own=self._own(objective),
            normals=Normals(shapes.prepared, engines) if regularised else None,
            regularised_layer=layer if regularised else None,
            avoids=self._avoided_by(source, schedule.points),
            marks=marks,
        )

    def _transfer(self, encoder: Encoder, target: str, protocol: str, layer: str) -> Transfer:
        dataset, schedule = self.datasets[target], self._stage(protocol, encoder.backbone)
        training, scored = self.split(target, schedule.points)
        if protocol == "svm":
            features = Extraction(encoder, training, scored, ())
            return Svm(encoder, training, scored, protocol, schedule, layer, False, (), features)
        rotate = dataset.origin.layout == "scanobjectnn"
        return Transfer(encoder, training, scored, protocol, schedule, None, rotate, ())

    def _segmentation(self, encoder: Encoder, target: str, protocol: str) -> Segmentation:
        training, scored = self.split(target, 0)
        # Each cell keeps only the settings of its own kind, blocks or voxels.
        rooms, voxel = self._stage("segment", encoder.backbone), None
        schedule = _part(Schedule, rooms)
        if encoder.voxel:
            schedule = schedule.model_copy(update={"points": 0, "batch_size": rooms.rooms_a_batch})
            voxel = rooms.voxel
        return Segmentation(encoder, training, scored, protocol, schedule, None, False, (), voxel)

    def _source(self, name: str, points: int) -> Selection:
        if self.datasets[name].origin.layout == SCANS:  # a view keeps half of a frame's points
            return self.datasets[name].select(2 * points, *SPLITS)
        if self.datasets[name].origin.layout == DRIVES:  # whole sweeps; no held-out drive is read
            return self.datasets[name].select(0, *SPLITS)
        splits = SPLITS if name == MAIN_SOURCE else self._training_splits
        return self.datasets[name].select(points, *splits)

    def _avoided_by(self, source: str, points: int) -> tuple[Selection, ...]:
        """Only targets that may overlap with it, since adding one of those reruns pre-training."""
        own, grid = self.datasets[source].origin, self.config.grid

        def may_overlap(target: Origin) -> bool:
            if target.layout in SEGMENTED or own.layout == SCANS:
                return False
            if source == MAIN_SOURCE and own.layout.startswith("shapenet"):
                return target.layout.startswith("shapenet")
            # A source's own splits keep it from its own held-out shapes.
            return source == MAIN_SOURCE or target != own

        targets = [self.datasets[name] for name in sorted(grid.targets) if source == grid.source]
        return tuple(t.select(points, *self._held_out) for t in targets if may_overlap(t.origin))


def _part(kind: type[Part], section: Section, keys: Iterable[str] | None = None) -> Part:
    """Only these keys of the section, so that the others leave a cell as it is."""
    return kind(**section.model_dump(include=set(kind.model_fields if keys is None else keys)))

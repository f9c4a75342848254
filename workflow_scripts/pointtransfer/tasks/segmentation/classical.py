"""A segmenter with no network: a forest on hand-made features, smoothed along surfaces."""

import json
import logging
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pointtransfer.core.progress import with_progress
from pointtransfer.data.rooms.prepared import UNLABELLED, Cloud, Scenes
from pointtransfer.data.rooms.spacing import voxel_for
from pointtransfer.tasks.forest import Forest, fit_forest
from pointtransfer.tasks.segmentation.features import (
    COLOUR,
    GEOMETRY,
    INPUTS,
    VERSION,
    Features,
    features_of,
    inputs_of,
)
from pointtransfer.tasks.segmentation.outcomes import class_sizes, confusion_of, mean_iou

log = logging.getLogger(__name__)

TREES, TRAINING_POINTS, LEAF_POINTS = 100, 100_000, 3
BALANCE = 0.8  # a point is drawn with a chance of its class's size to minus this power
MOST_POINTS = 4_000_000  # whose features are taken, in tiles spread over the training scenes
# Settings are chosen by cross-validation within the training tiles, with smaller forests.
FOLDS, TRIAL_TREES, TRIAL_POINTS, TRIAL_SCORED_POINTS = 3, 16, 25_000, 450_000
SMOOTHINGS = (0, 60)  # steps
EVENINGS = (0.0, 0.25, 0.5)  # shares are divided by their class's share of the draw, to this power


class Settings(NamedTuple):
    inputs: Sequence[str]  # beside the geometry
    smoothing: int
    evening: float


class Classical(NamedTuple):
    forest: Forest
    drawn: np.ndarray  # (classes,): the points of each that it was fitted on
    voxel: float  # in blocks
    settings: Settings

    @classmethod
    def fitted(cls, scenes: Scenes, chosen: np.ndarray, seed: int) -> "Classical":
        """On the labelled points of these tiles, with settings that are chosen on them alone."""
        chosen = chosen[_spread(scenes, chosen, MOST_POINTS)]
        inputs, classes = inputs_of(scenes), len(scenes.classes)
        voxel = voxel_for(scenes.tile(tile).points for tile in chosen)
        draw, scored = _described(scenes, chosen, voxel, inputs, np.random.default_rng(seed))
        settings = _best_settings(draw, scored, inputs, classes, seed)
        log.info("The forest reads: %s", ", ".join([GEOMETRY, *settings.inputs]))
        fitted = draw.fitted(np.arange(len(draw.labels)), settings.inputs, classes, TREES, seed)
        return cls(*fitted, voxel, settings)

    def shares(self, tile: Cloud) -> np.ndarray:
        """(points, classes), which sum to 1 for each point."""
        features = features_of(tile, self.voxel, self.settings.inputs)
        votes = features.smoothed(self.forest.shares(features.values), self.settings.smoothing)
        shares = _evened(votes, self.drawn, self.settings.evening)
        return (shares / shares.sum(1, keepdims=True))[features.places]

    @property
    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """Its arrays, and its notes."""
        notes = {"feature_version": str(VERSION), "feature_voxel": str(self.voxel)}
        inputs = self.settings.inputs
        notes["colours"] = "yes" if COLOUR in inputs else "no"
        notes["channels"] = json.dumps([one for name in inputs for one in INPUTS.get(name, ())])
        notes |= {name: json.dumps(value) for name, value in self.settings._asdict().items()}
        return self.forest._asdict() | {"drawn": self.drawn}, notes

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], notes: Mapping[str, str]) -> "Classical":
        if notes["feature_version"] != str(VERSION):
            raise ValueError("a newer pointtransfer wrote it")
        forest = Forest(*(arrays[name] for name in Forest._fields))
        settings = Settings(*(json.loads(notes[name]) for name in Settings._fields))
        return cls(forest, arrays["drawn"], float(notes["feature_voxel"]), settings)


class _Draw(NamedTuple):
    """Some labelled points, in random order."""

    values: np.ndarray
    inputs: np.ndarray  # what each column of `values` stems from
    labels: np.ndarray
    folds: np.ndarray

    def fitted(
        self, rows: np.ndarray, inputs: Sequence[str], classes: int, trees: int, seed: int
    ) -> tuple[Forest, np.ndarray]:
        values = self.values[np.ix_(rows, np.isin(self.inputs, [GEOMETRY, *inputs]))]
        size = {"n_estimators": trees, "min_samples_leaf": LEAF_POINTS}
        forest = fit_forest(values, self.labels[rows], classes, seed, **size)
        return forest, np.bincount(self.labels[rows], minlength=classes)


class _Scored(NamedTuple):
    """A whole tile, for smoothing needs all of it."""

    fold: int
    features: Features
    labels: np.ndarray


def _described(
    scenes: Scenes,
    chosen: np.ndarray,
    voxel: float,
    inputs: Sequence[str],
    rng: np.random.Generator,
) -> tuple[_Draw, list[_Scored]]:
    sizes = class_sizes(scenes, chosen).clip(1)
    chances = np.zeros(UNLABELLED + 1)
    chances[: len(sizes)] = TRAINING_POINTS * sizes**-BALANCE / (sizes ** (1 - BALANCE)).sum()
    # Neighbours by name are the likeliest to show one place, so they share a fold.
    folds = np.arange(len(chosen)) * FOLDS // len(chosen)
    is_scored = _spread(scenes, chosen, TRIAL_SCORED_POINTS)
    drawn, scored = [], []
    for place in with_progress(range(len(chosen)), len(chosen), "Describing tiles"):
        features = features_of(scenes.tile(chosen[place]), voxel, inputs)
        labels = np.asarray(scenes.labels[slice(*scenes.bounds[chosen[place]])])
        taken = np.flatnonzero(rng.random(len(labels)) < chances[labels])
        values = features.values[features.places[taken]]
        drawn.append((values, labels[taken], np.full(len(taken), folds[place])))
        scored += [_Scored(folds[place], features, labels)] * int(is_scored[place])
    values, labels, in_folds = map(np.concatenate, zip(*drawn, strict=True))
    order = rng.permutation(len(labels))
    return _Draw(values[order], features.inputs, labels[order], in_folds[order]), scored


def _spread(scenes: Scenes, chosen: np.ndarray, points: int) -> np.ndarray:
    """Marks evenly spaced tiles that hold about so many points, and one of each class."""
    total = np.diff(scenes.bounds[chosen]).sum()
    marked = np.zeros(len(chosen), bool)
    count = min(len(chosen), max(FOLDS, len(chosen) * points // total))
    marked[np.linspace(0, len(chosen) - 1, count).round().astype(int)] = True
    sizes = np.array([class_sizes(scenes, chosen[[place]]) for place in range(len(chosen))])
    marked[sizes.argmax(0)[~sizes[marked].any(0) & sizes.any(0)]] = True
    return marked


def _best_settings(
    draw: _Draw, scored: Sequence[_Scored], inputs: Sequence[str], classes: int, seed: int
) -> Settings:
    """Of every input, and of all but one. With a single tile there is nothing to choose by."""
    folds = [fold for fold in {tile.fold for tile in scored} if (draw.folds != fold).any()]
    subsets = [tuple(name for name in inputs if name != left) for left in ("", *inputs)]
    confusions: dict[Settings, np.ndarray] = {}
    for own, fold in product(subsets, folds):
        rows = np.flatnonzero(draw.folds != fold)[:TRIAL_POINTS]
        forest, drawn = draw.fitted(rows, own, classes, TRIAL_TREES, seed)
        for _, features, labels in (tile for tile in scored if tile.fold == fold):
            votes = forest.shares(features.of(own))
            smoothed = {steps: features.smoothed(votes, steps) for steps in SMOOTHINGS}
            for settings in (Settings(own, *rest) for rest in product(SMOOTHINGS, EVENINGS)):
                best = _evened(smoothed[settings.smoothing], drawn, settings.evening).argmax(1)
                counts = confusion_of(labels, best[features.places], classes)
                confusions[settings] = confusions.get(settings, 0) + counts
    scores = {settings: mean_iou(counts) for settings, counts in confusions.items()}
    log.debug("Cross-validated mIoU: %s", scores)
    return max(scores, key=scores.__getitem__, default=Settings(inputs, 0, 0.0))


def _evened(votes: np.ndarray, drawn: np.ndarray, power: float) -> np.ndarray:
    return votes * (drawn.clip(1) ** -power).astype(np.float32)

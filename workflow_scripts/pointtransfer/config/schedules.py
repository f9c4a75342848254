"""How each stage of training is set."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pointtransfer.config.section import Section
from pointtransfer.config.values import (
    DISTINCT,
    LIST,
    NUMBER,
    BatchSize,
    Count,
    Points,
    Positive,
    Precision,
    Share,
    one_of,
)

AUGMENTATIONS = ("none", "scale", "shift", "rotate", "tilt", "jitter", "dropout")
Augmentation = Annotated[str, one_of("augmentation", AUGMENTATIONS)]


class Sampling(Section):
    points: Points


class SvmSettings(Sampling):
    c: Positive | None = None  # the cost of a margin violation; unset, it is 1


class ProtocolSettings(Section):
    """Mostly of `knn` and `few_shot`, which read the SVM's features, and of `robustness`."""

    neighbours: Count = 20
    ways: Annotated[
        tuple[Annotated[int, Field(ge=2), NUMBER], ...], Field(min_length=1), LIST, DISTINCT
    ] = (5, 10)
    shots: Annotated[tuple[Count, ...], Field(min_length=1), LIST, DISTINCT] = (10, 20)
    episodes: Annotated[int, Field(ge=1, le=10_000), NUMBER] = 100
    robustness_of: Annotated[str, one_of("protocol", ("finetune", "probe", "svm"))] = "finetune"
    class_mean: bool = False  # whether that accuracy stands beside the overall one


class Schedule(Sampling):
    epochs: Count
    batch_size: BatchSize
    optimizer: Annotated[str, one_of("optimizer", ("adam", "adamw", "sgd", "lars"))]
    lr: Positive
    lr_curve: Annotated[str, one_of("curve", ("cosine", "steps", "one_cycle"))] = "cosine"
    clip_norm: Positive | None = None
    last_lr_share: Share = 0
    label_smoothing: Share = 0
    precision: Precision = "float32"
    weight_decay: Annotated[float, Field(ge=0), NUMBER]
    decay_weights_only: bool = False  # and not the norms' scales, nor any bias
    warmup_share: Annotated[float, Field(ge=0, lt=1), NUMBER] = 0
    backbone_lr: Positive | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1), NUMBER] | None = None
    # Of a classifier's training shapes, in this order. Unset, they are the study's.
    augmentations: Annotated[tuple[Augmentation, ...], Field(min_length=1), LIST] | None = None

    @property
    def augments(self) -> bool:
        """Whether a classifier's training shapes change from epoch to epoch."""
        return self.augmentations != ("none",)

    @model_validator(mode="after")
    def _warms_up_once(self) -> Self:
        if self.warmup_share and self.lr_curve == "one_cycle":
            raise ValueError("'one_cycle' has a warm-up of its own, so leave 'warmup_share' at 0.")
        return self


class Magnitudes(Section):
    """Of pre-training's views. A strategy's spec says which it reads."""

    crop: Annotated[float, Field(ge=0.1, le=1), NUMBER] = 0.5
    scaling: Annotated[float, Field(ge=1, le=10), NUMBER] = 1.25
    rotation: Annotated[float, Field(ge=0, le=180), NUMBER] = 45.0
    shift: Annotated[float, Field(ge=0, le=10), NUMBER] = 0.5
    masked: Annotated[float, Field(ge=0, le=0.9), NUMBER] = 0.5
    box_chance: Share = 0.5
    jitter: Share = 0.01
    dropped: Share = 0.875


Magnitude = Annotated[str, one_of("magnitude", Magnitudes.model_fields)]


class PretrainSchedule(Schedule, Magnitudes):
    pass


class DetectorSchedule(Schedule):
    augment: bool = True

    @model_validator(mode="after")
    def _has_no_layers_to_decay(self) -> Self:
        if self.layer_decay:
            raise ValueError("a detector takes no 'layer_decay'. It can take a 'backbone_lr'.")
        return self


class LidarSchedule(DetectorSchedule):
    """`points` counts the keypoints: the voxels take every point."""

    proposals: Annotated[int, Field(ge=2, le=1024), NUMBER]
    voxel: Annotated[float, Field(ge=0.02, le=0.4), NUMBER]
    ahead: Annotated[float, Field(ge=5, le=150), NUMBER]
    aside: Annotated[float, Field(ge=5, le=80), NUMBER]

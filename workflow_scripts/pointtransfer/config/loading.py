"""Lays what the user wrote over a scale's defaults, and checks the whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pointtransfer.config.schema import DETECTION_STAGES, Config
from pointtransfer.core.errors import UserError, unknown

SCALES: dict[str, dict] = yaml.safe_load(Path(__file__).with_name("scales.yaml").read_bytes())
_SAMPLED = ("pretrain", "finetune", "probe", "svm", "analysis", "parts")
_STRL_ON_SHAPES = ("strl_pointnet", "strl_dgcnn", "strl_finetune")
_ON_SCENES = ("segment", "strl_scenes", "strl_segment", *DETECTION_STAGES)
_FOR_EVERY_STAGE = {
    "points": (*_SAMPLED, *_STRL_ON_SHAPES),
    "precision": ("pretrain", "finetune", "probe", "parts", *_STRL_ON_SHAPES, *_ON_SCENES),
}
_PLAIN_WORDS = {
    "tuple_type": "expected a list in square brackets",
    "model_type": "expected keys with values",
    "dict_type": "expected keys with values",
    "path_type": "expected a path",
    "too_short": "expected at least one entry",
}


def load_config(written: Mapping[str, Any]) -> Config:
    scale = written.get("scale") or "demo"
    if not isinstance(scale, str) or scale not in SCALES:
        raise bad_setting("scale", unknown("scale", scale, SCALES))
    defaults: dict[str, Any] = {"scale": scale, "name": scale, "exhibits": ["all"]}
    defaults |= SCALES[scale]
    if written.get("grid"):
        defaults["exhibits"] = ["grid"]
    defaults["networks"] = _exceptions_left(defaults.get("networks", {}), written)
    for key, stages in _FOR_EVERY_STAGE.items():
        if written.get(key) is not None:
            defaults = merge(defaults, {stage: {key: written[key]} for stage in stages})
    if scale == "paper" and written.get("generated"):
        raise bad_setting("generated", "the paper scale uses real data only.")
    try:
        config = Config.model_validate(merge(defaults, written))
    except ValidationError as error:
        faults = [f for f in error.errors() if _is_the_users(f, written)] or error.errors()
        raise UserError("\n".join(map(_describe, faults))) from None
    config._written = dict(written) if config.grid.sweep else {}
    pretrain = written.get("pretrain") or {}
    config._written_for_pretrain = frozenset(key for key in pretrain if pretrain[key] is not None)
    return config


def bad_setting(key: str, cause: str) -> UserError:
    return UserError(_line(key, cause))


def _line(key: str, cause: str) -> str:
    return f"config: {key}: {cause}" if key else f"config: {cause}"


def merge(
    defaults: Mapping[str, Any], written: Mapping[str, Any], keeps_empty: bool = False
) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in written.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, Mapping) else {}, value, keeps_empty)
        elif value is not None or keeps_empty:  # a key with nothing after it keeps its default
            merged[key] = value
    return merged


def _exceptions_left(networks: Mapping[str, dict], written: Mapping[str, Any]) -> dict[str, dict]:
    """A scale's exceptions for single backbones give way to what the user sets."""
    sections = [written, *(written.get(stage) for stage in _SAMPLED)]
    taken = {key for s in sections if isinstance(s, Mapping) for key in s if s[key] is not None}
    if "answer" in str(written.get("exhibits")):  # it compares the backbones seed by seed
        taken.add("seeds")
    left = {name: {key: own[key] for key in own.keys() - taken} for name, own in networks.items()}
    return {name: own for name, own in left.items() if own}


def _is_the_users(fault: ErrorDetails, written: Mapping[str, Any]) -> bool:
    """False for the echoes of one mistake: in each copy of `points`, or in the list it emptied."""
    if fault["type"] == "too_short":
        return not fault["input"]
    return not any(
        fault["loc"][1:] == (key,) and fault["input"] == written.get(key)
        for key in _FOR_EVERY_STAGE
    )


def _describe(fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str) and part != "[key]")
    if fault["type"] == "value_error":
        return _line(key, str(fault["ctx"]["error"]))
    if fault["type"] == "missing":
        return _line(key, "needs a value.")
    cause = _PLAIN_WORDS.get(fault["type"], fault["msg"].removeprefix("Input "))
    return _line(key, f"{cause}; got {fault['input']!r}.")

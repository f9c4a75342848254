"""Lays what the user wrote over a scale's defaults, and checks the whole."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pointtransfer.errors import UserError, unknown
from pointtransfer.study.schema import DETECTION_STAGES, Config

USUAL_FILE = Path("config.yaml")
SCALES: dict[str, dict] = yaml.safe_load(Path(__file__).with_name("scales.yaml").read_bytes())
_SAMPLED = ("pretrain", "finetune", "probe", "svm", "analysis")
_STRL_ON_SHAPES = ("strl_pointnet", "strl_dgcnn", "strl_finetune")
_ON_ROOMS = ("segment", "strl_scenes", "strl_segment", *DETECTION_STAGES)
_FOR_EVERY_STAGE = {
    "points": (*_SAMPLED, *_STRL_ON_SHAPES),
    "precision": ("pretrain", "finetune", "probe", *_STRL_ON_SHAPES, *_ON_ROOMS),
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
            defaults = _merge(defaults, {stage: {key: written[key]} for stage in stages})
    if scale == "paper" and written.get("generated"):
        raise bad_setting("generated", "the paper scale uses real data only.")
    try:
        config = Config.model_validate(_merge(defaults, written))
    except ValidationError as error:
        faults = [f for f in error.errors() if _is_the_users(f, written)] or error.errors()
        raise UserError("\n".join(map(_describe, faults))) from None
    config._written = dict(written) if config.grid.sweep else {}
    pretrain = written.get("pretrain") or {}
    config._written_for_pretrain = frozenset(key for key in pretrain if pretrain[key] is not None)
    return config


def read_settings(files: Sequence[Path], typed: Mapping[str, Any]) -> dict[str, Any]:
    """This folder's config.yaml, then the other files, then what was typed after --config."""
    if not files and not USUAL_FILE.exists():
        raise UserError(
            f"there is no {USUAL_FILE} in {Path.cwd()}. Go to a study's folder, "
            "or make one with `pointtransfer init DIR`."
        )
    written: dict[str, Any] = {}
    for file in [*filter(Path.exists, [USUAL_FILE]), *files]:
        written = _merge(written, read_config(file), keeps_empty=True)
    return _composed(_merge(written, typed, keeps_empty=True))


def read_config(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
        _refuse_misreadings(file, yaml.compose(content))
        written = yaml.safe_load(content)
    except OSError as error:
        raise UserError(f"{file.absolute()}: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{file}: {error.reason} at byte {error.position}. Save it as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        raise UserError(_describe_syntax(file, error)) from None
    except ValueError as error:  # of something that looks like a date
        raise UserError(f"{file}: {error}. Put that value in quotes.") from None
    if not content.strip():
        raise UserError(f"{file} is empty. For the demo, it needs `scale: demo`.")
    if not isinstance(written, dict | None):
        raise UserError(f"{file}: expected lines of `key: value`, with a space after the colon.")
    return written or {}


def _describe_syntax(file: Path, error: yaml.MarkedYAMLError) -> str:
    marks = (mark for mark in (error.context_mark, error.problem_mark) if mark)
    lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
    cause = ", ".join(filter(None, (error.context, error.problem)))
    hint = " Use spaces, not tabs." if "'\\t'" in cause else ""
    if error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        hint += " The file has a no-break space, which YAML takes for a letter."
    return f"{file}, line {lines}: {cause}.{hint}"


def _composed(value: Any) -> Any:
    """macOS gives an accent as a character of its own. A path that exists keeps its spelling."""
    if isinstance(value, Mapping):
        return {_composed(key): _composed(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_composed, value))
    if isinstance(value, str) and not os.path.lexists(os.path.expanduser(value)):  # noqa: PTH111
        return unicodedata.normalize("NFC", value)
    return value


def _refuse_misreadings(file: Path, top: yaml.Node | None) -> None:
    """YAML readers drop the first of two equal keys in silence, and take 010 for eight."""
    waiting, visited = [top], set()
    while waiting:
        if not (node := waiting.pop()) or node in visited:
            continue
        visited.add(node)
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise _bad_node(file, key, "is set twice. Merge the two.")
                seen.add(str(key.value))
                waiting.append(value)
        elif node.tag.endswith(":int") and re.fullmatch(r"0+[1-7]\d+|.*:.*", node.value):
            raise _bad_node(file, node, "would be read as another number. Put it in quotes.")


def _bad_node(file: Path, node: yaml.Node, cause: str) -> UserError:
    return UserError(f"{file}, line {node.start_mark.line + 1}: '{node.value}' {cause}")


def bad_setting(key: str, cause: str) -> UserError:
    return UserError(_line(key, cause))


def _line(key: str, cause: str) -> str:
    return f"config: {key}: {cause}" if key else f"config: {cause}"


def _merge(
    defaults: Mapping[str, Any], written: Mapping[str, Any], keeps_empty: bool = False
) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in written.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = _merge(below if isinstance(below, Mapping) else {}, value, keeps_empty)
        elif value is not None or keeps_empty:  # a key with nothing after it keeps its default
            merged[key] = value
    return merged


def _exceptions_left(networks: Mapping[str, dict], written: Mapping[str, Any]) -> dict[str, dict]:
    """A scale's exceptions for single backbones give way to what the user sets."""
    sections = [written, *(written.get(stage) for stage in _SAMPLED)]
    taken = {key for s in sections if isinstance(s, Mapping) for key in s if s[key] is not None}
    return {name: {key: own[key] for key in own.keys() - taken} for name, own in networks.items()}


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

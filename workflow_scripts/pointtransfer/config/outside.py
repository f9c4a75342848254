"""The config's entries for what comes from outside the package: `plugins` and `weights`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, create_model, model_validator

from pointtransfer.config.schedules import Magnitude
from pointtransfer.config.section import Section
from pointtransfer.config.values import (
    DISTINCT,
    LIST,
    Colour,
    Folder,
    Label,
    Points,
    Positive,
    _scalar,
    one_of,
)
from pointtransfer.registry.plugins import ORDERS, WHOLE_MODULE

_OF_A_MODULE = ("root", "input", "layers", "feature", "points")


def _setting(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _setting(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_setting(item) for item in value]
    return None if value is None else _scalar(value)


def _tap(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:[\w-]+)*", text):
        raise ValueError(f"expected a submodule, as in conv1, sa3:1 or fc1:input; got {text!r}.")
    return text


Tap = Annotated[str, AfterValidator(_tap)]
_class_key: dict[str, Any] = {"class": (str | None, None)}  # a class body cannot spell it
_WithClass = create_model("_WithClass", __base__=Section, **_class_key)


class OwnModel(_WithClass):  # type: ignore[valid-type, misc]
    """A backbone or a strategy in a file of the user's. With `class`, it is any `nn.Module`."""

    backbone: Folder | None = None
    strategy: Folder | None = None
    settings: dict[str, Annotated[Any, BeforeValidator(_setting)]] = {}
    magnitudes: Annotated[tuple[Magnitude, ...], LIST] | None = None  # those that it reads
    label: Label | None = None
    colour: Colour | None = None
    cost: Positive = 1
    root: Folder | None = None
    input: Annotated[str, one_of("order", ORDERS)] = "channels_last"
    layers: Annotated[tuple[Tap, ...], LIST, DISTINCT] = ()
    feature: Tap = WHOLE_MODULE
    points: Points | None = None

    @property
    def path(self) -> Path:
        path = self.backbone or self.strategy
        assert path
        return path

    @property
    def class_name(self) -> str | None:
        return getattr(self, "class")

    @model_validator(mode="before")
    @classmethod
    def _one_kind(cls, values: Any) -> Any:
        is_misspelt = isinstance(values, dict) and values.keys() - cls.model_fields.keys()
        kinds = values.keys() & {"backbone", "strategy"} if isinstance(values, dict) else set()
        if len(kinds) != 1 and not is_misspelt:
            raise ValueError("expected either {backbone: FILE.py} or {strategy: FILE.py}.")
        if kinds == {"backbone"} and values.keys() & {"colour", "magnitudes"}:
            raise ValueError("only a strategy takes 'colour' and 'magnitudes'.")
        if kinds == {"strategy"} and "class" in values:
            raise ValueError("only a backbone takes 'class'.")
        return values

    @model_validator(mode="after")
    def _describes_a_module(self) -> Self:
        for key in _OF_A_MODULE:
            if key in self.model_fields_set and not self.class_name:
                raise ValueError(f"'{key}' describes a plain nn.Module, so name its 'class' too.")
        return self


class Weights(Section):
    """Pre-trained elsewhere. With `repo`, `path` is a file of that Hugging Face repository."""

    path: Folder
    backbone: str
    up: Annotated[str, one_of("up axis", ("x", "y", "z"))]
    repo: str | None = None
    revision: str | None = None
    prefix: str | None = None
    ignore: Annotated[tuple[str, ...], LIST, DISTINCT] = ()
    label: Label | None = None
    colour: Colour | None = None

    @model_validator(mode="after")
    def _revision_of_a_repo(self) -> Self:
        if self.revision and not self.repo:
            raise ValueError("'revision' is of a Hugging Face repository, so name its 'repo' too.")
        return self

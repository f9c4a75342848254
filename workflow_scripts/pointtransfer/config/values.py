"""The kinds of value that config keys take, and what is said of one that does not fit."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from pointtransfer.core.errors import unknown
from pointtransfer.registry import components


def one_of(kind: str, names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(unknown(kind, name, names))
        return name

    return AfterValidator(check)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"'{name}' names a folder, so use only letters, digits, '_', '.' and '-'.")
    return name


def _expand_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"'{path}' starts with the home folder of no known user.") from None


def _without_braces(path: Path) -> Path:
    if {"{", "}"} & set(str(path)):
        raise ValueError("Snakemake cannot write to a path that holds braces.")
    return path


def _as_list(value: Any) -> Any:
    """`--config exhibits=fig2,table2` arrives as one string."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _not_yes_or_no(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}.")
    return value


def _layer(value: Any) -> int | str:
    if value != "output" and not (str(value).isdecimal() and int(value)):
        raise ValueError(f"expected a layer's number, from 1, or 'output'; got {value!r}.")
    return value if value == "output" else int(value)


def _scalar(value: Any) -> Any:
    """YAML reads 1e-3 as text, and `--config` does so with every value inside braces."""
    if not isinstance(value, bool | int | float | str):
        raise ValueError(f"expected a number, a word, true or false; got {value!r}.")
    if not isinstance(value, str):
        return value
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}; got {text!r}.")
        return text

    return AfterValidator(check)


def _dotted(axes: Any, above: str = "") -> Any:
    """{finetune: {lr: 1}} means {finetune.lr: [1]}."""
    if not isinstance(axes, Mapping):
        return axes
    flat: dict[str, Any] = {}
    for key, values in axes.items():
        if isinstance(values, Mapping):
            more = _dotted(values, f"{above}{key}.")
        else:
            more = {f"{above}{key}": [values] if isinstance(values, int | float) else values}
        if twice := more.keys() & flat.keys():
            raise ValueError(f"'{twice.pop()}' is set twice.")
        flat |= more
    return flat


NUMBER = BeforeValidator(_not_yes_or_no)
DISTINCT = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
LIST = BeforeValidator(_as_list)

Name = Annotated[str, AfterValidator(_folder_name)]
Names = Annotated[tuple[str, ...], Field(min_length=1), LIST, DISTINCT]
Folder = Annotated[Path, AfterValidator(_expand_home)]
OutputFolder = Annotated[Folder, AfterValidator(_without_braces)]
Count = Annotated[int, Field(ge=1), NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
Share = Annotated[float, Field(ge=0, le=1), NUMBER]
BatchSize = Annotated[int, Field(ge=2), NUMBER]  # batch norm needs two shapes
BatchSizes = Annotated[tuple[BatchSize, ...], Field(min_length=1), DISTINCT]
Points = Annotated[int, Field(ge=8, le=65_536), NUMBER]
Width = Annotated[float, Field(gt=0, le=8), NUMBER]
Voxel = Annotated[float, Field(ge=0.005, le=1), NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**31), NUMBER]
Seeds = Annotated[tuple[Seed, ...], Field(min_length=1), DISTINCT]
Fractions = Annotated[tuple[Annotated[float, Field(gt=0, lt=1), NUMBER], ...], LIST, DISTINCT]
Factors = Annotated[tuple[Annotated[float, Field(gt=0, le=100), NUMBER], ...], LIST, DISTINCT]
Scalar = Annotated[bool | int | float | str, BeforeValidator(_scalar)]
Values = Annotated[tuple[Scalar, ...], Field(min_length=1), LIST]
Axes = Annotated[dict[str, Values], BeforeValidator(_dotted)]
# It goes into figures, Markdown and LaTeX as it is.
Label = Annotated[
    str, _matching(r"[^\W_][\w .+()-]{0,39}", "up to 40 letters, digits, spaces and _.+()-")
]
Colour = Annotated[str, _matching(r"#[0-9a-fA-F]{6}", 'a colour such as "#AA4499", in quotes')]
Precision = Annotated[str, one_of("precision", ("float32", "bfloat16"))]
Layer = Annotated[int | str, BeforeValidator(_layer)]
Protocol = Annotated[str, one_of("protocol", components.PROTOCOLS)]
Protocols = Annotated[tuple[Protocol, ...], Field(min_length=1), LIST, DISTINCT]

"""The backbones and strategies under the config's `plugins`, as cells and exhibits hold them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pointtransfer.errors import UserError
from pointtransfer.study.cell import INCIDENTAL
from pointtransfer.study.config import bad_setting
from pointtransfer.study.plugins import Plugin
from pointtransfer.study.schema import Config
from pointtransfer.study.values import Scalar


@dataclass(frozen=True)
class Own:
    plugin: Plugin
    settings: tuple[tuple[str, Scalar], ...]  # keyword arguments of its class
    cost: float = field(metadata=INCIDENTAL)


class Look(NamedTuple):
    name: str
    label: str
    colour: str | None
    is_strategy: bool


def find_plugins(config: Config) -> dict[str, Plugin]:
    found = {}
    for name, model in config.plugins.items():
        try:
            found[name] = Plugin.at(model.path)
        except UserError as error:
            raise bad_setting(f"plugins.{name}", str(error)) from None
    return found


def looks_of(config: Config) -> tuple[Look, ...]:
    return tuple(
        Look(name, model.label or name, model.colour, bool(model.strategy))
        for name, model in config.plugins.items()
    )

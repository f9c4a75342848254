"""Backbones by name, and the classes in a plugin's file."""

import inspect
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, TypeVar

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.models.backbone import Backbone
from pointtransfer.registry import components
from pointtransfer.registry.plugins import Plugin

Kind = TypeVar("Kind")


def build_backbone(name: str, width: float = 1.0) -> Backbone:
    """An untrained encoder, mapping (batch, points, 3) to (batch, features).

    `width` multiplies every channel count; 1 is the published network.
    """
    if name not in components.NETWORKS:
        raise UserError(unknown("backbone", name, components.NETWORKS))
    return resolve_name(str(components.NETWORKS[name].code))(width)


def build_own(plugin: Plugin, base: type[Kind], settings: Mapping[str, Any], *given: Any) -> Kind:
    """The one class that the file derives from `base`. It may have base classes of its own."""
    module = plugin.load()
    classes = {value for value in vars(module).values() if inspect.isclass(value)}
    defined = [c for c in classes if issubclass(c, base) and c.__module__ == module.__name__]
    last = [c for c in defined if not any(c in other.__mro__[1:] for other in defined)]
    if len(last) != 1:
        found = " and ".join(sorted(c.__name__ for c in last)) or "none"
        raise UserError(
            f"{plugin.path}: expected one subclass of pointtransfer.extend.{base.__name__}; "
            f"it defines {found}."
        )
    with plugin.blamed(f"{last[0].__name__} cannot be built"):
        return last[0](*given, **settings)

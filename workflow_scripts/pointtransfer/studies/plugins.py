"""The backbones and strategies under the config's `plugins`, as cells and exhibits hold them."""

from pointtransfer.cells.exhibits import Look
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config
from pointtransfer.core.errors import UserError
from pointtransfer.registry.plugins import Plugin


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

"""The specs of the config's `plugins`, and how every backbone, strategy and protocol is shown."""

from collections.abc import Iterator, Mapping
from itertools import cycle

from pointtransfer.cells.exhibits import Look
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.schema import Config
from pointtransfer.core.errors import UserError
from pointtransfer.registry import components
from pointtransfer.registry.plugins import Plugin
from pointtransfer.registry.specs import BackboneSpec, StepCost, StrategySpec
from pointtransfer.registry.tasks import all_tasks

_UNIT_COST = components.BACKBONES["pct"].cost  # a plugin's `cost` is a multiple of it
_SPARE_COLOURS = ("#EE3377", "#8C510A", "#004D40", "#AA44FF")


def find_plugins(config: Config) -> dict[str, Plugin]:
    found = {}
    for name, model in config.plugins.items():
        try:
            found[name] = Plugin.at(model.path)
        except UserError as error:
            raise bad_setting(f"plugins.{name}", str(error)) from None
    return found


def specs_of(config: Config) -> Mapping[str, BackboneSpec | StrategySpec]:
    """A plugin is never replayed, since its code may decide things in Python."""
    specs: dict[str, BackboneSpec | StrategySpec] = {}
    spare = cycle(_SPARE_COLOURS)
    for name, own in config.plugins.items():
        named = name, own.label or name, None
        if own.backbone:
            cost = StepCost(*(value * own.cost for value in _UNIT_COST))
            specs[name] = BackboneSpec(*named, None, cost, replayable=False)
        else:
            colour, reads = own.colour or next(spare), own.magnitudes
            specs[name] = StrategySpec(
                *named, colour, None, reads, passes=own.cost, replayable=False
            )
    return specs


def looks_of(config: Config | None = None) -> tuple[Look, ...]:
    """Exhibits hold the built-in ones' too, so that any new label or colour redraws them."""
    backbones = (*components.BACKBONES.values(), *components.DETECTORS.values())
    strategies = (components.NO_PRETRAINING, *components.STRATEGIES.values())
    specs: list[BackboneSpec | StrategySpec] = [*backbones, components.IMAGE_NETWORK, *strategies]
    specs += specs_of(config).values() if config else []
    protocols = dict.fromkeys(one for task in all_tasks() for one in task.protocols)
    looks = (look for spec in specs for look in _looks(spec))
    return *(Look(one.name, one.label, None, False) for one in protocols), *looks


def _looks(spec: BackboneSpec | StrategySpec) -> Iterator[Look]:
    if isinstance(spec, BackboneSpec):
        yield Look(spec.name, spec.label, None, False)
        return
    yield Look(spec.name, spec.label, spec.colour, True)
    lighter = bytes((value + 255) // 2 for value in bytes.fromhex(spec.colour[1:]))
    colour = spec.normals_colour or f"#{lighter.hex()}"
    yield Look(spec.name + components.WITH_NORMALS, f"{spec.label} + normals", colour, True)

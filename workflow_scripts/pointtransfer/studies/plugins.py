"""The config's `plugins` and `weights` as values, and how each of a grid's names is shown."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle

from pointtransfer.cells.exhibits import Look
from pointtransfer.config.loading import bad_setting
from pointtransfer.config.outside import OwnModel, Weights
from pointtransfer.config.schema import Config, Network
from pointtransfer.core.errors import UserError
from pointtransfer.registry import components
from pointtransfer.registry.plugins import ModuleUse, Nested, Plugin, PluginModel
from pointtransfer.registry.shipped import (
    SHIPPED,
    SHIPPED_BY_BACKBONE,
    SHIPPED_STRATEGY,
    ShippedEncoder,
)
from pointtransfer.registry.specs import BackboneSpec, StepCost, StrategySpec
from pointtransfer.registry.tasks import all_tasks
from pointtransfer.registry.weights import OutsideWeights, checksum_of, from_hub

_UNIT_COST = components.BACKBONES["pct"].cost  # a plugin's `cost` is a multiple of it
_SPARE_COLOURS = ("#EE3377", "#8C510A", "#004D40", "#AA44FF")


def find_plugins(config: Config) -> dict[str, Plugin]:
    found = {}
    for name, model in config.plugins.items():
        try:
            found[name] = (
                Plugin.in_repository(model.path, model.root)
                if model.class_name
                else Plugin.at(model.path)
            )
        except UserError as error:
            raise bad_setting(f"plugins.{name}", str(error)) from None
    return found


def model_of(own: OwnModel, plugin: Plugin, spec: BackboneSpec | StrategySpec) -> PluginModel:
    settings = tuple(
        (key, Nested(json.dumps(value)) if isinstance(value, list | dict) else value)
        for key, value in sorted(own.settings.items())
    )
    return PluginModel(plugin, settings, spec, _use_of(own))


def _use_of(own: OwnModel) -> ModuleUse | None:
    if not own.class_name:
        return None
    return ModuleUse(own.class_name, own.input, own.layers, own.feature, own.points)


def find_weights(name: str, entry: Weights) -> OutsideWeights:
    try:
        path = entry.path
        path = from_hub(entry.repo, path.as_posix(), entry.revision) if entry.repo else path
        prefix = None if entry.prefix is None else entry.prefix.removesuffix(".") + "."
        ignore = tuple(sorted(entry.ignore))
        return OutsideWeights(name, path.absolute(), checksum_of(path), entry.up, prefix, ignore)
    except UserError as error:
        raise bad_setting(f"weights.{name}", str(error)) from None


def fits(config: Config, strategy: str, backbone: str) -> bool:
    """Ready-made weights are for one backbone. A strategy trains any."""
    if strategy == SHIPPED:
        return backbone in SHIPPED_BY_BACKBONE
    return strategy not in config.weights or config.weights[strategy].backbone == backbone


def find_shipped(strategy: str, backbone: str) -> ShippedEncoder | None:
    return SHIPPED_BY_BACKBONE[backbone].with_checksum() if strategy == SHIPPED else None


def at_shipped_width(config: Config, backbone: str, network: Network) -> Network:
    """A shipped encoder sets the width of its control, and of all that it is compared with."""
    if SHIPPED not in config.grid.strategies or backbone not in SHIPPED_BY_BACKBONE:
        return network
    width = SHIPPED_BY_BACKBONE[backbone].width
    if config.networks.get(backbone, Network()).width not in (None, width):
        cause = f"its shipped encoder has a width of {width:g}. Leave out this key, or '{SHIPPED}'."
        raise bad_setting(f"networks.{backbone}.width", cause)
    return network.but(width=width)


def specs_of(config: Config) -> Mapping[str, BackboneSpec | StrategySpec]:
    """A plugin is never replayed, since its code may decide things in Python."""
    specs: dict[str, BackboneSpec | StrategySpec] = {SHIPPED: SHIPPED_STRATEGY}
    spare = cycle(_SPARE_COLOURS)
    for name, own in config.plugins.items():
        named = name, own.label or name, None
        if own.backbone:
            cost = StepCost(*(value * own.cost for value in _UNIT_COST))
            depth = len(use.taps) if (use := _use_of(own)) else None
            specs[name] = BackboneSpec(*named, depth, cost, replayable=False)
        else:
            colour, reads = own.colour or next(spare), own.magnitudes
            specs[name] = StrategySpec(
                *named, colour, None, reads, passes=own.cost, replayable=False
            )
    for name, entry in config.weights.items():
        specs[name] = StrategySpec(name, entry.label or name, None, entry.colour or next(spare))
    return specs


def looks_of(config: Config | None = None) -> tuple[Look, ...]:
    """Exhibits hold the built-in ones' too, so that any new label or colour redraws them."""
    backbones = (*components.BACKBONES.values(), *components.DETECTORS.values())
    strategies = (components.NO_PRETRAINING, *components.STRATEGIES.values())
    specs: list[BackboneSpec | StrategySpec] = [*backbones, components.IMAGE_NETWORK, *strategies]
    specs += (_standing_alone(spec) for spec in components.NETWORKS.values() if spec.variant_of)
    specs += specs_of(config).values() if config else []
    protocols = dict.fromkeys(one for task in all_tasks() for one in task.protocols)
    looks = (look for spec in specs for look in _looks(spec))
    return *(Look(one.name, one.label, None, False) for one in protocols), *looks


def _standing_alone(variant: BackboneSpec) -> BackboneSpec:
    form = variant.name.removeprefix(f"{variant.variant_of}_").replace("_", ", ")
    return replace(variant, label=f"{variant.label} ({form})")


def _looks(spec: BackboneSpec | StrategySpec) -> Iterator[Look]:
    if isinstance(spec, BackboneSpec):
        yield Look(spec.name, spec.label, None, False)
        return
    yield Look(spec.name, spec.label, spec.colour, True)
    lighter = bytes((value + 255) // 2 for value in bytes.fromhex(spec.colour[1:]))
    colour = spec.normals_colour or f"#{lighter.hex()}"
    yield Look(spec.name + components.WITH_NORMALS, f"{spec.label} + normals", colour, True)

"""encoder.safetensors: an encoder's weights, with all that it takes to build the encoder again."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file
from torch import nn

from pointtransfer.core.errors import UserError
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_backbone, build_own
from pointtransfer.models.plain_module import PlainModule
from pointtransfer.models.taps import Axes
from pointtransfer.models.up_axis import expect_up
from pointtransfer.models.weight_files import reading_weights, write_weights
from pointtransfer.registry.plugins import ModuleUse, Plugin, PluginModel
from pointtransfer.registry.shipped import path_of_weights

log = logging.getLogger(__name__)

_DECODER = "decoder."  # before the names of a decoder's weights, if one was trained too


def save_encoder(
    path: Path,
    encoder: Backbone,
    name: str,
    digest: str,
    decoder: nn.Module | None = None,
    own: PluginModel | None = None,
    **notes: str,
) -> None:
    """With `decoder`, its weights too. `notes` become the file's metadata."""
    notes |= {"voxel": str(encoder.voxel)} if encoder.voxel and not own else {}
    if own:  # and never its path: only the user says which code may run
        notes |= {"plugin": own.plugin.own_digest, "settings": json.dumps(own.arguments)}
    if isinstance(encoder, PlainModule):
        levels = encoder.plugin.path.parents.index(encoder.plugin.root)
        notes["module"] = json.dumps(
            {"use": asdict(encoder.use), "axes": encoder.axes, "root": levels}
        )
    state = encoder.state_dict() | (decoder.state_dict(prefix=_DECODER) if decoder else {})
    write_weights(path, state, name, encoder.width, digest, **notes)


def load_encoder(
    path: str | Path, digest: str | None = None, plugin: str | Path | Plugin | None = None
) -> Backbone:
    """The encoder in a weights file, or a shipped one by name, on the CPU and in evaluation mode.

    Every weight must be there, and nothing else. With `digest`, it must be that cell's file.
    `plugin` is the Python file of a backbone that is not built in. No other code is run.
    It takes clouds with z up, and turns them itself if it was trained with another axis up.
    """
    with reading_weights(path_of_weights(path), digest) as (about, weights):
        if "plugin" in about:
            encoder = _from_plugin(about, plugin)
        else:
            encoder = build_backbone(about["backbone"], float(about["width"]))
            encoder.voxel = float(about["voxel"]) if "voxel" in about else encoder.voxel
        own = {key: value for key, value in weights.items() if not key.startswith(_DECODER)}
        encoder.load_state_dict(own, strict=True)
        if (up := about.get("encoder_up", "z")) not in ("x", "y", "z"):
            raise UserError(f"it names no known up axis, but {up!r}.")
    expect_up(encoder, up)
    return encoder.eval()


def _from_plugin(about: Mapping[str, str], plugin: str | Path | Plugin | None) -> Backbone:
    if not plugin:
        raise UserError(
            f"its backbone, {about['backbone']!r}, is a plugin. "
            'Name that file, as in load_encoder(path, plugin="file.py") or --plugin file.py.'
        )
    module = json.loads(about.get("module", "null"))
    if not isinstance(plugin, Plugin):
        path = Path(plugin).expanduser().resolve()
        root = path.parents[min(module["root"], len(path.parents) - 1)] if module else None
        plugin = Plugin.at(path, root)
    if plugin.own_digest != about["plugin"]:
        log.warning("%s is not the code that these weights were trained with.", plugin.path)
    settings = json.loads(about.get("settings", "{}"))
    if module:
        use = ModuleUse(**module["use"] | {"layers": tuple(module["use"]["layers"])})
        encoder = PlainModule(plugin, use, settings)
        encoder.adopt([Axes(*one) for one in module["axes"]])
        return encoder
    return build_own(plugin, Backbone, settings, float(about["width"]))  # type: ignore[type-abstract]


def load_decoder(path: Path, decoder: nn.Module) -> bool:
    """Fill `decoder` from a file that `load_encoder` has accepted. False if the file has none."""
    weights = load_file(path).items()
    own = {key.removeprefix(_DECODER): value for key, value in weights if key.startswith(_DECODER)}
    if own:
        decoder.load_state_dict(own, strict=True)
    return bool(own)

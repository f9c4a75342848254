"""encoder.safetensors: an encoder's weights, with all that it takes to build the encoder again."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from pointtransfer.errors import UserError
from pointtransfer.files import replacing
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_backbone

FORMAT = 1
_DECODER = "decoder."  # before the names of a decoder's weights, if one was trained too


def save_encoder(
    path: Path, encoder: Backbone, name: str, digest: str, decoder: nn.Module | None = None
) -> None:
    about = {"format": str(FORMAT), "backbone": name, "width": str(encoder.width), "digest": digest}
    about |= {"voxel": str(encoder.voxel)} if encoder.voxel else {}
    state = encoder.state_dict() | (decoder.state_dict(prefix=_DECODER) if decoder else {})
    weights = {key: value.cpu().contiguous() for key, value in state.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(weights, about))


def load_encoder(path: str | Path, digest: str | None = None) -> Backbone:
    """The encoder in a weights file, on the CPU and in evaluation mode.

    Every weight must be there, and nothing else. With `digest`, it must be that cell's file.
    """
    try:
        with safe_open(Path(path).expanduser(), "pt") as file:
            about = file.metadata() or {}
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if not {"format", "backbone", "width"} <= about.keys() or not about["format"].isdecimal():
            raise UserError("it is not an encoder that pointtransfer saved.")
        if int(about["format"]) > FORMAT:
            raise UserError("a newer pointtransfer wrote it.")
        if digest and about.get("digest") != digest:
            raise UserError("other settings, data or code made it. Delete it and run again.")
        encoder = build_backbone(about["backbone"], float(about["width"]))
        encoder.voxel = float(about["voxel"]) if "voxel" in about else encoder.voxel
        own = {key: value for key, value in weights.items() if not key.startswith(_DECODER)}
        encoder.load_state_dict(own, strict=True)
        if not all(value.isfinite().all() for value in weights.values()):
            raise UserError("some of its weights are not finite.")
    except (OSError, SafetensorError, RuntimeError, ValueError, UserError) as error:
        raise UserError(f"cannot load {path}: {error}") from None
    return encoder.eval()


def load_decoder(path: Path, decoder: nn.Module) -> bool:
    """Fill `decoder` from a file that `load_encoder` has accepted. False if the file has none."""
    weights = load_file(path).items()
    own = {key.removeprefix(_DECODER): value for key, value in weights if key.startswith(_DECODER)}
    if own:
        decoder.load_state_dict(own, strict=True)
    return bool(own)

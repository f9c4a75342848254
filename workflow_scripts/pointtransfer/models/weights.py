"""encoder.safetensors: an encoder's weights, with all that it takes to build the encoder again."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from pointtransfer.errors import UserError
from pointtransfer.files import replacing
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_backbone

FORMAT = 1


def save_encoder(path: Path, encoder: Backbone, name: str, digest: str) -> None:
    about = {"format": str(FORMAT), "backbone": name, "width": str(encoder.width), "digest": digest}
    weights = {key: value.cpu().contiguous() for key, value in encoder.state_dict().items()}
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
        encoder.load_state_dict(weights, strict=True)
        if not all(value.isfinite().all() for value in weights.values()):
            raise UserError("some of its weights are not finite.")
    except (OSError, SafetensorError, RuntimeError, ValueError, UserError) as error:
        raise UserError(f"cannot load {path}: {error}") from None
    return encoder.eval()

"""The image network's weights: the published ones, and the pipeline's own file of them."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open

from pointtransfer.errors import UserError
from pointtransfer.files import replacing
from pointtransfer.images.efficientnet import EfficientNet

PRETRAINED = "timm/efficientnet_b0.ra_in1k"
REVISION = "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"  # so that new weights mean a new digest
BACKBONE = "efficientnet_b0"
FORMAT = 1


def download_pretrained() -> EfficientNet:
    """The ImageNet network, in evaluation mode. After the first time it comes from the cache."""
    import huggingface_hub  # only here, so that the scales which download nothing never load it

    try:
        path = huggingface_hub.hf_hub_download(PRETRAINED, "model.safetensors", revision=REVISION)
    except Exception as error:  # the hub's HTTP and storage clients share no base class
        raise UserError(
            f"cannot get {PRETRAINED} from huggingface.co: {error}\n"
            f"Where there is a connection, run `hf download {PRETRAINED} "
            f"--revision {REVISION}`. "
            "Then set HF_HOME to that cache (~/.cache/huggingface by default), or to a copy."
        ) from error
    net = EfficientNet()
    try:
        net.load_state_dict(safetensors.torch.load_file(path), strict=True)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise UserError(
            f"cannot load {path}: {error}\n"
            f"Run `hf download --force-download {PRETRAINED} --revision {REVISION}`."
        ) from error
    return net.eval()


def save(path: Path, net: EfficientNet, digest: str) -> None:
    about = {"format": str(FORMAT), "backbone": BACKBONE, "width": str(net.width), "digest": digest}
    weights = {key: value.cpu().contiguous() for key, value in net.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(weights, about))


def load(path: str | Path, digest: str | None = None) -> EfficientNet:
    """The network in a weights file, on the CPU and in evaluation mode.

    Every weight must be there, and nothing else. With `digest`, it must be that cell's file.
    """
    try:
        with safe_open(path, "pt") as file:
            about = file.metadata() or {}
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if about.get("backbone") != BACKBONE or not {"format", "width"} <= about.keys():
            raise UserError("it is not an image network that pointtransfer saved.")
        if int(about["format"]) > FORMAT:
            raise UserError("a newer pointtransfer wrote it.")
        if digest and about.get("digest") != digest:
            raise UserError("other settings, data or code made it. Delete it and run again.")
        net = EfficientNet(float(about["width"]))
        net.load_state_dict(weights, strict=True)
        if not all(value.isfinite().all() for value in weights.values()):
            raise UserError("some of its weights are not finite.")
    except (OSError, SafetensorError, RuntimeError, ValueError, UserError) as error:
        raise UserError(f"cannot load {path}: {error}") from None
    return net.eval()

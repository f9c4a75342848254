"""The image network's weights: the published ones, and the pipeline's own file of them."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from pointtransfer.core.errors import UserError
from pointtransfer.models.efficientnet import EfficientNet
from pointtransfer.models.weight_files import reading_weights, write_weights

PRETRAINED = "timm/efficientnet_b0.ra_in1k"
REVISION = "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"  # so that new weights mean a new digest
BACKBONE = "efficientnet_b0"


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
    write_weights(path, net.state_dict(), BACKBONE, net.width, digest)


def load(path: str | Path, digest: str | None = None) -> EfficientNet:
    """The network in a weights file, on the CPU and in evaluation mode.

    Every weight must be there, and nothing else. With `digest`, it must be that cell's file.
    """
    with reading_weights(path, digest) as (about, weights):
        if about["backbone"] != BACKBONE:
            raise UserError("it is not an image network that pointtransfer saved.")
        net = EfficientNet(float(about["width"]))
        net.load_state_dict(weights, strict=True)
    return net.eval()

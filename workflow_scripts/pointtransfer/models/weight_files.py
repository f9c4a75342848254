"""The safetensors file of any network: its weights, and notes that say how to build it again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pointtransfer.core.errors import Diverged, UserError
from pointtransfer.core.files import replacing

FORMAT = 2  # format 1 has no plain modules, and no encoder with an up axis of its own


def write_weights(
    path: Path, state: Mapping[str, Tensor], backbone: str, width: float, digest: str, **notes: str
) -> None:
    about = {"format": str(FORMAT), "backbone": backbone, "width": str(width), "digest": digest}
    # Copies, since the format refuses two names for one tensor.
    weights = {k: v.cpu().clone(memory_format=torch.contiguous_format) for k, v in state.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(weights, about | notes))


def copy_weights(source: Path, path: Path, **notes: str) -> None:
    """With `notes` in place of the file's own of those names."""
    with reading_weights(source, None) as (about, weights):
        content = save(weights, about | notes)
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def reading_weights(
    path: str | Path, digest: str | None
) -> Iterator[tuple[dict[str, str], dict[str, Tensor]]]:
    """The notes and the weights. A failure to build a network from them names the file too.

    With `digest`, it must be that cell's file.
    """
    try:
        with safe_open(Path(path).expanduser(), "pt") as file:
            about = file.metadata() or {}
            weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if "diverged" in about:
            raise Diverged(f"its training diverged: {about['diverged']}")
        if not {"format", "backbone", "width"} <= about.keys() or not about["format"].isdecimal():
            raise UserError("it is not an encoder that pointtransfer saved.")
        if int(about["format"]) > FORMAT:
            raise UserError("a newer pointtransfer wrote it.")
        if digest and about.get("digest") != digest:
            raise UserError("other settings, data or code made it. Delete it and run again.")
        if not all(value.isfinite().all() for value in weights.values()):
            raise UserError("some of its weights are not finite.")
        yield about, weights
    except (OSError, SafetensorError, RuntimeError, ValueError, UserError) as error:
        kind = Diverged if isinstance(error, Diverged) else UserError
        raise kind(f"cannot load {path}: {error}") from None

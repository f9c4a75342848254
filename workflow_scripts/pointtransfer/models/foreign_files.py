"""The tensors in a checkpoint that other code wrote. None of that code is run."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from pointtransfer.core.errors import UserError

# PyTorch cannot list the classes in a file from before its version 1.6. These are the usual ones.
_IN_OLD_FILES = ("argparse.Namespace", "numpy.core.multiarray.scalar", "numpy.dtype")


class _Skipped:
    """Stands for each class and function that the file names, such as a script's arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class _SkippedDict:
    """Stands for a kind of dict, such as an EasyDict. PyTorch puts items only in plain ones."""

    def __new__(cls, *args: Any) -> Any:
        return OrderedDict()


def state_dicts_in(path: Path) -> dict[str, dict[str, Tensor]]:
    """Each mapping that holds tensors, by its place: "" at the top, or such as "state_dict."."""
    try:
        found = dict(_state_dicts(_read(path), ""))
    except OSError as error:
        raise UserError(f"{error.strerror or error}.") from None
    except Exception as error:  # a damaged pickle can raise anything
        said = re.search(r"WeightsUnpickler error:\s*(.*)|Trying to load.*", str(error))
        is_refused = isinstance(error, pickle.UnpicklingError) and said
        cause = (said[1] or said[0]).partition(". ")[0] if said and is_refused else error
        raise UserError(
            f"it is neither safetensors nor a state dict that loads without running code ({cause})."
            " If you trust it, load it in your own code, and save only the state dict."
        ) from None
    if not found:
        raise UserError("it holds no state dict. Save one: torch.save(model.state_dict(), FILE).")
    return found


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if is_safetensors:
        return load_file(path)
    is_listed = zipfile.is_zipfile(path)
    named = (
        torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_listed else _IN_OLD_FILES
    )
    try:
        return _load(path, dict.fromkeys(named, _Skipped))
    except pickle.UnpicklingError:
        # A dict cannot take the state of a NumPy value, which is a tuple.
        return _load(path, {n: _Skipped if n.startswith("numpy") else _SkippedDict for n in named})


def _load(path: Path, stand_ins: Mapping[str, type]) -> Any:
    with (
        torch.serialization.safe_globals([(kind, name) for name, kind in stand_ins.items()]),
        path.open("rb") as file,
    ):
        return torch.load(file, map_location="cpu", weights_only=True)


def _state_dicts(value: Any, place: str) -> Iterator[tuple[str, dict[str, Tensor]]]:
    if isinstance(value, Mapping) and "param_groups" not in value:  # an optimiser's state
        if tensors := {str(key): one for key, one in value.items() if isinstance(one, Tensor)}:
            yield place, tensors
        for key, one in value.items():
            yield from _state_dicts(one, f"{place}{key}.")

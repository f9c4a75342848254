"""What the authors' public code calls the tensors of a built-in backbone."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from torch import Tensor, nn


class PublicNames(NamedTuple):
    aliases: dict[str, tuple[str, ...]]  # by our name
    classifier: tuple[str, ...]  # submodules that follow the encoder there
    fresh: tuple[str, ...] = ()  # our tensors that their pre-training lacks, and fine-tuning adds
    converters: Mapping[str, Callable[[Tensor], Tensor]] = {}  # to our layout, by their name
    decoder: Mapping[str, tuple[str, ...]] = {}  # aliases for its decoder, which a file may lack


def renamed(network: nn.Module, theirs: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Aliases for a network's tensors, from their names for its submodules and parameters."""
    return {
        key: (name + key.removeprefix(ours),)
        for key in network.state_dict()
        for ours, name in theirs.items()
        if f"{key}.".startswith(f"{ours}.")
    }

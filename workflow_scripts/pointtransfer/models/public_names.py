"""What the authors' public code calls the tensors of a built-in backbone."""

from typing import NamedTuple

from torch import nn

from pointtransfer.models.dgcnn import DGCNN
from pointtransfer.models.units import Unit


class PublicNames(NamedTuple):
    aliases: dict[str, tuple[str, ...]]  # by our name
    classifier: tuple[str, ...]  # submodules that follow the encoder there


def public_names(network: nn.Module) -> PublicNames:
    if not isinstance(network, DGCNN):
        return PublicNames({}, ())
    aliases: dict[str, tuple[str, ...]] = {}
    units = [(name, one) for name, one in network.named_modules() if isinstance(one, Unit)]
    for n, (name, unit) in enumerate(units, start=1):
        aliases[f"{name}.linear.weight"] = (f"conv{n}.0.weight",)
        for key in unit.norm.state_dict():  # that code registers each batch norm twice
            aliases[f"{name}.norm.{key}"] = (f"conv{n}.1.{key}", f"bn{n}.{key}")
    return PublicNames(aliases, ("linear1", "bn6", "linear2", "bn7", "linear3"))

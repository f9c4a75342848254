"""Fills an encoder from a checkpoint that other code wrote, and accounts for every tensor."""

import copy
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

import torch
from torch import Tensor

from pointtransfer.core.errors import UserError
from pointtransfer.models.backbone import Backbone, Decoder
from pointtransfer.models.foreign_files import state_dicts_in
from pointtransfer.models.plain_module import PlainModule
from pointtransfer.registry.weights import OutsideWeights, checksum_of

_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # of DataParallel and torch.compile
_COUNTER = "*num_batches_tracked"  # no output depends on it
_DECODER = "decoder."
_MOST_NAMED = 8


def fill(encoder: Backbone, weights: OutsideWeights, points: Tensor) -> Decoder | None:
    """`points` are a batch to try it on, on any device. The encoder stays on the CPU.

    It returns the file's decoder, if the backbone knows the names of one.
    """
    try:
        if checksum_of(weights.path) != weights.checksum:
            raise UserError("it was replaced after the run began. Run again.")
        return _fill(encoder, weights, points)
    except UserError as error:
        raise UserError(f"weights.{weights.name}: {weights.path}: {error}") from None


def _fill(encoder: Backbone, weights: OutsideWeights, points: Tensor) -> Decoder | None:
    network = _network_of(encoder)
    state, public = network.state_dict(), encoder.public_names()
    names = {key: (_bare(key), *public.aliases.get(key, ())) for key in state}
    offered = _offered(state_dicts_in(weights.path), names.values(), weights.prefix)
    offered |= {n: convert(offered[n]) for n, convert in public.converters.items() if n in offered}
    ignored = (*weights.ignore, _COUNTER)
    theirs = offered.keys() & {name for aliases in public.decoder.values() for name in aliases}
    decoder = None if all(_matches(name, ignored) for name in theirs) else encoder.decoder()
    if decoder:
        state |= decoder.state_dict(prefix=_DECODER)
        names |= {_DECODER + key: aliases for key, aliases in public.decoder.items()}

    taken, left_out, faults = {}, [], defaultdict(list)
    for key, own in state.items():
        name = next((name for name in names[key] if name in offered), None)
        if name and _fits(offered[name], own) and not _matches(name, weights.ignore):
            taken[key] = offered[name].reshape(own.shape)
            if not taken[key].isfinite().all():
                faults["These are not finite"].append(name)
        elif not name and key in public.fresh:
            continue
        elif _matches(name or names[key][0], ignored):
            left_out.append(key)
        elif name:
            shapes = f"{tuple(offered[name].shape)} for {tuple(own.shape)}"
            faults["These have the wrong shape, so check 'settings' and 'width'"].append(
                f"{name} {shapes}"
            )
        else:
            faults["The file lacks these"].append(key)
    known = {name for aliases in names.values() for name in aliases}
    ignored += public.classifier
    if unused := [name for name in offered if name not in known and not _matches(name, ignored)]:
        faults["The backbone has no place for these"] = unused
    if faults:
        said = " ".join(f"{fault}: {_listed(those)}." for fault, those in faults.items())
        raise UserError(
            f"it does not fit its backbone. {said} "
            "'prefix' takes one part of a file, and 'ignore' leaves out a head."
        )
    state |= taken
    if decoder:
        if any(key.startswith(_DECODER) for key in left_out):
            raise UserError("'ignore' leaves out a part of its decoder. Leave out all or none.")
        decoder.load_state_dict({key: state.pop(_DECODER + key) for key in public.decoder})
    network.load_state_dict(state)
    _require_idle(encoder, [key for key in left_out if state[key].is_floating_point()], points)
    return decoder


def _offered(
    state_dicts: Mapping[str, Mapping[str, Tensor]],
    wanted: Collection[tuple[str, ...]],
    chosen: str | None,
) -> dict[str, Tensor]:
    """The tensors to account for, less their prefix.

    They are those under a prefix that the user chose, or else all of the state dict that fits best.
    """
    numbers = {name: number for number, aliases in enumerate(wanted) for name in aliases}
    found: dict[tuple[str, str], set[int]] = defaultdict(set)
    for place, tensors in state_dicts.items():
        for name in map(_bare, tensors):
            for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
                if name[start:] in numbers:
                    found[place, name[:start]].add(numbers[name[start:]])
    spelt = {pair: _bare("".join(pair)) for pair in found}
    if not found:
        held = (place + name for place, tensors in state_dicts.items() for name in tensors)
        raise UserError(
            f"no tensor has a name of its backbone's. It holds {_listed(held)}; "
            f"expected {_listed(aliases[0] for aliases in wanted)}."
        )
    pairs = list(found)
    if chosen is not None:
        end = _bare(chosen).removeprefix(".")
        pairs = [pair for pair in found if spelt[pair] == end]
        pairs = pairs or [pair for pair in found if f".{spelt[pair]}".endswith(f".{end}")]
        if not pairs:
            others = _listed(map(repr, sorted(spelt.values(), key=len)))
            raise UserError(f"its backbone is not under the prefix '{chosen}'. Try {others}.")
    most = max(len(found[pair]) for pair in pairs)
    best = [pair for pair in pairs if len(found[pair]) == most]
    if len(best) > 1:
        choices = _listed(repr(spelt[pair]) for pair in best)
        raise UserError(f"it holds several such networks. Set 'prefix' to one of {choices}.")
    ((place, prefix),) = best
    tensors = _unwrapped(state_dicts[place])
    under = {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}
    beside = {n: t for n, t in tensors.items() if chosen is None and not n.startswith(prefix)}
    # One beside the prefix must never stand in for a missing one of the same name.
    return under | {
        f"{n} (outside '{prefix}')" if n in numbers else n: t for n, t in beside.items()
    }


def _unwrapped(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A network may have a submodule of its own called `module`, and one name inside and out."""
    names: dict[str, str] = {}
    for name, tensor in state.items():
        first = names.setdefault(_bare(name), name)
        if first != name and not torch.equal(state[first], tensor):
            raise UserError(
                f"'{first}' and '{name}' cannot be told apart, since 'module.' and '_orig_mod.' "
                "are taken off every name. Rename or remove one of them."
            )
    return {bare: state[name] for bare, name in names.items()}


@torch.no_grad()
def _require_idle(encoder: Backbone, keys: Collection[str], points: Tensor) -> None:
    """Or a network that is partly untrained would pass for the pre-trained one."""
    if not keys:
        return
    twin = copy.deepcopy(encoder).to(points.device).eval()
    state = _network_of(twin).state_dict()
    for key in keys:
        state[key].fill_(torch.nan)
    try:
        layers = twin.encode(points, range(1, twin.depth + 1)).pooled.values()
        is_idle = all(layer.isfinite().all() for layer in layers)
    except (RuntimeError, IndexError, ValueError):  # such as a search for neighbours among NaNs
        is_idle = False
    # The built-in backbones have no idle part, and their kernels may drop a NaN.
    if not is_idle or not isinstance(encoder, PlainModule):
        raise UserError(
            f"'ignore' leaves out tensors that the features need, among {_listed(keys)}."
        )


def _network_of(encoder: Backbone) -> torch.nn.Module:
    return encoder.net if isinstance(encoder, PlainModule) else encoder


def _fits(given: Tensor, own: Tensor) -> bool:
    """A convolution of size 1 is a linear map, and a token may have leading axes of size 1."""
    is_token = own.ndim == 1 and given.shape[-1:] == own.shape
    return (is_token or given.shape[: own.ndim] == own.shape) and given.numel() == own.numel()


def _matches(name: str, patterns: Iterable[str]) -> bool:
    stems = (_bare(pattern).removesuffix(".") for pattern in patterns)
    return any(fnmatchcase(name, stem) or fnmatchcase(name, f"{stem}.*") for stem in stems)


def _bare(name: str) -> str:
    return _WRAPPERS.sub("", name)


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = len(every) - _MOST_NAMED
    return ", ".join(every[:_MOST_NAMED]) + f" and {more} more" * (more > 0)

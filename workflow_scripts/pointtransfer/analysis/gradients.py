"""How much gradient each of a frozen encoder's linear maps would get when fine-tuning starts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.cells.analysis import GradientNorms
from pointtransfer.core.progress import with_progress
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.batches import into_batches, load_batch
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.tasks.encoders import weights_of
from pointtransfer.training.devices import claim_device
from pointtransfer.training.finite import require_finite
from pointtransfer.training.parameter_groups import layers_of
from pointtransfer.training.seeds import seed_for

BATCH_SIZE = 32


def run(cell: GradientNorms, resources: Resources) -> None:
    encoder, head, shapes, batches = start(cell, resources)
    norms = gradient_norms(encoder, head, shapes, batches)
    write_norms(cell, encoder, shapes, batches[0], {"gradient_norms": norms})


def start(
    cell: GradientNorms, resources: Resources
) -> tuple[Backbone, nn.Module, Shapes, list[Tensor]]:
    """The encoder, a new head, the shapes, and shuffled batches of their positions."""
    device, shapes = claim_device(resources), open_shapes(cell.shapes)
    encoder = weights_of(cell.encoder).to(device)
    seed_for(cell.encoder.seed, "head")  # the head and batches of every strategy are the same
    head = encoder.head(len(shapes.classes)).to(device)
    return encoder, head, shapes, into_batches(torch.randperm(len(shapes)), BATCH_SIZE)


def write_norms(
    cell: GradientNorms, encoder: Backbone, shapes: Shapes, batch: Tensor, norms: dict[str, Tensor]
) -> None:
    """Each of `norms` has a value for each linear map. Two shapes of `batch` show their order."""
    names, weights = zip(*linear_maps(encoder).items(), strict=True)
    norms = norms | {"weight_norms": torch.stack([weight.norm() for weight in weights])}
    require_finite(*norms.values(), what="the norm of a gradient or of a weight")
    layers = layers_of_maps(encoder, load_batch(shapes, batch[:2], weights[0].device).points)
    # A plugin may hold its maps in any order, and some that no layer uses.
    order = sorted((n for n, layer in enumerate(layers) if layer), key=layers.__getitem__)
    write_record(
        cell,
        shapes=len(shapes),
        points=shapes.points_each,
        maps=[names[n] for n in order],
        layers=[layers[n] for n in order],
        **{name: values[order].tolist() for name, values in norms.items()},
    )


def linear_maps(encoder: Backbone) -> dict[str, nn.Parameter]:
    """By name. A numbered layer can hold several."""
    return {name: w for name, w in encoder.named_parameters() if w.ndim > 1 and w.requires_grad}


def layers_of_maps(encoder: Backbone, points: Tensor) -> list[int]:
    """For each map, the first numbered layer whose output depends on it, or 0."""
    return layers_of(encoder, list(linear_maps(encoder).values()), points)


def gradient_norms(
    encoder: Backbone, head: nn.Module, shapes: Shapes, batches: Sequence[Tensor]
) -> Tensor:
    """Each map's L2 norm, averaged over the batches, with batch statistics and no dropout."""
    network = nn.Sequential(encoder, head).train()
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.eval()
    weights = list(linear_maps(encoder).values())
    total = weights[0].new_zeros(len(weights))
    for positions in with_progress(batches, len(batches), "Gradients of batches"):
        batch = load_batch(shapes, positions, total.device)
        loss = functional.cross_entropy(network(batch.points), batch.labels)
        grads = torch.autograd.grad(loss, weights, materialize_grads=True)
        total += torch.stack([grad.norm() for grad in grads])
    return total / len(batches)

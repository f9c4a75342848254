"""How much gradient each of a frozen encoder's linear maps would get when fine-tuning starts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.data.batches import into_batches, load_batch
from pointtransfer.data.progress import with_progress
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.errors import UserError
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.weights import load_encoder
from pointtransfer.study.analysis_cells import GradientNorms
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for

BATCH_SIZE = 32


def run(cell: GradientNorms, resources: Resources) -> None:
    device, shapes = claim_device(resources), open_shapes(cell.shapes)
    encoder = load_encoder(cell.encoder.weights, cell.encoder.digest).to(device)
    seed_for(cell.encoder.seed, "head")  # the head and batches of every strategy are the same
    head = encoder.head(len(shapes.classes)).to(device)
    batches = into_batches(torch.randperm(len(shapes)), BATCH_SIZE)
    norms = gradient_norms(encoder, head, shapes, batches)
    if not norms.isfinite().all():
        raise UserError("the gradients are not finite.")
    weights = linear_maps(encoder)
    write_record(
        cell,
        shapes=len(shapes),
        points=shapes.points_each,
        maps=list(weights),
        layers=layers_of_maps(encoder, load_batch(shapes, batches[0][:2], device).points),
        gradient_norms=norms.tolist(),
        weight_norms=[weight.norm().item() for weight in weights.values()],
    )


def linear_maps(encoder: Backbone) -> dict[str, nn.Parameter]:
    """By name, in forward order. A numbered layer can hold several."""
    return {name: weight for name, weight in encoder.named_parameters() if weight.ndim > 1}


def layers_of_maps(encoder: Backbone, points: Tensor) -> list[int]:
    """For each map, the first numbered layer whose output depends on it."""
    weights = list(linear_maps(encoder).values())
    layers: list[int] = []
    for number in range(1, encoder.depth + 1):
        output = encoder.encode(points, pooled=[number]).pooled[number].sum()
        grads = torch.autograd.grad(output, weights, allow_unused=True)
        layers += [number] * (sum(grad is not None for grad in grads) - len(layers))
    return layers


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
        total += torch.stack([grad.norm() for grad in torch.autograd.grad(loss, weights)])
    return total / len(batches)

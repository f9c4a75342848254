"""Tries a plugin on a few clouds, so that what would spoil a run shows in its first seconds."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.cells.training import Pretraining
from pointtransfer.core.errors import UserError
from pointtransfer.models.backbone import Backbone, Coarse, Decoder, LazyLayer
from pointtransfer.models.plain_module import PlainModule
from pointtransfer.pretraining.strategy import Strategy
from pointtransfer.registry.plugins import Plugin
from pointtransfer.transforms.batch import Batch

CLOUDS, CLASSES = 4, 7

Require = Callable[[object, str], None]


def check_backbone(plugin: Plugin, build: Callable[[], Backbone], points: Tensor) -> None:
    require, encoder = _requirer(plugin), build()
    require(hasattr(encoder, "width"), "__init__ must call super().__init__(width).")
    require(getattr(encoder, "widths", None), "set self.widths to each layer's channel count.")
    require("decoder" not in dict(encoder.named_children()), "no layer may be named 'decoder'.")
    require(list(encoder.parameters()), "it has no parameters. Keep layers in an nn.ModuleList.")
    with plugin.blamed(f"it fails on clouds of shape {tuple(points.shape)}"):
        encoder.to(points.device).train()
        _check_layers(require, encoder, points)
        _check_heads(require, encoder, points)
        _check_evaluation(require, encoder.eval(), build().to(points.device).eval(), points)


def check_pairing(encoder: Backbone, plan: Pretraining | None) -> None:
    """Only a plain module can have layers whose rows lie at no known points."""
    if not (plan and isinstance(encoder, PlainModule)):
        return
    if plan.spec.trains_decoder or plan.spec.reads_rows:
        encoder.decoder()
    if (layer := plan.regularised_layer) and layer not in encoder.located_layers:
        raise UserError(
            f"config: regularised_layer: +normals needs an output for each point, and layer "
            f"{layer} of {encoder.plugin.path}, '{encoder.taps[layer - 1].text}', has none."
        )


def check_strategy(plugin: Plugin, task: Any, batch: Batch) -> None:
    """`task` is a `PretrainingTask`, and is left as it was."""
    require = _requirer(plugin)
    with plugin.blamed("it fails on its first batch"):
        task = copy.deepcopy(task).to(batch.points.device).train()
        views = task.strategy.views(batch)
        require(isinstance(views, Batch), f"views must return a Batch, not {_shape(views)}.")
        if task.regulariser:
            _check_normals(require, task.strategy, batch)
        losses = task(batch)
        for name, value in losses.items():
            is_number = isinstance(value, Tensor) and value.ndim == 0
            require(is_number, f"'{name}' must be a tensor of one number, not {_shape(value)}.")
        loss = losses[task.objective]
        require(loss.isfinite(), f"its first loss is {loss.item()}.")
        require(_reaches(loss, task.encoder), "its loss gives the backbone no gradient.")


def _check_layers(require: Require, encoder: Backbone, points: Tensor) -> None:
    layers = list(encoder.layers(points))
    counts = f"layers yields {len(layers)} outputs, and widths lists {encoder.depth}."
    require(len(layers) == encoder.depth, counts)
    for number, (layer, width) in enumerate(zip(layers, encoder.widths, strict=True), start=1):
        is_coarse = isinstance(layer, Coarse)
        xyz, rows = layer if isinstance(layer, Coarse) else (points, layer)
        rows = rows.per_point() if isinstance(rows, LazyLayer) else rows
        wanted = (len(points), xyz.shape[1], width)
        require(
            _shape(rows) == wanted and _shape(xyz) == (*wanted[:2], 3),
            f"layer {number} gives {_shape(rows)} at points of shape {_shape(xyz)}; expected "
            f"(batch, points, channels) = {wanted}. Yield fewer points as Coarse(xyz, rows).",
        )
        require(
            not is_coarse or number > encoder.full_layers,
            f"layer {number} is Coarse, so set full_layers = {number - 1}.",
        )


def _check_heads(require: Require, encoder: Backbone, points: Tensor) -> None:
    def expect(what: str, value: object, *shape: int) -> None:
        require(_shape(value) == shape, f"{what} gives {_shape(value)}; expected {shape}.")

    decodes = not isinstance(encoder, PlainModule) or bool(encoder.located_layers)
    decoder = encoder.decoder().to(points.device) if decodes else None
    require(not decodes or isinstance(decoder, Decoder), "decoder must return a Decoder.")
    features = encoder.encode(points, range(1, encoder.depth + 1), decoder.reads if decoder else ())
    for number, pooled in features.pooled.items():
        expect(f"pooling layer {number}", pooled, len(points), encoder.widths[number - 1])
    last = features.pooled[encoder.depth]
    require(last.isfinite().all(), "its output is not finite.")
    require(_reaches(last.sum(), encoder), "no gradient reaches its parameters.")
    expect("head", encoder.head(CLASSES).to(points.device)(last), len(points), CLASSES)
    if decoder:
        expect("decoder", decoder(features), *points.shape[:2], decoder.width)


@torch.no_grad()
def _check_evaluation(require: Require, encoder: Backbone, twin: Backbone, points: Tensor) -> None:
    features = encoder(points)

    def is_same(other: Tensor) -> bool:
        return _shape(other) == _shape(features) and bool(
            (other[0] - features[0]).norm() <= 1e-4 * features[0].norm()
        )

    last = encoder.encode(points, [encoder.depth]).pooled[encoder.depth]
    require(is_same(encoder(points)), "it is random in evaluation. Draw only if self.training.")
    require(is_same(last), "forward must give the last layer pooled. Leave it as it is inherited.")
    twin.load_state_dict(encoder.state_dict())
    require(
        is_same(twin(points)),
        "its state_dict does not hold all its weights. Keep layers in an nn.ModuleList, and "
        "register random tensors as buffers.",
    )
    require(
        is_same(encoder(torch.cat([points[:1], points[1:].flip(2) / 2]))),
        "in evaluation, a cloud's features depend on the other clouds of its batch. "
        "Does an attention layer lack batch_first=True?",
    )


def _check_normals(require: Require, strategy: Strategy, batch: Batch) -> None:
    """A view of a flat cloud, if it is still flat, shows where its normals must point."""
    normal = functional.normalize(torch.randn_like(batch.points[:, :1]), dim=-1)
    cloud = torch.rand_like(batch.points) - 0.5
    flat = cloud - (cloud * normal).sum(-1, keepdim=True) * normal
    views = strategy.views(replace(batch, points=flat, normals=normal.expand_as(flat).contiguous()))
    advice = "Make views with crop, keep, posed and transform, which carry them along."
    has_normals = _shape(views.normals) == _shape(views.points)
    require(has_normals, f"+normals needs a normal for each point of a view. {advice}")
    assert views.normals is not None
    centred = views.points - views.points.mean(1, keepdim=True)
    spreads, axes = torch.linalg.eigh(centred.mT @ centred)
    is_flat = spreads[:, 0] < 1e-3 * spreads[:, 1]
    agreement = (views.normals @ axes[..., :1]).abs().mean((1, 2))
    require((agreement[is_flat] > 0.99).all(), f"its views turn points, and not normals. {advice}")


def _reaches(value: Tensor, encoder: nn.Module) -> bool:
    weights = [weight for weight in encoder.parameters() if weight.requires_grad]
    if not (value.requires_grad and weights):
        return False
    grads = torch.autograd.grad(value, weights, allow_unused=True, retain_graph=True)
    return any(grad is not None for grad in grads)


def _shape(value: object) -> object:
    return tuple(value.shape) if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _requirer(plugin: Plugin) -> Require:
    def require(holds: object, otherwise: str) -> None:
        if not holds:
            raise UserError(f"{plugin.path}: {otherwise}")

    return require

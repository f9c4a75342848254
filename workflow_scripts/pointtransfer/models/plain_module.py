"""Any `nn.Module` as a backbone. Its code runs unchanged, and hooks read its layers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.models.backbone import Coarse, Decoder, Layer
from pointtransfer.models.default_heads import WithDefaultHeads
from pointtransfer.models.taps import Axes, Tap, axes_of
from pointtransfer.registry.plugins import ModuleUse, Plugin

TRIAL_CLOUDS, TRIAL_POINTS = 2, 1000  # no usual channel count, so that the axes can be told apart
_MOST_PATTERN_VALUES = 16  # distinct ones, in a fixed start such as zeros or the identity


class PlainModule(WithDefaultHeads):
    """It is ready for use once it has its `axes`, from `find_axes` or from a weights file."""

    def __init__(self, plugin: Plugin, use: ModuleUse, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.plugin, self.use, self.taps = plugin, use, [Tap.parse(text) for text in use.taps]
        self.settings = settings
        self.net = self._new_net()
        self.axes: Sequence[Axes] = ()

    def _new_net(self) -> nn.Module:
        plugin, use = self.plugin, self.use
        named = vars(plugin.load())
        classes = {n for n, c in named.items() if isinstance(c, type) and issubclass(c, nn.Module)}
        if use.class_name not in classes:
            raise UserError(f"{plugin.path}: {unknown('nn.Module', use.class_name, classes)}")
        with (
            plugin.blamed(f"{use.class_name} cannot be built from its 'settings'"),
            plugin.importing(),
            nullcontext() if torch.cuda.is_available() else _CudaAsCpu(),
        ):
            return named[use.class_name](**_as_argument(self.settings))

    def adopt(self, axes: Sequence[Axes]) -> None:
        self.axes, self.widths = axes, tuple(one.width for one in axes)
        full = takewhile(lambda one: one.points is not None and one.xyz is None, axes)
        self.full_layers = 0 if self.use.points else len(list(full))

    @torch.no_grad()
    def find_axes(self, device: torch.device) -> None:
        """Runs it once on `device`. Its weights and statistics stay as they were."""
        count, generator = self.use.points or TRIAL_POINTS, torch.Generator().manual_seed(0)
        points = torch.rand(TRIAL_CLOUDS, count, 3, generator=generator).to(device) - 0.5
        axes: dict[Tap, Axes] = {}
        mapped: list[int | None] = [None]
        used: set[Tensor] = set()

        def note_width(module: nn.Module, *_: Any) -> None:
            used.update(module.parameters())
            mapped.append(getattr(module, "out_channels", None) or module.out_features)  # type: ignore[arg-type]

        def note_axes(tap: Tap, tensors: list[Tensor]) -> None:
            axes[tap] = axes_of(tap, tensors, TRIAL_CLOUDS, count, mapped[-1])

        given = tuple(self._as_input(points).shape)
        doing = (
            f"it fails on a batch of shape {given}. Check 'input', and set 'points' if it "
            "takes a fixed number"
        )
        with ExitStack() as hooks, self.plugin.blamed(doing):
            for module in self.net.modules():
                if isinstance(module, nn.Linear | nn.modules.conv._ConvNd):
                    hooks.enter_context(module.register_forward_hook(note_width))
            self.to(device).eval()._run(points, note_axes)
        maps = [name for name, one in self.net.named_parameters() if one in used and one.ndim > 1]
        self.cpu().train().adopt([axes[tap] for tap in self.taps])
        self._require_untrained(maps)

    def _require_untrained(self, maps: Sequence[str]) -> None:
        """A linear map that is the same under another seed was loaded, unless it is a pattern."""
        with torch.random.fork_rng([]):
            seed = torch.initial_seed() ^ 1
            torch.default_generator.manual_seed(seed)
            twin = dict(self._new_net().named_parameters())
            if torch.initial_seed() != seed:  # it sets the seed itself, so the two say nothing
                return
        for name in maps:
            own, other = self.net.get_parameter(name), twin[name]
            is_same = not nn.parameter.is_lazy(other) and torch.equal(own, other.cpu())
            if is_same and len(own.abs().unique()) > _MOST_PATTERN_VALUES:
                raise UserError(
                    f"{self.plugin.path}: '{name}' is the same under every seed, so "
                    f"{self.use.class_name} seems to load weights when it is built, and the "
                    "control would not be untrained. Turn that off in its 'settings', and name "
                    "the checkpoint under 'weights'."
                )

    @property
    def located_layers(self) -> tuple[int, ...]:
        return tuple(n for n, one in enumerate(self.axes, 1) if one.points is not None)

    def decoder(self, dropout: float = 0.0) -> Decoder:
        if not self.located_layers:
            raise UserError(
                f"{self.plugin.path}: mae, point contrast and segmentation need an output for "
                "each point, and none of its 'layers' has one."
            )
        return super().decoder(dropout)

    def layers(self, points: Tensor) -> Iterator[Layer | Coarse]:
        clouds, count = points.shape[:2]
        if fixed := self.use.points:
            points = points[:, torch.arange(fixed, device=points.device) * count // fixed]
        # Much code squeezes the batch's axis away if it holds one cloud.
        given = points.expand(2, -1, -1) if clouds == 1 and not self.training else points
        found: dict[Tap, list[Tensor]] = {}
        try:
            self._run(given, found.__setitem__)
        except (IndexError, RuntimeError) as error:
            if isinstance(error, torch.OutOfMemoryError) or fixed or count >= TRIAL_POINTS:
                raise
            # Crops and corruptions can leave fewer points than it takes neighbours.
            with self.plugin.blamed(f"it fails on clouds of {count} points, so try more 'points'"):
                raise
        for number, (tap, axes) in enumerate(zip(self.taps, self.axes, strict=True), start=1):
            xyz, rows = axes.read(found[tap], len(given))
            if xyz is None:
                xyz = points.mean(1, keepdim=True) if axes.points is None else points
            is_full = number <= self.full_layers
            yield rows[:clouds] if is_full else Coarse(xyz[:clouds].contiguous(), rows[:clouds])

    def _as_input(self, points: Tensor) -> Tensor:
        """A copy, since its code may change it in place."""
        ordered = points.mT if self.use.input == "channels_first" else points
        return ordered.clone(memory_format=torch.contiguous_format)

    def _run(self, points: Tensor, report: Callable[[Tap, list[Tensor]], None]) -> None:
        """Reports each tap at its submodule's first call, and stops after the last of them."""
        waiting = set(self.taps)

        def read(tap: Tap, module: nn.Module, *inputs_and_output: Any) -> None:
            if tap in waiting:
                waiting.remove(tap)
                # Copies, since a later layer may work in place.
                report(tap, [one.clone() for one in tap.tensors_in(inputs_and_output[-1])])
            if not waiting and not torch.compiler.is_exporting():  # whose tracer it would derail
                raise _AllRead

        with ExitStack() as stack:
            try:
                for tap in dict.fromkeys(self.taps):
                    own = tap.submodule_of(self.net)
                    hook = (
                        own.register_forward_pre_hook if tap.of_input else own.register_forward_hook
                    )
                    stack.enter_context(hook(partial(read, tap)))
                for context in self._contexts(points.device):
                    stack.enter_context(context)
                with suppress(_AllRead):
                    self.net(self._as_input(points))
                for tap in waiting:
                    raise UserError(f"its forward never calls '{tap.submodule}'.")
            except UserError as error:
                raise UserError(f"{self.plugin.path}: {error}") from None

    def _contexts(self, device: torch.device) -> Iterator[AbstractContextManager]:
        if self.plugin.imports_late:
            yield self.plugin.importing()
        if device.type == "cpu":
            yield _CudaAsCpu()
        if not self.training:
            yield _same_draws(device)


class _AllRead(BaseException):
    """Not an `Exception`, which the module's own code might catch."""


class _CudaAsCpu(TorchFunctionMode):
    """Keeps on the CPU whatever the code sends to a GPU by name."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.cuda:
            return args[0]
        kwargs = dict(kwargs or {})
        if "device" in kwargs:
            kwargs["device"] = _on_cpu(kwargs["device"])
        return func(*(map(_on_cpu, args) if func is Tensor.to else args), **kwargs)


def _on_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return torch.device("cpu") if is_gpu else value


@contextmanager
def _same_draws(device: torch.device) -> Iterator[None]:
    """Farthest-point sampling often starts at random, even in evaluation."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(0)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(0)
        yield


class _Namespace(dict):
    """Serves code that reads `args.k`, and code that reads `config["k"]`."""

    def __init__(self, *entries: Any) -> None:
        super().__init__(*entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[type, tuple[dict]]:
        return type(self), (dict(self),)  # by default, a copy would lose its attributes


def _as_argument(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _Namespace({key: _as_argument(item) for key, item in value.items()})
    if isinstance(value, list):
        return [_as_argument(item) for item in value]
    return None if value == "None" else value  # in a config, `null` leaves a key out

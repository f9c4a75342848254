"""The check that a trained network's output can be scored."""

from torch import Tensor

from pointtransfer.core.errors import Diverged


def require_finite(*outputs: Tensor) -> None:
    """NaN would otherwise pass for the first class, or for no detection."""
    if not all(output.isfinite().all() for output in outputs):
        raise Diverged("the network's output is not finite. Train it with a lower 'lr'.")

"""The check that a trained network's output can be scored."""

from torch import Tensor

from pointtransfer.errors import UserError


def require_finite(*outputs: Tensor) -> None:
    """NaN would otherwise pass for the first class, or for no detection."""
    if not all(output.isfinite().all() for output in outputs):
        raise UserError("the network's output is not finite. Train it with a lower 'lr'.")

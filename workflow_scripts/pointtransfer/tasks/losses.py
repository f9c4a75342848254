"""The loss of the protocols that train."""

from torch import Tensor
from torch.nn import functional


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """`smoothing` is shared among the other classes. PyTorch's gives some to the true one too."""
    classes = logits.shape[1]
    over_all = min(1.0, smoothing * classes / (classes - 1))
    return functional.cross_entropy(logits, labels, label_smoothing=over_all)

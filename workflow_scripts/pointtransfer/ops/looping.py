"""A loop that stays a loop in an exported graph, where Python's own would be unrolled."""

from collections.abc import Callable

import torch
from torch import Tensor


def repeat_while(
    condition: Callable[..., Tensor], step: Callable[..., tuple[Tensor, ...]], *state: Tensor
) -> tuple[Tensor, ...]:
    """Both functions take the state. `step` gives new tensors of the same shapes."""
    if torch.compiler.is_exporting():
        return torch.while_loop(condition, step, state)
    while condition(*state):
        state = step(*state)
    return state

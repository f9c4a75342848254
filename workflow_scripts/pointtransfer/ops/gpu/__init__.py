"""Triton kernels.

None waits for the device. All compute in float32, from float32 or bfloat16 inputs. The edges'
gradients are scattered by atomic additions, so their last digits may differ between runs.
"""

from pointtransfer.ops.gpu import edges, neighbours, normalisation, sampling

__all__ = ["edges", "neighbours", "normalisation", "sampling"]

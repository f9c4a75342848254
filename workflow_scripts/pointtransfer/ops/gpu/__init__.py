"""Triton kernels. They are tested in Triton's interpreter and have never run on a real GPU.

None waits for the device. All compute in float32, from float32 or bfloat16 inputs. Gradients are
scattered by atomic additions, so their last digits may differ between runs.
"""

from pointtransfer.ops.gpu import edges, neighbours, pooling, sampling

__all__ = ["edges", "neighbours", "pooling", "sampling"]

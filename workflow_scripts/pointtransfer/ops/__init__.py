"""Differentiable operators: compiled kernels on a CPU, plain PyTorch elsewhere."""

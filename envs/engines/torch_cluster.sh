#!/usr/bin/env bash
# Compiles torch-cluster against the environment's own torch.
source "$(dirname "$0")/common.sh"

if installed "$here/torch_cluster.txt"; then exit; fi
needs_debian_packages g++
# A cached wheel may have been compiled against another torch.
pip install --no-deps --no-build-isolation --no-cache-dir --requirement "$here/torch_cluster.txt"

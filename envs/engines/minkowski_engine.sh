#!/usr/bin/env bash
# Compiles MinkowskiEngine for the CPU, against the environment's own torch.
source "$(dirname "$0")/common.sh"

needs_debian_packages g++ libopenblas-dev
if installed "$here/minkowski_engine.txt"; then exit; fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
pip install --no-deps --target tools --requirement "$here/minkowski_engine-build.txt"
(
    export PYTHONPATH="$scratch/tools"
    pip download --no-deps --no-build-isolation --requirement "$here/minkowski_engine.txt"
    tar -xzf ./*.tar.gz
    cd MinkowskiEngine-*/
    python setup.py bdist_wheel --dist-dir "$scratch" --cpu_only --blas=openblas
)
pip install --no-deps ./*.whl

"""Trains the encoders of shipped_encoders.yaml, and copies them into the package.

Usage: python examples/shipped_encoders.py
"""

from pathlib import Path

import pointtransfer as pt
from pointtransfer.models.weight_files import copy_weights
from pointtransfer.registry.shipped import SHIPPED_BY_NAME, SHIPPED_SOURCE

CELLS = Path("results/shipped_encoders/cells") / SHIPPED_SOURCE

if __name__ == "__main__":
    pt.run(Path(__file__).with_suffix(".yaml"))
    for encoder in SHIPPED_BY_NAME.values():
        trained = CELLS / encoder.backbone / "coarse_to_fine/seed0/encoder.safetensors"
        # `up` is what `embed` assumes of the user's files, whatever the generated files had.
        copy_weights(trained, encoder.path, up="z", pretrained_on="generated shapes")
        print(f"Wrote {encoder.path}")

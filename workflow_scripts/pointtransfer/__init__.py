"""Which pre-training helps which 3D point-cloud backbone, and why."""

"""The image control: the first-layer test on a 2D network."""

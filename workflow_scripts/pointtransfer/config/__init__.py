"""The config's keys, the scales that give their defaults, and sweeps of them."""

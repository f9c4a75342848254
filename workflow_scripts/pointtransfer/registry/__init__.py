"""The specs of backbones, strategies, datasets and tasks, and users' plugins."""

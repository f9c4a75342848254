"""Augmentations, views and corruptions, of a whole batch at once."""

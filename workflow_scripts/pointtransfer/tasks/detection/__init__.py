"""An oriented box for each object of a scene."""

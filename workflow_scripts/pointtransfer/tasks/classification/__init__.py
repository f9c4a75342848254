"""A class for each shape."""

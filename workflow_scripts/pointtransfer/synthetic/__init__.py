"""Generated stand-ins for the real datasets, in their native formats."""

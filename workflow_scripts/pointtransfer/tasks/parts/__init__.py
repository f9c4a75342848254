"""Part segmentation: a part for each point of a shape whose category is known."""

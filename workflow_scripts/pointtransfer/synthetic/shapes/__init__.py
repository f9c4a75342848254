"""Generated shapes: their families, and the files of each real dataset's format."""

"""From a download, a folder or a generator to prepared arrays, and from those to batches."""

"""Pre-training strategies, one to a file."""

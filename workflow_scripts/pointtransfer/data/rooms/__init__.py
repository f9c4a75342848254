"""S3DIS: rooms with a label for every point."""

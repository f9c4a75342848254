"""Scenes with a label for every point: S3DIS's rooms, and a user's own."""

"""Protocols that score an encoder on a target dataset."""

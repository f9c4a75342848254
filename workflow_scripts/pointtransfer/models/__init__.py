"""Backbones, their decoders and their heads."""

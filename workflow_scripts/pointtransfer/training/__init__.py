"""The one training loop, with its devices and stored weights."""

"""What an encoder is transferred to. Each task has its own protocols and metrics."""

"""Using a run's encoders and models on new files."""

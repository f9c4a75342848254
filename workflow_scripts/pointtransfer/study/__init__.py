"""What a run consists of: settings, cells, their paths and digests. Imports no torch."""

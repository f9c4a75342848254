"""What every layer uses: errors, files, signals, cells and the result store."""

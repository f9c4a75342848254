"""Point and mesh formats, downloads and archives."""

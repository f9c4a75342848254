"""Transfer to 3D detection."""

"""ScanNet: depth videos with a camera pose for every frame, the source of temporal views."""

"""SUN RGB-D and KITTI: frames with oriented boxes, and the lidar drives to pre-train on.

A box is its centre's x, y and z, its length along the heading, width and height, and its yaw,
counter-clockwise about +z. z is up, and lengths are in metres.
"""

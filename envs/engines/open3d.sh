#!/usr/bin/env bash
# Installs Open3D's CPU wheel, which links display and USB libraries even when it draws nothing.
source "$(dirname "$0")/common.sh"

needs_debian_packages libegl1 libgl1 libidn2-0 libudev1 libusb-1.0-0 libx11-6
if installed "$here/open3d.txt"; then exit; fi
pip install --prefer-binary --constraint "$here/../requirements.txt" --requirement "$here/open3d.txt"

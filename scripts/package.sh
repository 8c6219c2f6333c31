#!/bin/bash
# Builds the Debian package into the build folder, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${BUILD_DIR:-build}
folder=$build/package
umask 022
{
  cmake -S . -B "$folder" -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=/usr \
    -DCMAKE_UNITY_BUILD=ON
  cmake --build "$folder"
  rm -f "$folder"/tracklfs_*.deb "$build"/tracklfs_*.deb
  (cd "$folder" && cpack)
} >&2
mv "$folder"/tracklfs_*.deb "$build"/
realpath "$build"/tracklfs_*.deb

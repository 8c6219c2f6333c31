#!/bin/bash
# Makes golden images with the commands of this build, in a new folder. It needs root.
# Those of a released format are never made again: a new format gets a new folder.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$(realpath "${BUILD_DIR:-build}")/bin:$PATH
mkdir "${1:?Usage: test/golden/make.sh NEW_FOLDER}"
output=$(realpath "$1")
work=$(mktemp -d)
trap 'cd /; umount -lq "$work/mnt" || true; rm -rf --one-file-system "$work"' EXIT
mkdir "$work/mnt"
umask 022

# text WORD KIB: it compresses well, and no two blocks of it are the same.
text() {
  seq -f "%-1023g" "$2" | sed "s/ \{${#1}\}/$1/"
}

start_daemon() {
  mount.lfs "$1" "$work/mnt" -o foreground,commit=1h &
  daemon=$!
  timeout 60 bash -c "until mountpoint -q '$work/mnt'; do sleep 0.1; done"
}

furnish() {
  mkdir -p home/nested crowd
  for number in {1..45}; do
    echo "$number" >"crowd/$(printf '%0120d' "$number")"
  done
  text big 1200 >home/big
  text sparse 5 | dd of=home/sparse bs=1M seek=9 status=none
  text small 9 >home/nested/small
  ln home/nested/small twin
  chown 1234:5678 twin
  setfattr -n user.colour -v green twin
  setfacl -m u:4321:rw,d:g:8765:rx home/nested
  ln -s home/big short-link
  ln -s "$(printf 'long/%.0s' {1..60})" long-link
  mkfifo home/pipe
  mknod home/device c 300 70000
  fallocate -l 48K home/reserved
  touch -d '2200-01-02 03:04:05.678901234 UTC' 'home/früh'
  text doomed 80 >home/doomed
}

# Leaves a record of every kind in the journal, and an orphan open.
change() {
  mkdir recent
  text carried 6 >recent/draft
  sync recent/draft
  text pointed 900 >recent/pointed
  sync recent/pointed
  text newer 8 | dd of=home/big bs=4K seek=7 conv=notrunc,fsync status=none
  echo tiny >recent/tiny
  sync recent/tiny
  mv recent/draft recent/carried
  ln recent/carried recent/second-name
  chmod 4755 recent/carried
  setfattr -n user.shape -v round recent/carried
  fallocate --punch-hole -o 50000 -l 20000 home/big
  truncate -s 5000 twin
  cat home/nested/small >/dev/null
  rm home/doomed
  exec {orphan}>recent/orphan
  text orphan 5 >&"$orphan"
  sync recent/orphan
  rm recent/orphan
}

# make_image NAME clean|crashed DEVICE MKLFS_OPTIONS...
make_image() {
  local name=$1 ending=$2 device=$3 orphan
  mkdir "$work/$name"
  cd "$work/$name"
  mklfs -q -L "$name" "${@:4}" "$device"
  start_daemon "$device"
  (cd "$work/mnt" && furnish)
  lfsctl umount "$work/mnt"
  wait "$daemon"

  start_daemon "$device"
  cd "$work/mnt"
  change
  "$here/describe.sh" . >"$work/$name/contents.txt"
  sync .
  cd "$work/$name"
  if [[ $ending == crashed ]]; then
    kill -KILL "$daemon"
    wait "$daemon" 2>/dev/null || true
    exec {orphan}>&-
    umount -l "$work/mnt"
  else
    exec {orphan}>&-
    lfsctl umount "$work/mnt"
    wait "$daemon"
  fi
  fsck.lfs -n "$device"
  for image in *.img; do
    fallocate --dig-holes "$image"
  done
  tar --sparse --owner=0 --group=0 --numeric-owner -czf "$output/$name.tar.gz" ./*
}

make_image clean clean disk.img --size 16M
make_image crashed crashed sim:atlas10k:disk.img --size 24M
make_image array-clean clean 1.img,2.img,3.img --size 16M --raid5
make_image array-crashed crashed 1.img,2.img,3.img --size 16M --raid5

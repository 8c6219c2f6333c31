#!/bin/bash
# Makes golden images with the commands of this build. It needs root. One that has been released is
# never made again, so this refuses to replace any. Each NAME is a function below.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$(realpath "${BUILD_DIR:-build}")/bin:$PATH
output=$(realpath "${1:?Usage: test/golden/make.sh FOLDER NAME...}")
mkdir -p "$output"
work=$(mktemp -d)
trap 'cd /; umount -lq "$work/mnt" || true; rm -rf --one-file-system "$work"' EXIT
mkdir "$work/mnt"
umask 022

# text WORD KIB: it compresses well, and no two blocks of it are the same.
text() {
  seq -f "%-1023g" "$2" | sed "s/ \{${#1}\}/$1/"
}

# start_daemon [OPTIONS]
start_daemon() {
  mount.lfs "$device" "$work/mnt" -o "foreground,commit=1h${1:+,$1}" &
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

stop_daemon() {
  lfsctl umount "$work/mnt"
  wait "$daemon"
}

# format DEVICE MKLFS_OPTIONS...
format() {
  device=$1
  mklfs -q -L "$name" "${@:2}" "$device"
  start_daemon
  (cd "$work/mnt" && furnish)
  stop_daemon
}

# unpack RELEASED_IMAGE DEVICE
unpack() {
  tar -xzf "$here/$1.tar.gz"
  device=$2
}

# end clean|crashed [COMMAND...]: changes the mounted volume, runs the command in it, and stops.
end() {
  local orphan
  cd "$work/mnt"
  "${@:2}"
  change
  "$here/describe.sh" . >"$work/$name/contents.txt"
  sync .
  cd "$work/$name"
  if [[ $1 == crashed ]]; then
    kill -KILL "$daemon"
    wait "$daemon" 2>/dev/null || true
    exec {orphan}>&-
    umount -l "$work/mnt"
  else
    exec {orphan}>&-
    stop_daemon
  fi
}

image_twins() {
  format 1.img --size 16M
  start_daemon
  end crashed
}

# With the in-use mark, and a scrub's date and result.
image_scrubbed() {
  format 1.img --size 16M
  start_daemon
  end clean lfsctl scrub .
}

# Flags and a whiteout, both in the checkpoint and in the journal.
protect() {
  mkdir -p "$1"/{lower,upper,work,merged}
  touch "$1"/{lower/hidden,sealed,log}
  chattr +i "$1/sealed"
  chattr +adA "$1/log"
  mount -t overlay overlay -o "lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work" "$1/merged"
  mv "$1"/merged/{hidden,moved}
  umount "$1/merged"
}

image_flags() {
  format 1.img --size 16M
  start_daemon
  (cd "$work/mnt" && protect checkpointed)
  stop_daemon
  start_daemon
  end crashed protect journalled
}

# Packed attributes with every word and width of their code, and a list that is too long for it.
label() {
  local word number=0
  mkdir "$1"
  setfacl -m u:1000:rw,g:70000:rx,d:u:1000:rwx,d:g:70000:r,d:g:3000000000:x "$1"
  setfattr -n security.selinux -v '"system_u:object_r:usr_t:s0\000"' "$1"
  for word in trusted.overlay. security.capability security.SMACK64 security. _u:object_r: \
    unconfined_u:object_r: _t:s0:c _t:s0 container _content _file _exec _home _conf _var_ _share \
    _image _log httpd_ system user default unlabeled DOSATTRIB text/ application/ 0x0000000000 \
    abcdefghijklm nopqrstuvwxyz_. 0123456789 ':,-/ Z' 0xfe80ff "$(text long 1)"; do
    touch "$1/$((++number))"
    setfattr -n trusted.a -v "$word" "$1/$number"
  done
}

image_attributes() {
  format 1.img --size 16M
  start_daemon
  (cd "$work/mnt" && label checkpointed)
  stop_daemon
  start_daemon
  end crashed label journalled
}

image_upgraded() {
  unpack format-1/clean disk.img
  lfsctl upgrade "$device"
}

# Takes the log, and so the arm, away from the journal.
write_far() {
  dd if=/dev/zero of=far bs=1M count=120 conv=fsync status=none
  rm far
}

image_satellites() {
  format sim:x300+scaled:1.img --size 512M --geometry none
  start_daemon
  end crashed write_far
}

image_journal_device() {
  format 1.img --size 16M --journal-device journal.img
  start_daemon
  end crashed
}

image_array() {
  format 1.img,2.img,3.img --size 24M --raid5
  start_daemon
  end crashed
}

image_mirror() {
  format 1.img,2.img --size 24M --mirror
  start_daemon
  end crashed
}

image_catching_up() {
  format 1.img,2.img --size 24M --mirror
  device=1.img start_daemon degraded
  end clean
}

image_attached() {
  unpack format-1/clean disk.img,new.img
  truncate -r disk.img new.img
  lfsctl attach disk.img new.img
}

image_replaced() {
  format old.img,2.img --size 24M --mirror --segment-size 96K
  start_daemon
  end clean
  truncate -s 64M new.img
  lfsctl replace "$device" old.img --with sim:atlas10k:new.img
  rm old.img
  device=new.img,2.img
}

# It has more stripes than its stripe map.
image_grown_mirror() {
  format 1.img,2.img --size 24M --mirror
  truncate -s 48M 1.img 2.img
  lfsctl resize "$device" max
  start_daemon
  end crashed write_beyond
}

# Takes the log past the stripes that mklfs made.
write_beyond() {
  dd if=/dev/zero of=far bs=1M count=20 conv=fsync status=none
  rm far
}

# keep NAME: takes a snapshot, and describes it.
keep() {
  lfsctl snapshot create "$work/mnt" "$1"
  "$here/describe.sh" "$work/mnt/.snapshots/$1" >"$work/$name/$1.snapshot.txt"
}

# Leaves blocks on held lists, and shared blocks that the cleaner has moved.
share_and_move() {
  local round
  for round in {1..12}; do
    text "kept$round" 16 >"kept-$round"
    text brief 24 >"brief-$round"
  done
  lfsctl snapshot create . deleted
  rm brief-*
  keep first
  text changed 4 | dd of=kept-1 bs=4K seek=1 conv=notrunc status=none
  rm kept-2
  keep second
  lfsctl snapshot delete . deleted
  lfsctl clean .
}

image_snapshots() {
  format 1.img --size 16M
  start_daemon
  end crashed share_and_move
}

# Clusters of each method, one that has lost a block, a short block, and each kind of setting.
compress() {
  local method
  for method in zstd zstd:9 lz4 off; do
    mkdir -p "$1/$method"
    lfsctl compress "$1/$method" "$method"
    text "$method" 150 >"$1/$method/text"
    text tail 1 >"$1/$method/tail"
    head -c 600 /dev/urandom >"$1/$method/noise"
    sync "$1/$method"/*
  done
  text pointed 1100 >"$1/lz4/pointed"
  sync "$1/lz4/pointed"
  text holed 4 | dd of="$1/lz4/pointed" bs=4K seek=3 conv=notrunc,fsync status=none
}

# The same in the checkpoint, under snapshots and in the journal.
compress_everywhere() {
  start_daemon compress=zstd
  (cd "$work/mnt" && compress checkpointed && share_and_move)
  stop_daemon
  start_daemon compress=lz4
  end crashed compress journalled
}

image_compression() {
  format 1.img --size 32M --sector-size 512
  compress_everywhere
}

image_compression_array() {
  format 1.img,2.img,3.img --size 24M --raid5
  compress_everywhere
}

image_compressed_streams() {
  image_streams compress
}

# No drive, but a full stream and an incremental one.
image_streams() {
  local orphan add=${1:-:}
  format "$work/sender.img" --size 16M
  start_daemon
  cd "$work/mnt"
  "$add" early
  keep first
  "$add" late
  change
  exec {orphan}>&-
  keep second
  cd "$work/$name"
  lfsctl send "$work/mnt" first >first.stream
  lfsctl send "$work/mnt" second --since first >second.stream
  stop_daemon
}

export TRACKLFS_SEARCH=journal.img
for name in "${@:2}"; do
  [[ ! -e $output/$name.tar.gz ]] || { echo "$output/$name.tar.gz exists" >&2 && exit 1; }
  mkdir "$work/$name"
  cd "$work/$name"
  "image_${name//-/_}"
  fsck.lfs -n "$device"
  find . -name '*.img' -exec fallocate --dig-holes {} ';'
  tar --sparse --owner=0 --group=0 --numeric-owner -czf "$output/$name.tar.gz" ./*
done

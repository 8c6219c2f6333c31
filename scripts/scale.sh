#!/bin/bash
# Measures trackLFS at scale, through real mounts of sparse images. Needs root, fio, jq,
# e2fsprogs and 8 GiB of memory.
# Usage: scale.sh [volume] [files] [delete] [cached] [memory] [space] [table] [listing] [sparse]
# The default is all of them.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
PATH=$(readlink -f "${BUILD_DIR:-build}")/bin:$PATH
export LC_ALL=C

# Few file systems but tmpfs hold a file of 20 TB.
scratch=$(mktemp -d "${SCALE_SCRATCH:-/dev/shm}/tracklfs-scale.XXXXXX")
readonly scratch image=$scratch/image folder=$scratch/mnt
mkdir "$folder"
daemon=
loop=

clean_up() {
  if findmnt --mountpoint "$folder" >/dev/null; then
    unmount
  fi
  detach
  rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT

report() {
  printf '  %-44s %s\n' "$1" "$2"
}

# timed LABEL COUNT COMMAND...: reports the time for each of COUNT operations.
timed() {
  local started=${EPOCHREALTIME/./}
  "${@:3}" >/dev/null
  report "$1" "$(awk -v us=$((${EPOCHREALTIME/./} - started)) -v count="$2" \
    'BEGIN { if (count > 1) printf "%.1f us each", us / count; else printf "%.3f s", us / 1e6 }')"
}

format() {
  rm -f "$image"
  mklfs --size "$1" "$image" >/dev/null
}

# Mounts the image, or the device given, with any further options.
mount_image() {
  mount.lfs "${1:-$image}" "$folder" -o "foreground,${2:-}" &
  daemon=$!
  until findmnt --mountpoint "$folder" >/dev/null; do
    kill -0 "$daemon"
    sleep 0.005
  done
  stat "$folder" >/dev/null
}

unmount() {
  umount "$folder"
  if [[ $daemon ]]; then
    wait "$daemon"
  fi
  daemon=
}

detach() {
  if [[ $loop ]]; then
    losetup --detach "$loop"
  fi
  loop=
}

# A blank loop device, whose requests the kernel counts.
attach() {
  detach
  rm -f "$image"
  truncate --size "$1" "$image"
  loop=$(losetup --find --show "$image")
}

# mount_cold ext4, or mount_cold trackLFS [OPTIONS]
mount_cold() {
  blockdev --flushbufs "$loop"
  if [[ $1 == ext4 ]]; then
    mount -t ext4 "$loop" "$folder"
  else
    mount_image "$loop" "${2:-}"
  fi
}

# counted LABEL COUNT COMMAND...: reports what it reads from the device, for each of COUNT operations.
counted() {
  local -r counters=/sys/block/${loop#/dev/}/stat
  local -r before=$(<"$counters")
  "${@:3}" >/dev/null
  report "$1" "$(awk -v before="$before" -v count="$2" '{
    split(before, old)
    printf "%.0f MiB in %d reads", ($3 - old[3]) / 2048, $1 - old[1]
    if (count > 1) printf ", %.3f each", ($1 - old[1]) / count
  }' "$counters")"
}

report_live() {
  report "in use" "$(lfsctl stat --json "$loop" | jq -r '"\(.live_bytes / 1048576 | round) MiB"')"
}

report_memory() {
  report "the daemon's peak memory" "$(awk '/VmHWM/ { print int($2 / 1024), "MiB" }' "/proc/$daemon/status")"
}

daemon_nanoseconds() {
  cat /proc/"$daemon"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

measure_volume() {
  echo "A volume of 20 TB"
  timed mklfs 1 format 20T
  timed mount 1 mount_image
  report_memory
  timed "write 1 GiB" 1 dd if=/dev/zero of="$folder/file" bs=1M count=1024 conv=fsync status=none
  timed "read it" 1 dd if="$folder/file" bs=1M iflag=direct status=none
  timed "copy /usr/include" 1 cp -r /usr/include "$folder"
  report_memory
  sync -f "$folder"
  sleep 40
  local before
  before=$(daemon_nanoseconds)
  sleep 10
  report "CPU time in 10 idle seconds" "$((($(daemon_nanoseconds) - before) / 1000)) us"
  timed unmount 1 unmount
}

# Runs a command on every name in the list, and waits for what it wrote.
on_each_file() {
  (cd "$folder" && xargs "$@" <"$scratch/names")
  sync -f "$folder"
}

# measure_count FILES FILES_IN_A_DIRECTORY
measure_count() {
  echo "$1 files, $2 in a directory"
  awk -v count="$1" -v each="$2" \
    'BEGIN { for (n = 0; n < count; ++n) printf "%d/file%d\n", n / each, n }' >"$scratch/names"
  format 8G
  mount_image
  seq -f "$folder/%.0f" 0 $(($1 / $2 - 1)) | xargs mkdir
  timed create "$1" on_each_file touch
  report_memory
  unmount
  timed "fsck.lfs -n" 1 command time -f %M -o "$scratch/memory" fsck.lfs -n "$image"
  report "its peak memory" "$(($(<"$scratch/memory") / 1024)) MiB"
  mount_image
  timed "stat, with cold caches" "$1" on_each_file stat --format=%s
  timed list "$1" find "$folder"
  timed unlink "$1" on_each_file rm
  report_memory
  unmount
}

measure_files() {
  measure_count 100000 100000
  measure_count 1000000 1000000
  measure_count 100000 100
  measure_count 1000000 100
}

# The bytes that df counts as used, and those of the device's live blocks.
space_in_use() {
  echo "$(df -B1 --output=used "$folder" | tail -1) $(lfsctl dump "$image" checkpoint --json | jq '.checkpoints[0].live_bytes')"
}

# space_of LABEL BYTES NAME VALUE [MKLFS_OPTION]: what each of many such files takes.
space_of() {
  local -r count=4000
  local before after
  rm -f "$image"
  mklfs --size 1G "${@:5}" "$image" >/dev/null
  mount_image
  before=$(space_in_use)
  mkdir "$folder/files"
  [[ $3 != security.selinux ]] || setfacl -m d:u:1000:rw,d:g:2000:r "$folder/files"
  head -c $((count * $2)) /dev/urandom | split -a 4 -b "$2" - "$folder/files/file"
  [[ -z $3 ]] || setfattr -n "$3" -v "$4" "$folder"/files/*
  unmount
  mount_image
  after=$(space_in_use)
  unmount
  report "$1" "$(echo "$before $after" |
    awk -v n=$count '{ printf "%5.0f on the device, %5.0f in df", ($4 - $2) / n, ($3 - $1) / n }')"
}

measure_space() {
  local -r label=unconfined_u:object_r:httpd_sys_content_t:s0
  local twins
  for twins in "" --no-twins; do
    echo "Bytes for each file${twins:+, with $twins}"
    space_of "100 bytes" 100 "" "" $twins
    space_of "100 bytes, a 10-byte attribute" 100 user.tag 0123456789 $twins
    space_of "100 bytes, a label and an inherited ACL" 100 security.selinux $label $twins
    space_of "200 bytes" 200 "" "" $twins
    space_of "3,000 bytes, a label and an inherited ACL" 3000 security.selinux $label $twins
  done
}

measure_delete() {
  echo "Deleting huge files"
  format 1T
  mount_image
  dd if=/dev/zero of="$folder/written" bs=1M count=4096 status=none
  fallocate --length 100G "$folder/reserved"
  unmount
  mount_image
  timed "4 GiB, written" 1 rm "$folder/written"
  timed "100 GiB, reserved" 1 rm "$folder/reserved"
  unmount
}

# Direct reads go past the kernel's cache to the daemon's. Other fio jobs may be given.
time_cached_reads() {
  dd if=/dev/zero of="$folder/cached" bs=1M count=1 conv=fsync status=none
  report "$1" "$(fio --output-format=json --directory="$folder" --time_based --runtime=5 --direct=1 \
    --name=reader --filename=cached --rw=randread --thinktime=500 "${@:2}" |
    jq -r '.jobs[0].read.clat_ns.percentile
      | "median \(.["50.000000"] / 1000 | round) us, p99 \(.["99.000000"] / 1000 | round) us"')"
}

measure_cached() {
  echo "A reader of cached data, on an emulated drive whose misses take milliseconds"
  rm -f "$image"
  local -r device=sim:x300+scaled:$image
  mklfs --size 2G "$device" >/dev/null
  mount_image "$device"
  dd if=/dev/zero of="$folder/cold" bs=1M count=512 status=none
  unmount
  mount_image "$device"
  time_cached_reads alone
  time_cached_reads "beside another's misses and fsyncs" --name=misses --filename=cold \
    --rw=randread --name=syncs --size=16M --rw=write --fdatasync=1
  unmount
}

# memory_under LABEL DEVICE CACHE FIO_OPTION...
memory_under() {
  echo "$1, with cache=$3"
  mount_image "$2" "cache=$3"
  fio --directory="$folder" --bs=1M "${@:4}" >/dev/null
  report_memory
  sleep 10
  report "after ten idle seconds" "$(awk '/VmRSS/ { print int($2 / 1024), "MiB" }' "/proc/$daemon/status")"
  unmount
}

measure_memory() {
  local -r members=$image.1,$image.2,$image.3,$image.4,$image.5
  local cache
  for cache in 8M 128M; do
    format 1G
    memory_under "64 threads of direct 1 MiB writes and reads" "$image" $cache \
      --direct=1 --thread --numjobs=64 --size=6M --fallocate=none --filename_format="\$jobnum" \
      --name=write --rw=write --name=read --stonewall --rw=read
    rm "$image"
    mklfs --size 256M --raid5 --segment-size 8M "$members" >/dev/null
    memory_under "One writer on five members with 8M segments" "$members" $cache \
      --name=write --rw=write --size=400M --fallocate=none --end_fsync=1
    rm "$image".?
  done
}

# Only the first 8 KiB of each MiB are ever touched. That takes as many index nodes as the whole
# file would, written in the same order, and a 128th of its data.
on_table() {
  fio --name=table --filename="$folder/table0" --size=200G --bs=8k --direct=1 --fallocate=none \
    --end_fsync=1 "$@" >/dev/null
}

# at_random read|write COUNT
at_random() {
  on_table --rw="rand$1" --io_size=$(($2 * 8))k --blockalign=1M --norandommap \
    --randrepeat=0 --randseed=$((++seed))
}

# use_table FILE_SYSTEM
use_table() {
  mount_cold "$1"
  counted "60,000 overwrites, from a cold mount" 60000 at_random write 60000
  counted "20,000 reads, after those" 20000 at_random read 20000
  if [[ $daemon ]]; then
    report_memory
  fi
  unmount
}

measure_table() {
  local seed=0
  echo "A file of 200 GiB, written in sequence"
  attach 256G
  mklfs "$loop" >/dev/null
  mount_cold trackLFS
  truncate --size 200G "$folder/table0"
  on_table --rw=write:1016k --io_size=1600M
  unmount
  use_table trackLFS

  echo "The same, aged by 260,000 overwrites"
  mount_cold trackLFS
  at_random write 200000
  unmount
  use_table trackLFS
  mount_cold trackLFS cache=128M
  counted "20,000 reads with cache=128M" 20000 at_random read 20000
  unmount

  echo "The same on ext4, which overwrites in place"
  attach 256G
  # mke2fs can give a file its blocks without writing them.
  cat >"$scratch/mke2fs.conf" <<EOF
[fs_types]
  ext4 = {
    features = has_journal,extent,huge_file,flex_bg,64bit,metadata_csum,sparse_super,large_file
    blocksize = 4096
    inode_ratio = 1048576
    make_hugefiles = true
    num_hugefiles = 1
    hugefiles_name = table
    hugefiles_digits = 1
    hugefiles_size = 200G
    zero_hugefiles = false
  }
EOF
  MKE2FS_CONFIG=$scratch/mke2fs.conf mke2fs -q -t ext4 -T ext4 "$loop"
  use_table ext4
  detach
}

# fill_directory FILE_SYSTEM ENTRIES
fill_directory() {
  mount_cold "$1"
  seq -f file%.0f "$2" >"$scratch/names"
  on_each_file touch
  unmount
}

# list_directory FILE_SYSTEM [OPTIONS]
list_directory() {
  mount_cold "$@"
  counted "$*" 1 ls -l "$folder"
  unmount
}

# measure_directory ENTRIES CACHE...
measure_directory() {
  local cache
  echo "ls -l of $1 entries"
  attach 8G
  mklfs "$loop" >/dev/null
  fill_directory trackLFS "$1"
  report_live
  list_directory trackLFS
  for cache in "${@:2}"; do
    list_directory trackLFS "cache=$cache"
  done
  counted "fsck.lfs -n" 1 fsck.lfs -n "$loop"
  attach 8G
  mkfs.ext4 -q "$loop"
  fill_directory ext4 "$1"
  list_directory ext4
  detach
}

measure_listing() {
  measure_directory 80000 8M 2M
  measure_directory 300000 32M 8M
}

measure_sparse() {
  echo "30,000 blocks at random in a file of 15 TiB"
  attach 8G
  mklfs "$loop" >/dev/null
  mount_cold trackLFS
  fio --name=sparse --directory="$folder" --size=15T --io_size=120000k --rw=randwrite \
    --norandommap --fallocate=none >/dev/null
  unmount
  report_live
  counted "fsck.lfs -n" 1 fsck.lfs -n "$loop"
  detach
}

(($# > 0)) || set -- volume files delete cached memory space table listing sparse
for part in "$@"; do
  "measure_$part"
done

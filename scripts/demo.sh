#!/bin/bash
# Formats an emulated disk in memory, mounts it, and shows what trackLFS does. `./run demo` starts it.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
PATH=$(readlink -f "${BUILD_DIR:-build}")/bin:$PATH

readonly MODEL=x300+scaled
readonly IMAGE_MIB=384
readonly BACKUP_MIB=96
readonly TPCB_TIME=${DEMO_TPCB_TIME:-5s}
readonly MEMORY=${DEMO_MEMORY:-/dev/shm}
readonly DOCKER_FLAGS="--device /dev/fuse --cap-add SYS_ADMIN --security-opt apparmor=unconfined --shm-size 1g"

refuse() {
  printf 'demo: %s\n' "$1" "In Docker, start the container with: $DOCKER_FLAGS" >&2
  exit 1
}

check_machine() {
  if [[ ! -c /dev/fuse ]]; then
    refuse "/dev/fuse is missing, so nothing can be mounted. As root, try: modprobe fuse"
  fi
  if ! (: <>/dev/fuse) 2>/dev/null; then
    refuse "$(id -un) may not open /dev/fuse. As root, try: chmod 666 /dev/fuse"
  fi
  local free_mib
  free_mib=$(df --output=avail --block-size=1M "$MEMORY" 2>/dev/null | tail -n 1) || true
  if ((${free_mib:-0} < IMAGE_MIB)); then
    refuse "$MEMORY has no room for an image of $IMAGE_MIB MiB. Set DEMO_MEMORY to a larger tmpfs."
  fi
}

clean_up() {
  stop_backup
  if findmnt --mountpoint "$folder" >/dev/null; then
    lfsctl umount "$folder" >/dev/null || fusermount3 -uz "$folder"
  fi
  rm -rf --one-file-system "$scratch"
}

heading() {
  printf '\n== %s\n' "$*"
}

# Shows a command, with the scratch folder left out, and runs it.
show() {
  printf '$ %s\n' "${*//"$scratch/"/}"
  "$@"
}

# Prints the number under a key of the JSON on stdin.
json_number() {
  sed -n "s/.*\"$1\": *\([0-9.]*\).*/\1/p" | head -n 1
}

# Runs TPC-B, and keeps its rate under a name.
run_tpcb() {
  show lfsbench tpcb "$folder" --time "$TPCB_TIME" | tee "$scratch/output"
  rates[$1]=$(awk '$1 == "TPC-B:" { print $2 }' "$scratch/output")
}

measure_quiet_tpcb() {
  show mount.lfs "$device" "$folder" -o "journal=$1"
  run_tpcb "$1"
  show lfsctl umount "$folder"
}

# Reads the archive from the disk, and prints how many seconds that took.
read_archive() {
  local -r TIMEFORMAT=%R LC_ALL=C
  { time dd if="$folder/archive" of=/dev/null bs=1M iflag=direct status=none; } 2>&1
}

start_backup() {
  touch "$scratch/backing-up"
  while [[ -e $scratch/backing-up ]]; do
    read_archive
  done >"$scratch/backup-times" &
}

stop_backup() {
  rm -f "$scratch/backing-up"
  wait
}

# The archive lies behind a filler, a long seek from the start.
measure_busy_tpcb() {
  show mount.lfs "$device" "$folder"
  head -c "$((IMAGE_MIB * 2 / 5))M" /dev/zero >"$folder/filler"
  head -c "${BACKUP_MIB}M" /dev/zero >"$folder/archive"
  show lfsctl umount "$folder"
  show mount.lfs "$device" "$folder"
  backup_alone=$(read_archive)
  start_backup
  run_tpcb busy
  stop_backup
  backup_beside=$(sort -n "$scratch/backup-times" | tail -n 1)
  rm "$folder/filler" "$folder/archive"
  show lfsctl umount "$folder"
}

# Fills 70% of the volume with files, then overwrites them at random, nine times in ten among the
# first tenth, until as much has been written as the whole volume holds.
overwrite_at_random() {
  local -r file_kib=64
  local contents files count chosen
  contents=$(head -c $((file_kib * 512)) /dev/urandom | od -An -v -tx1 | tr -d ' \n')
  files=$(($(df --output=size --block-size=1K "$folder" | tail -n 1) * 7 / 10 / file_kib))
  mkdir "$folder/files"
  for ((count = 0; count < files + IMAGE_MIB * 1024 / file_kib; ++count)); do
    chosen=$((count < files ? count : RANDOM % (RANDOM % 10 ? files / 10 : files)))
    printf %s "$contents" 1<>"$folder/files/$chosen"
    if ((count % 256 == 0)); then
      sync "$folder/files/$chosen"
    fi
  done
}

check_machine
scratch=$(mktemp -d "$MEMORY/tracklfs-demo.XXXXXX")
readonly scratch device=sim:$MODEL:$scratch/disk.img folder=$scratch/mnt
declare -A rates
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
mkdir "$folder"

echo "The disk in this demo is EMULATED: an image in memory, behind a real-time model of a"
echo "7200 rpm drive ($MODEL). The file system and its FUSE mount are real."

heading "Format: one segment for each track, and a timed model of the journal's region"
show mklfs --size "${IMAGE_MIB}M" -L demo "$device"

heading "TPC-B with a sequential journal: each commit waits for the platter to come round"
measure_quiet_tpcb sequential

heading "TPC-B with skipping: each commit goes where the head is about to be"
measure_quiet_tpcb skip

heading "TPC-B on a busy disk: a backup reads a file of $BACKUP_MIB MiB over and over"
measure_busy_tpcb

heading "PostMark"
show mount.lfs "$device" "$folder"
show lfsbench postmark "$folder"
show lfsctl umount "$folder"

heading "Write cost, after filling the volume to 70% and overwriting $IMAGE_MIB MiB at random"
# A small cache, or it would absorb the overwrites of so small a volume.
show mount.lfs "$device" "$folder" -o cache=16M
overwrite_at_random
show lfsctl cost "$folder"
cost=$(lfsctl cost "$folder" --json)

heading "Unmount and check"
show lfsctl umount "$folder"
show fsck.lfs -n "$device"

heading "On the emulated disk"
awk -v sequential="${rates[sequential]}" -v skip="${rates[skip]}" \
  -v busy="${rates[busy]}" -v alone="$backup_alone" -v beside="$backup_beside" \
  -v cost="$(json_number overall_write_cost <<<"$cost")" \
  -v cleaned="$(json_number cleaner_written_bytes <<<"$cost")" 'BEGIN {
  printf "TPC-B without skipping  %7.0f transactions a second\n", sequential
  printf "TPC-B with skipping     %7.0f transactions a second, %.1f times as many\n",
    skip, skip / sequential
  printf "TPC-B beside a backup   %7.0f transactions a second; the backup keeps %.0f%% of its speed\n",
    busy, 100 * alone / beside
  printf "Overall write cost      %7.2f (the cleaner moved %.0f MiB)\n", cost, cleaned / 2 ^ 20
}'

#!/bin/bash
# Runs stress-ng, pjdfstest and fsx, each on a volume whose cleaner has work to do, and then fsck.
set -euo pipefail
cd "$(dirname "$0")/.."

usage="Usage: ./run conformance [--fsx-operations N] [--stress-seconds N] [SUITE...]
The suites are stress-ng, pjdfstest, fsx, and fsx-zstd-512 and fsx-zstd-4096, which run a quarter
of fsx with compression on a nearly full volume, whose drive has sectors of that size.
It needs root."

settings=$PWD/test/conformance
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tracklfs/conformance
PATH=$(realpath "${BUILD_DIR:-build}")/bin:$cache/bin:$PATH:$HOME/.cargo/bin

fsx_operations=20000
stress_seconds=1
suites=()

declare -A crate_versions=([pjdfstest]=0.2.2 [fsx]=0.3.2)
declare -A builders=()
churner=
loop=

# Each runs alone, so that a full volume is never another one's doing.
stressors=(access chdir chmod chown copy-file dentry dir dirdeep dirmany fallocate fcntl filename
  flock fpunch fsize getdent hdd iomix lease link locka lockf lockofd mknod msync open readahead
  rename seek symlink sync-file touch utime xattr)

die() {
  echo "conformance: $*" >&2
  exit 1
}

# The builds take longer than the suites do, so they go on in the background, and only fsx's own
# loops are optimised.
start_building() {
  local name=$1 version=${crate_versions[$1]} level=0
  if [[ -v builders[$name] ]] || grep -qs "^\"$name $version " "$cache/.crates.toml"; then
    return
  fi
  if [[ $name == fsx ]]; then
    level=1
  fi
  command -v cargo >/dev/null || ./run deps cargo
  echo "Building $name $version from crates.io into $cache"
  cargo install --quiet --locked --debug --root "$cache" --target-dir "$work/build-$name" \
    --config profile.dev.debug=false --config profile.dev.debug-assertions=false \
    --config "profile.dev.package.$name.opt-level=$level" "$name@$version" &
  builders[$name]=$!
}

finish_building() {
  if [[ -v builders[$1] ]]; then
    wait "${builders[$1]}" || die "cannot build $1"
    unset "builders[$1]"
  fi
}

pjdfstest_on() {
  local status=0
  RUST_BACKTRACE=0 timeout 10m pjdfstest -c "$1" -p "$2" -s "$work/other" "${@:3}" \
    >"$work/log" 2>&1 || status=$?
  grep -Ev " ok$|^$|erofs.* skipped$|allow_remount" "$work/log"
  return "$status"
}

run_pjdfstest() {
  mkdir "$work/other"
  mount -t tmpfs tmpfs "$work/other"
  # Some cases keep deleted files open, which stops any file system from turning read-only. So
  # the cases that remount are left out of the first run, and make up the second.
  pjdfstest_on "$settings/pjdfstest.toml" "$1"
  stop_churning
  sed "s/allow_remount = false/allow_remount = true/" "$settings/pjdfstest.toml" \
    >"$work/remount.toml"
  pjdfstest_on "$work/remount.toml" "$1" erofs
  umount "$work/other"
}

# fsx never unmaps what it has read through a mapping, so one long run slows down and then exceeds
# vm.max_map_count. Each round has a seed of its own.
run_fsx() {
  local left seed=0 round=5000
  for ((left = operations; left > 0; left -= round)); do
    seed=$((seed + 1))
    timeout 10m fsx -q -f "$settings/fsx.toml" -N "$((left < round ? left : round))" -S "$seed" \
      -P "$work" "$1/file" >/dev/null || die "fsx failed with the seed $seed"
  done
  echo "$operations operations passed"
}

run_stress-ng() {
  local stressor
  for stressor in "${stressors[@]}"; do
    if ! timeout "$((stress_seconds + 300))" stress-ng "--$stressor" 2 --verify \
      --timeout "$stress_seconds" --temp-path "$1" --hdd-bytes 16M --iomix-bytes 16M \
      --copy-file-bytes 128M --fallocate-bytes 16M --readahead-bytes 16M --sync-file-bytes 16M \
      --msync-bytes 8M --seek-size 16M >"$work/log" 2>&1; then
      cat "$work/log"
      die "the stressor $stressor failed"
    fi
  done
  echo "${#stressors[@]} stressors passed"
}

# add_ballast FOLDER PATTERN: fills the volume with small files from stdin, and deletes those that
# match, so that nearly all of its free space lies in segments that are partly in use.
add_ballast() {
  mkdir "$1"
  LC_ALL=C split --bytes 128K --numeric-suffixes --suffix-length 4 - "$1/" \
    2>"$work/log" || grep -q "No space left" "$work/log" || die "$(<"$work/log")"
  sync "$1"/*9
  find "$1" -type f -name "$2" -delete
}

# Rewrites the ballast's files with their own contents, in any order, so that the cleaner never
# comes to rest.
churn() {
  local files=("$1"/*) file
  while [[ ! -e $work/stop ]]; do
    file=${files[RANDOM % ${#files[@]}]}
    dd if="$file" of="$file" bs=128K conv=notrunc,fsync status=none
    sleep 0.01
  done
}

stop_churning() {
  if [[ -n $churner ]]; then
    touch "$work/stop"
    wait "$churner" || die "could not overwrite a file"
    rm "$work/stop"
    churner=
  fi
}

run_on_new_volume() {
  local suite=$1 volume=$work/mnt device=$work/image sum
  operations=$fsx_operations
  if [[ $suite == fsx-zstd-* ]]; then
    operations=$(((operations + 3) / 4))
    truncate --size 128M "$work/image"
    loop=$(losetup --find --show --sector-size "${suite##*-}" "$work/image")
    device=$loop
    # With the default segments, so small a volume would have clusters of one block.
    mklfs --quiet --sector-size 512 --segment-size 1M "$device"
    mount.lfs "$device" "$volume" -o cache=16M,commit=1s,compress=zstd
    add_ballast "$volume/ballast" "*[02468]0" < <(base32 /dev/urandom)
  else
    mklfs --quiet --size 256M "$device"
    mount.lfs "$device" "$volume" -o cache=16M,commit=1s
    add_ballast "$volume/ballast" "*[02468]" </dev/urandom
  fi
  sum=$(cat "$volume"/ballast/* | cksum)
  mkdir "$volume/$suite"
  churn "$volume/ballast" &
  churner=$!
  "run_${suite%-zstd-*}" "$volume/$suite"
  stop_churning
  echo "The volume is $(df --output=pcent "$volume" | tr -dc 0-9)% full"
  echo "The cleaner moved $(lfsctl cost "$volume" --json | jq .cleaner_written_bytes) bytes"
  umount "$volume"

  fsck.lfs -n "$device"
  mount.lfs "$device" "$volume" -o ro
  [[ $(cat "$volume"/ballast/* | cksum) == "$sum" ]] || die "$suite changed other files"
  umount "$volume"
  detach_loop
  rm "$work/image"
}

detach_loop() {
  [[ -z $loop ]] || losetup --detach "$loop"
  loop=
}

clean_up() {
  kill "${builders[@]}" ${churner:+"$churner"} 2>/dev/null || true
  umount --quiet --lazy "$work/mnt" "$work/other" 2>/dev/null || true
  detach_loop || true
  rm -rf --one-file-system "$work"
}

while (($#)); do
  case $1 in
    --fsx-operations | --stress-seconds)
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "$1 needs a positive whole number"
      if [[ $1 == --fsx-operations ]]; then fsx_operations=$2; else stress_seconds=$2; fi
      shift
      ;;
    stress-ng | pjdfstest | fsx | fsx-zstd-512 | fsx-zstd-4096)
      suites+=("$1")
      ;;
    -h | --help)
      echo "$usage"
      exit
      ;;
    *)
      die "unknown argument '$1'"$'\n'"$usage"
      ;;
  esac
  shift
done
((${#suites[@]})) || suites=(stress-ng pjdfstest fsx fsx-zstd-512 fsx-zstd-4096)
((EUID == 0)) || die "run it as root: the suites act as other users, and make devices"

work=$(mktemp -d)
trap clean_up EXIT
chmod 755 "$work"
mkdir "$work/mnt"

for suite in "${suites[@]}"; do
  if [[ -v crate_versions[${suite%-zstd-*}] ]]; then
    start_building "${suite%-zstd-*}"
  fi
done
for suite in "${suites[@]}"; do
  finish_building "${suite%-zstd-*}"
  echo "== $suite"
  run_on_new_volume "$suite"
done

#!/bin/bash
# Runs pjdfstest, fsx and stress-ng on a volume small enough to keep the cleaner busy, then fsck.
set -euo pipefail
cd "$(dirname "$0")/.."

usage="Usage: ./run conformance [--fsx-operations N] [--stress-seconds N] [SUITE...]
The suites are pjdfstest, fsx and stress-ng. It needs root."

settings=$PWD/test/conformance
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tracklfs/conformance
PATH=$(realpath "${BUILD_DIR:-build}")/bin:$cache/bin:$PATH:$HOME/.cargo/bin

fsx_operations=30000
stress_seconds=1
suites=()

# Each runs alone, so that a full volume is never another one's doing.
stressors=(access chdir chmod chown copy-file dentry dir dirdeep dirmany fallocate fcntl filename
  flock fpunch fsize getdent hdd iomix lease link locka lockf lockofd mknod msync open readahead
  rename seek symlink sync-file touch utime xattr)

die() {
  echo "conformance: $*" >&2
  exit 1
}

# Only fsx's own loops are optimised, which makes the builds several times quicker.
install_crate() {
  local name=$1 version=$2
  if ! grep -qs "^\"$name $version " "$cache/.crates.toml"; then
    command -v cargo >/dev/null || ./run deps cargo
    echo "Building $name $version from crates.io into $cache"
    cargo install --quiet --locked --debug --root "$cache" --config profile.dev.debug=false \
      --config profile.dev.debug-assertions=false --config "profile.dev.package.$name.opt-level=$3" \
      "$name@$version"
  fi
}

pjdfstest_on() {
  local status=0
  RUST_BACKTRACE=0 timeout 10m pjdfstest -c "$1" -p "$2" -s "$work/other" "${@:3}" >"$work/log" 2>&1 || status=$?
  grep -v " ok$" "$work/log"
  return "$status"
}

run_pjdfstest() {
  install_crate pjdfstest 0.2.2 0
  mkdir "$work/other"
  mount -t tmpfs tmpfs "$work/other"
  # Some cases keep deleted files open, which stops any file system from turning read-only. So
  # the cases that remount are left out of the first run, and make up the second.
  pjdfstest_on "$settings/pjdfstest.toml" "$1"
  sed "s/allow_remount = false/allow_remount = true/" "$settings/pjdfstest.toml" >"$work/remount.toml"
  pjdfstest_on "$work/remount.toml" "$1" erofs
}

run_fsx() {
  install_crate fsx 0.3.2 2
  timeout 2h fsx -f "$settings/fsx.toml" -N "$fsx_operations" -S 1 -P "$work" "$1/file"
}

run_stress-ng() {
  command -v stress-ng >/dev/null || die "stress-ng is missing; run ./run deps"
  local stressor
  for stressor in "${stressors[@]}"; do
    if ! timeout 5m stress-ng "--$stressor" 2 --verify --timeout "$stress_seconds" --temp-path "$1" \
      --hdd-bytes 16M --iomix-bytes 16M --copy-file-bytes 128M --fallocate-bytes 16M \
      --readahead-bytes 16M --sync-file-bytes 16M --msync-bytes 8M --seek-size 16M >"$work/log" 2>&1; then
      cat "$work/log"
      die "the stressor $stressor failed"
    fi
  done
  echo "${#stressors[@]} stressors passed"
}

clean_up() {
  umount --quiet --lazy "$work/mnt" "$work/other" 2>/dev/null || true
  rm -rf --one-file-system "$work"
}

while (($#)); do
  case $1 in
    --fsx-operations) fsx_operations=${2:?$usage}; shift ;;
    --stress-seconds) stress_seconds=${2:?$usage}; shift ;;
    pjdfstest | fsx | stress-ng) suites+=("$1") ;;
    -h | --help) echo "$usage"; exit ;;
    *) die "unknown argument '$1'"$'\n'"$usage" ;;
  esac
  shift
done
((${#suites[@]})) || suites=(pjdfstest fsx stress-ng)
((EUID == 0)) || die "run it as root: the suites act as other users, and make devices"

work=$(mktemp -d)
trap clean_up EXIT
chmod 755 "$work"
mkdir "$work/mnt"
mklfs --size 256M "$work/image" >/dev/null

for suite in "${suites[@]}"; do
  echo "== $suite"
  mount.lfs "$work/image" "$work/mnt" -o cache=16M,commit=1s
  # Half of the volume holds still, and must be the same afterwards.
  if [[ ! -e $work/sum ]]; then
    head -c 128M /dev/urandom | tee "$work/mnt/ballast" | cksum >"$work/sum"
  fi
  cksum <"$work/mnt/ballast" | cmp - "$work/sum"
  mkdir "$work/mnt/$suite"
  "run_$suite" "$work/mnt/$suite"
  rm -r "${work:?}/mnt/$suite"
  umount "$work/mnt"
  fsck.lfs -n "$work/image"
done

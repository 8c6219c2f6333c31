#!/bin/bash
# Boots the guest once for each phase, and reports what its scenarios found. guest.sh is the other
# half, and says how to write a scenario.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
work=${BUILD_DIR:-build}/guest
BOOT_TIMEOUT=${BOOT_TIMEOUT:-20m}

all_scenarios() {
  basename -s .sh "$here"/scenarios/*.sh
}

usage() {
  cat <<END
Usage: ./run guest [--package FILE.deb] [SCENARIO...]

Without --package it builds one. With it, the install under /usr/local is of the build folder.
The logs stay in $work.
The scenarios, all by default: $(all_scenarios | xargs)
END
}

refuse() {
  echo "guest: $1" >&2
  exit 2
}

# Prints the words of an array that a scenario may set.
declared() (
  # shellcheck source=/dev/null
  source "$here/scenarios/$1.sh"
  declare -n words=$2
  echo "${words[*]}"
)

# add_disk NAME DEVICE
add_disk() {
  truncate -s 128M "$work/$1.img"
  drives+=(-drive "if=none,id=$1,file=$1.img,format=raw,cache=unsafe" -device "$2,drive=$1,serial=$1")
}

make_disks() {
  local scenario name
  for scenario in "${scenarios[@]}"; do
    for name in $(declared "$scenario" disks); do
      add_disk "$name" virtio-blk
    done
    for name in $(declared "$scenario" late_disks); do
      add_disk "$name" scsi-hd
    done
  done
}

make_root() {
  cp --sparse=always "$image/root.img" "$work/root.img"
  mkdir "$work/tests"
  cp -r "$here"/{guest.sh,helpers.sh,scenarios} "$work/tests"
  cp "$package" "$work/tests/tracklfs.deb"
  if [[ " ${scenarios[*]} " == *" usr_local "* ]]; then
    DESTDIR=$work/tests/local cmake --install "$built" --prefix /usr/local --strip >/dev/null
  fi
  cp "$here/guest-test.service" "$work"
  printf '%s\n' "${scenarios[@]}" >"$work/tests/chosen"
  tar -cf "$work/tests.tar" -C "$work" tests
  (cd "$work" && debugfs -w root.img >debugfs.out 2>&1) <<END
write tests.tar tests.tar
cd /etc/systemd/system
write guest-test.service guest-test.service
END
}

# boot PHASE KERNEL [KERNEL OPTIONS]. Nothing leaves the guest but its two serial lines.
boot() {
  local started=$SECONDS
  local options=(root=/dev/vda console=ttyS0 quiet panic=-1 mitigations=off "guest_phase=$1"
    systemd.wants=guest-test.service systemd.default_timeout_start_sec=600
    systemd.journald.forward_to_console=1 modprobe.blacklist=virtio_scsi
    systemd.mask={getty.target,e2scrub_reap.service} "${@:3}")
  echo "=== $1, on Linux $2"
  (cd "$work" && timeout --foreground "$BOOT_TIMEOUT" qemu-system-x86_64 -accel tcg -cpu Nehalem \
    -smp 1 -m 1G -nodefaults -display none -no-reboot -serial "file:$1.console" -serial stdio \
    -kernel "$image/kernel-$2" -initrd "$image/initramfs-$2" -append "${options[*]}" \
    "${drives[@]}" </dev/null) | sed -u 's/\r$//' | tee "$work/$1.log" || true
  if ! grep -qx "end of $1" "$work/$1.log"; then
    echo "guest: the boot did not finish; see $work/$1.console" >&2
    exit 1
  fi
  echo "=== $((SECONDS - started)) s"
}

is_used() {
  (cd "$here/scenarios" && grep -q "^$1()" "${scenarios[@]/%/.sh}")
}

package=
scenarios=()
while (($# > 0)); do
  case $1 in
    -h | --help)
      usage
      exit
      ;;
    --package)
      [[ -f ${2:-} ]] || refuse "--package needs a .deb, and '${2:-}' is no file"
      package=$2
      shift
      ;;
    *)
      all_scenarios | grep -qxF -e "$1" || refuse "there is no scenario '$1'; see --help"
      [[ " ${scenarios[*]} " == *" $1 "* ]] || scenarios+=("$1")
      ;;
  esac
  shift
done
((${#scenarios[@]} > 0)) || mapfile -t scenarios < <(all_scenarios)
((EUID == 0)) || refuse "making the guest's image needs root"

image=$("$here/make_image.sh")
built=${BUILD_DIR:-build}
if [[ -z $package ]]; then
  package=$(scripts/package.sh)
  built+=/package
fi
rm -rf "$work"
mkdir -p "$work"
trap 'rm -f "$work"/*.img' EXIT
drives=(-drive "if=none,id=root,file=root.img,format=raw,cache=unsafe"
  -device "virtio-blk,drive=root" -device virtio-scsi -device virtio-rng)
make_root
make_disks

boot prepare 6.1
boot after_reboot 6.1
if is_used after_reset; then
  boot after_reset 6.1
fi
if is_used on_strict_kernel; then
  boot on_strict_kernel 6.12 bdev_allow_write_mounted=0
fi

passed=$(cat "$work"/*.log | grep -c '^passed ' || true)
failed=$(cat "$work"/*.log | grep -c '^FAILED ' || true)
echo "$passed passed, $failed failed, in $SECONDS s"
((failed == 0 && passed > 0))

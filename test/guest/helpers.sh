# shellcheck shell=bash
# What scenarios share.

disk() {
  echo "/dev/disk/by-id/virtio-$1"
}

late_disk() {
  echo "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_$1"
}

# format DEVICE [OPTIONS]. An emulated machine's timing says nothing of tracks.
format() {
  mklfs --quiet --geometry none "$@"
  udevadm settle
}

# add_to_fstab SOURCE DIRECTORY OPTIONS PASS
add_to_fstab() {
  mkdir -p "$2"
  printf '%s %s lfs %s 0 %s\n' "${1// /\\040}" "${2// /\\040}" "$3" "$4" >>/etc/fstab
}

# mount -a, for those lines alone whose directory under /srv matches the pattern.
mount_all() {
  grep -E " /srv/($1)" /etc/fstab >/run/some-of-fstab
  mount --all --fstab /run/some-of-fstab
}

same() {
  [[ $1 == "$2" ]] || {
    echo "got '$1', wanted '$2'" >&2
    return 1
  }
}

eventually() {
  local - deadline=$((SECONDS + 180))
  set +x
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 1
  done
}

mount_unit() {
  systemd-escape --path --suffix=mount "$1"
}

# Boot does not wait for a line with nofail.
wait_for_mount() {
  eventually systemctl --quiet is-active "$(mount_unit "$1")"
}

is_unmounted() {
  ! findmnt "$1"
}

# logged UNIT PATTERN, in this boot
logged() {
  journalctl --boot --output=cat "_SYSTEMD_UNIT=$1" | grep -e "$2"
}

# Ends a volume's daemon as a power cut would, so that later scenarios give it no time to commit.
kill_daemon() {
  local pid
  pid=$(pgrep --full "mount.lfs .* $1( |$)")
  kill -KILL "$pid"
  eventually test ! -e "/proc/$pid"
}

# Files whose names give their contents: write_files DIRECTORY COUNT, and the same to check them.
write_files() {
  local - number
  set +x
  for ((number = 1; number <= $2; ++number)); do
    printf "%$((number * 300))s\n" "$number" >"$1/file$number"
  done
}

check_files() {
  local expected
  expected=$(mktemp -d -p /run)
  write_files "$expected" "$2"
  diff -q <(cd "$expected" && md5sum file*) <(cd "$1" && md5sum file*)
}

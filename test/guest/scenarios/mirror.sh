# shellcheck shell=bash disable=SC2034
# udev shows a mirror's members. One is pulled while the volume is mounted, and catches up when it
# is back.
disks=(half1 half2)
uuid=3c1d7a52-9e04-4b6f-8a31-5d2e7f0c4b19

prepare() {
  format --mirror -L halves -U $uuid "$(disk half1),$(disk half2)"
  add_to_fstab uuid=$uuid /srv/halves nofail,degraded 0
}

is_healthy() {
  lfsctl health /srv/halves
}

is_degraded() {
  ! is_healthy
}

after_reboot() {
  local name drive
  wait_for_mount /srv/halves
  for name in "${disks[@]}"; do
    same "$(lsblk -nr --fs "$(disk "$name")" | awk '{ print $2, $3, $4 }')" "lfs_member halves $uuid"
  done
  udevadm info "$(disk half2)" | grep -x 'E: TRACKLFS_MEMBER=2'
  is_healthy

  drive=$(realpath "/sys/class/block/$(basename "$(realpath "$(disk half2)")")/device")
  basename "$drive" >/sys/bus/virtio/drivers/virtio_blk/unbind
  eventually test ! -e "$(disk half2)"
  write_files /srv/halves 20
  sync /srv/halves/*
  eventually is_degraded
  systemctl is-active srv-halves.mount
  eventually test /dev/disk/by-label/halves -ef "$(disk half1)"
  check_files /srv/halves 20
}

after_reset() {
  wait_for_mount /srv/halves
  eventually is_healthy
  umount /srv/halves
  TRACKLFS_SEARCH=$(disk half2) mount -t lfs -o ro,degraded "$(disk half2)" /srv/halves
  check_files /srv/halves 20
  umount /srv/halves
}

# shellcheck shell=bash disable=SC2034
# Where the kernel mounts no block device that is open for writing, root still gets fuseblk mounts,
# and the device is still guarded.
disks=(strict)

prepare() {
  format "$(disk strict)" -L strict
  add_to_fstab LABEL=strict /srv/strict nofail,commit=1h 2
}

on_strict_kernel() {
  local said
  wait_for_mount /srv/strict
  same "$(findmnt -no FSTYPE /srv/strict)" fuseblk.lfs
  [[ $(findmnt -no SOURCE /srv/strict) == /dev/loop* ]]
  udevadm settle
  same "$(realpath /dev/disk/by-label/strict)" "$(realpath "$(disk strict)")"
  lfsctl stat "$(disk strict)"
  said=$(mkfs.ext4 -F "$(disk strict)" 2>&1) && false
  [[ $said == *'in use'* ]]
  mount_all strict

  write_files /srv/strict 20
  sync
  kill_daemon /srv/strict
  eventually is_unmounted /srv/strict
  mount -o ro /srv/strict
  check_files /srv/strict 20
  mount -o remount,rw /srv/strict && false
  test ! -w /srv/strict
  umount /srv/strict
  mount /srv/strict
  mount -o remount,ro /srv/strict
  mount -o remount,rw /srv/strict
  touch /srv/strict/new
  umount /srv/strict
  fsck.lfs -n "$(disk strict)"

  mklfs --size 64M /run/image
  mount -t lfs /run/image /srv/strict
  same "$(findmnt -no FSTYPE /srv/strict)" fuseblk.lfs
  umount /srv/strict
}

# shellcheck shell=bash disable=SC2034
# The check at boot repairs what it can, and keeps a volume that is beyond that from being mounted.
disks=(mendable ruined)

# damage DISK FIRST_KIB COUNT_KIB
damage() {
  dd if=/dev/zero of="$(disk "$1")" bs=1K seek="$2" count="$3" conv=fsync status=none
}

prepare() {
  local name
  for name in "${disks[@]}"; do
    format "$(disk "$name")" -L "$name"
    add_to_fstab "LABEL=$name" "/srv/$name" nofail 2
    mount "/srv/$name"
    write_files "/srv/$name" 20
    umount "/srv/$name"
    # Starting any service mounts all of fstab, and other scenarios do that before the reboot.
    systemctl mask --runtime "$(mount_unit "/srv/$name")"
  done
  damage mendable 2048 4 # the second superblock
  damage ruined 2048 8192 # and all the metadata
}

after_reboot() {
  wait_for_mount /srv/mendable
  logged 'systemd-fsck@dev-disk-by\x2dlabel-mendable.service' ': repaired'
  check_files /srv/mendable 20

  eventually systemctl --quiet is-failed 'systemd-fsck@dev-disk-by\x2dlabel-ruined.service'
  same "$(findmnt /srv/ruined)" ''
}

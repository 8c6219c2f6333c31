# shellcheck shell=bash disable=SC2034
# Each way to name a volume in fstab is checked by fsck.lfs, and then mounted, at boot.
disks=(data by-uuid odd-label by-link)
uuid=7d0c2f5e-41b6-4a39-8e57-0c9a6b1d2e33

prepare() {
  format "$(disk data)" -L data
  format "$(disk by-uuid)" -U $uuid
  format "$(disk odd-label)" -L 'née 100%/b'
  format "$(disk by-link)" -L link
  mkdir -p /srv/data
  # The manual's own line.
  grep '^LABEL=data ' /usr/share/man/man8/mount.lfs.8 >>/etc/fstab
  add_to_fstab UUID=$uuid /srv/uuid defaults 2
  add_to_fstab 'LABEL=née 100%/b' '/srv/odd name' noatime,x-systemd.mount-timeout=1h 2
  add_to_fstab /dev/disk/by-label/link /srv/link defaults 2
  mount_all 'data|uuid|odd|link'
  write_files /srv/data 5
}

was_checked() {
  logged "$(systemd-escape --path --template=systemd-fsck@.service "$1")" ': clean; -f checks'
}

after_reboot() {
  local directory
  for directory in /srv/{data,uuid,'odd name',link}; do
    wait_for_mount "$directory"
    same "$(findmnt -no FSTYPE "$directory")" fuseblk.lfs
  done
  check_files /srv/data 5
  findmnt -no OPTIONS '/srv/odd name' | grep noatime

  was_checked /dev/disk/by-label/data
  was_checked /dev/disk/by-uuid/$uuid
  was_checked '/dev/disk/by-label/née\x20100\x25\x2fb'
  was_checked /dev/disk/by-label/link

  # A long recovery is not cut short, unless the line says so.
  same "$(systemctl show -P TimeoutUSec srv-data.mount)" infinity
  same "$(systemctl show -P TimeoutUSec "$(mount_unit '/srv/odd name')")" 1h

  mount_all 'data|uuid|odd|link'
  mount -o remount,ro /srv/data
  test ! -w /srv/data
  mount -o remount,rw /srv/data
  touch /srv/data/new
}

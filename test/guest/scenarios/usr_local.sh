# shellcheck shell=bash disable=SC2034
# An install under /usr/local works at boot as it is. It takes the package's place for the last boot.
disks=(local)

prepare() {
  format "$(disk local)" -L local
}

after_reset() {
  dpkg --purge tracklfs
  cp -r --no-dereference /tests/local/. /
  add_to_fstab LABEL=local /srv/local nofail,x-tracklfs.restart 2
}

on_strict_kernel() {
  test ! -e /usr/bin/lfsctl
  wait_for_mount /srv/local
  logged 'systemd-fsck@dev-disk-by\x2dlabel-local.service' ': clean'
  same "$(lsblk -nro FSTYPE "$(disk local)")" lfs
  same "$(systemctl show -P TimeoutUSec srv-local.mount)" infinity
  mount -o remount,noatime /srv/local
  write_files /srv/local 5
  sync /srv/local/*

  kill_daemon /srv/local
  eventually lfsctl health /srv/local
  check_files /srv/local 5
  (($(stat -c %W /srv/local/file1) > 0))
}

# shellcheck shell=bash disable=SC2034
# An overlay in fstab keeps its upper layer on a volume, which fstab also mounts a second time.
disks=(layers)

prepare() {
  format "$(disk layers)" -L layers
  add_to_fstab LABEL=layers /srv/layers nofail 2
  add_to_fstab LABEL=layers /srv/again nofail,noexec 2
  mount /srv/layers
  mkdir -p /srv/layers/{upper,work} /srv/{lower,merged}
  write_files /srv/lower 3
  # The manual's own line.
  grep '^overlay ' /usr/share/doc/tracklfs/docs/linux.md >>/etc/fstab
}

after_reboot() {
  wait_for_mount /srv/merged
  mv /srv/merged/file1 /srv/merged/moved
  rm /srv/merged/file2
  echo more >>/srv/merged/file3
  chattr +i /srv/layers/upper/moved
  sync /srv/merged/file3
}

after_reset() {
  wait_for_mount /srv/merged
  same "$(echo /srv/merged/*)" '/srv/merged/file3 /srv/merged/moved'
  cmp /srv/merged/moved /srv/lower/file1
  same "$(tail -n 1 /srv/merged/file3)" more

  wait_for_mount /srv/again
  test /srv/again -ef /srv/layers
  findmnt -O noexec /srv/again
  rm /srv/again/upper/moved && false
  filefrag /srv/again/upper/file3 | grep '1 extent'

  # Swapping would write to the device behind the daemon's back.
  head -c 1M /dev/urandom >/srv/layers/swap
  mkswap /srv/layers/swap
  swapon /srv/layers/swap && false
  dmesg | grep 'swapfile has holes'
}

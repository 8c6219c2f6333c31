# shellcheck shell=bash disable=SC2034
# `sync` waits for the volume, on a kernel that does not tell FUSE daemons of it.
disks=(synced)

prepare() {
  format "$(disk synced)" -L synced
  add_to_fstab LABEL=synced /srv/synced commit=1h 2
}

after_reboot() {
  local round
  logged srv-synced.mount 'syncfs'
  for round in 1 2 3; do
    mkdir /srv/synced/$round
    write_files /srv/synced/$round 53
    sync
  done
  kill_daemon /srv/synced
}

after_reset() {
  local round
  for round in 1 2 3; do
    check_files /srv/synced/$round 53
  done
}

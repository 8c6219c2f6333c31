# shellcheck shell=bash disable=SC2034
# A shutdown closes volumes cleanly: one of fstab after the service that writes to it to the last,
# and one that was mounted by hand.
disks=(served by-hand)

prepare() {
  format "$(disk served)" -L served
  format "$(disk by-hand)"
  add_to_fstab LABEL=served /srv/served noauto,commit=1h 0
  systemctl daemon-reload
  systemd-run --property=RequiresMountsFor=/srv/served --remain-after-exit \
    --property='ExecStop=sh -c "sleep 2 && echo stopped >/srv/served/last-words"' true
  wait_for_mount /srv/served

  mkdir /srv/by-hand
  systemd-run --scope mount -t lfs -o commit=1h "$(disk by-hand)" /srv/by-hand
  write_files /srv/by-hand 20
}

after_reboot() {
  local name report
  for name in "${disks[@]}"; do
    report=$(fsck.lfs -n "$(disk "$name")")
    [[ $report != *replay* ]]
    mount -t lfs "$(disk "$name")" "/srv/$name"
  done
  same "$(</srv/served/last-words)" stopped
  check_files /srv/by-hand 20
}

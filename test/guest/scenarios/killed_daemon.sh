# shellcheck shell=bash disable=SC2034
# A dead daemon fails a unit, and stops its mount and the services on it. With x-tracklfs.restart
# they all come back.
disks=(stopped restarted)

prepare() {
  local name
  for name in "${disks[@]}"; do
    format "$(disk "$name")" -L "$name"
    printf '%s\n' '[Unit]' "RequiresMountsFor=/srv/$name" '[Service]' \
      "ExecStart=sh -c 'exec 3>>/srv/$name/starts; echo >&3; sync /srv/$name/starts; exec sleep 1d'" \
      >"/etc/systemd/system/uses-$name.service"
  done
  add_to_fstab LABEL=stopped /srv/stopped nofail 0
  add_to_fstab LABEL=restarted /srv/restarted nofail,x-tracklfs.restart 2
}

is_in_state() {
  [[ $(systemctl show -P ActiveState "$1") == "$2" ]]
}

has_started() {
  [[ $(wc -l <"/srv/$1/starts") == "$2" ]] &&
    is_in_state "tracklfs-watch@srv-$1.service" active &&
    is_in_state "tracklfs-recover@srv-$1.service" inactive
}

check_stopping() {
  systemctl start uses-stopped
  eventually has_started stopped 1
  kill_daemon /srv/stopped
  eventually is_in_state srv-stopped.mount inactive
  is_in_state uses-stopped inactive
  systemctl --failed | grep tracklfs-watch@srv-stopped
  logged tracklfs-watch@srv-stopped.service 'its daemon has died'
  systemctl start uses-stopped
  eventually has_started stopped 2

  # A program that systemd knows nothing of cannot keep the mount active.
  exec {held}</srv/stopped/starts
  kill_daemon /srv/stopped
  eventually is_in_state srv-stopped.mount failed
  exec {held}<&-

  # A mount by hand is watched too, and an unmount is no failure.
  eventually is_in_state tracklfs-recover@srv-stopped.service inactive
  mount /srv/stopped
  eventually is_in_state tracklfs-watch@srv-stopped.service active
  eventually umount /srv/stopped
  eventually is_in_state tracklfs-watch@srv-stopped.service inactive
}

check_restarting() {
  systemctl start uses-restarted
  eventually has_started restarted 1
  write_files /srv/restarted 20
  sync /srv/restarted/*
  kill_daemon /srv/restarted
  eventually has_started restarted 2
  systemctl kill --signal=KILL srv-restarted.mount
  eventually has_started restarted 3
  check_files /srv/restarted 20

  # The sixth death in ten minutes is the last.
  printf '%s\n' "$EPOCHSECONDS"{,,} >>/run/tracklfs/deaths-srv-restarted.mount
  kill_daemon /srv/restarted
  eventually is_in_state tracklfs-watch@srv-restarted.service failed
  eventually is_in_state tracklfs-recover@srv-restarted.service inactive
  is_in_state srv-restarted.mount inactive
}

after_reboot() {
  check_stopping
  check_restarting
}

# shellcheck shell=bash disable=SC2034
# The timers scrub a volume and take its snapshots, and the watcher runs a hook when health changes.
disks=(timed)

# The dash makes systemd escape the units' names.
timed=/srv/timed-data

timed_unit() {
  systemd-escape --path --template="tracklfs-$1" "$timed"
}

# override UNIT LINE...
override() {
  mkdir -p "/etc/systemd/system/$1.d"
  printf '%s\n' "${@:2}" >"/etc/systemd/system/$1.d/test.conf"
}

# holds FILTER COMMAND...
holds() {
  { lfsctl "${@:2}" "$timed" --json || true; } | jq --exit-status "$1" >/dev/null
}

# A service that is not running, and has not failed.
is_done() {
  [[ $(systemctl is-active "$1") == inactive ]]
}

hook_was_told() {
  [[ -e /run/health-changes && $(tail -n 1 /run/health-changes) =~ ^$timed\ ($1)$ ]]
}

prepare() {
  format "$(disk timed)" -L timed
  add_to_fstab LABEL=timed "$timed" nofail 0
  mount "$timed"
  write_files "$timed" 20
  head -c 8192 /dev/urandom >"$timed/victim"
  umount "$timed"

  mkdir -p /etc/tracklfs/health.d
  cat >/etc/tracklfs/health.d/note <<'END'
#!/bin/sh
jq --exit-status --arg status "$2" '.status == $status' && echo "$1 $2" >>/run/health-changes
END
  chmod +x /etc/tracklfs/health.d/note
  override tracklfs-health@.service '[Service]' Environment=INTERVAL=2s
  # Besides their calendars, they fire once as soon as they are started.
  override tracklfs-scrub@.timer '[Timer]' OnActiveSec=1s AccuracySec=1s RandomizedDelaySec=0
  override tracklfs-snapshot@.timer '[Timer]' OnActiveSec=1s AccuracySec=1s
  systemctl enable "$(timed_unit health@.service)"
}

after_reboot() {
  local scrub watcher offset
  scrub=$(timed_unit scrub@.service)
  watcher=$(timed_unit health@.service)
  wait_for_mount "$timed"
  eventually logged "$watcher" "$timed: healthy"

  systemctl enable --now "$(timed_unit scrub@.timer)" "$(timed_unit snapshot@.timer)"
  eventually holds '.last_scrub.findings == 0' health
  eventually holds '.snapshots[0].automatic' snapshot list
  eventually is_done "$scrub"
  eventually is_done "$(timed_unit snapshot@.service)"
  systemctl start "$scrub"
  eventually logged "$scrub" 'not due'
  eventually is_done "$scrub"
  setpriv --reuid 65534 --regid 65534 --clear-groups lfsctl metrics "$timed" |
    grep -F "tracklfs_scrub_findings{volume=\"$timed\"} 0"

  offset=$(lfsctl dump "$timed" file /victim --json | jq '.extents[0].offset')
  dd if=/dev/zero of="$(disk timed)" bs=4096 seek="$offset" count=1 oflag=direct,seek_bytes \
    status=none
  lfsctl locate "$timed" "$(basename "$(realpath "$(disk timed)")")" $((offset / 512)) |
    grep -F ' /victim:'
  override tracklfs-scrub@.service '[Service]' Environment=DAYS=0
  systemctl daemon-reload
  systemctl start "$scrub"
  eventually systemctl --quiet is-failed "$scrub"
  eventually hook_was_told damaged

  systemctl disable --now "$(timed_unit scrub@.timer)" "$(timed_unit snapshot@.timer)"
  systemctl reset-failed "$scrub"
  kill_daemon "$timed"
  eventually hook_was_told 'daemon_dead|not_mounted'
}

after_reset() {
  wait_for_mount "$timed"
  holds '.last_scrub.findings > 0' health
  eventually hook_was_told damaged
  check_files "$timed" 20
  systemctl disable --now "$(timed_unit health@.service)"
}

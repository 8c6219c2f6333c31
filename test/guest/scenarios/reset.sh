# shellcheck shell=bash disable=SC2034
# A hard reset in the midst of writing keeps all that fsync acknowledged, and boot recovers unaided.
disks=(busy tally)

prepare() {
  format "$(disk busy)" -L busy
  add_to_fstab LABEL=busy /srv/busy defaults 2
}

# A bare disk holds the number of the last line that was acknowledged.
write_until_reset() {
  local line
  for ((line = 1; ; ++line)); do
    head -c 100K /dev/zero >/srv/busy/unsynced$((line % 20))
    echo $line | dd of=/srv/busy/lines oflag=append conv=notrunc,fsync status=none
    echo $line | dd of="$(disk tally)" conv=fsync status=none
    sleep 0.5
  done
}

acknowledged() {
  head -n 1 <(head -c 16 "$(disk tally)" | tr -d '\0')
}

has_begun() {
  [[ $(acknowledged) -ge 3 ]]
}

after_reboot() {
  write_until_reset &>/dev/null &
  eventually has_begun
}

after_reset() {
  local count
  count=$(acknowledged)
  ((count >= 3))
  cmp <(seq "$count") <(head -n "$count" /srv/busy/lines)
  umount /srv/busy
  fsck.lfs -n "$(disk busy)"
}

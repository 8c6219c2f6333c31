# shellcheck shell=bash disable=SC2034
# The manual's line for an array waits for a member that is 8 s late. So does one with `degraded`,
# which would otherwise leave that member stale.
disks=(pool1 pool2 spare1 spare2)
late_disks=(pool3 spare3)
declare -A uuids=([pool]=0b5e6c1a-7c1f-4a52-9d0e-3f6a1c2b8e47
  [spare]=0b5e6c1a-7c1f-4a52-9d0e-3f6a1c2b8e48)

prepare() {
  local name
  modprobe virtio_scsi
  for name in pool spare; do
    eventually test -e "$(late_disk ${name}3)"
    format --raid5 -U "${uuids[$name]}" "$(disk ${name}1),$(disk ${name}2),$(late_disk ${name}3)"
  done
  add_to_fstab "uuid=${uuids[pool]}" /srv/pool defaults,nofail 0
  add_to_fstab "uuid=${uuids[spare]}" /srv/spare defaults,nofail,degraded 0
  for name in pool spare; do
    mount /srv/$name
    write_files /srv/$name 20
  done

  cat >/etc/systemd/system/late-disks.service <<'END'
[Unit]
DefaultDependencies=no
After=systemd-journald.service
[Service]
Type=oneshot
TimeoutSec=5min
ExecStart=bash -c 'grep -m 2 -c "for a missing drive" <(journalctl --boot --follow --lines=all)'
ExecStart=sleep 8
ExecStart=modprobe --all sd_mod virtio_scsi
[Install]
WantedBy=sysinit.target
END
  systemctl enable --no-reload late-disks.service
}

check_arrays() {
  local name
  for name in pool spare; do
    wait_for_mount /srv/$name
    logged srv-$name.mount 'waiting up to'
    check_files /srv/$name 20
    lfsctl health /srv/$name
    same "$(lsblk -nro FSTYPE,UUID "$(disk ${name}1)")" "lfs_member ${uuids[$name]}"
    test -b "/dev/disk/by-uuid/${uuids[$name]}"
  done
}

after_reboot() {
  check_arrays
}

after_reset() {
  check_arrays
}

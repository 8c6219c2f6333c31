#!/bin/bash
# Runs in the guest at each boot, and calls this boot's function in every chosen scenario.
#
# A scenario is a file in scenarios/. It may list its blank disks, by names that no other uses, in
# `disks` and `late_disks`. The latter stay unseen until the module virtio_scsi is loaded. It defines
# any of these functions, which may use helpers.sh, and fail with their first failing command:
#
#   prepare           in the first boot, with the package installed; a clean shutdown follows
#   after_reboot      in the second; a hard reset follows
#   after_reset       in the third
#   on_strict_kernel  in a fourth, on a kernel that lets nobody write to a mounted block device
set -euo pipefail
export LC_ALL=C
phase=$(sed 's/.*guest_phase=\([a-z_]*\).*/\1/' /proc/cmdline)

run_scenario() {
  local log=/run/$1.log started=$SECONDS
  grep -q "^$phase()" "/tests/scenarios/$1.sh" || return 0
  if timeout --foreground 10m bash -euo pipefail -c \
    "source /tests/helpers.sh; source /tests/scenarios/$1.sh; set -x; $phase" &>"$log"; then
    echo "passed $1 ($((SECONDS - started)) s)"
  else
    echo "FAILED $1"
    tail -n 25 "$log" | sed 's/^/    /'
  fi
}

set_up_machine() {
  dpkg --install /tests/tracklfs.deb >/dev/null
  udevadm control --reload
  # On a busy host, udev needs minutes. And a boot that fails has nobody to wait for.
  echo DefaultDeviceTimeoutSec=10min >>/etc/systemd/system.conf
  printf '%s\n' '[Unit]' DefaultDependencies=no SuccessAction=poweroff-force \
    >/etc/systemd/system/emergency.service
}

[[ $phase != prepare ]] || set_up_machine
# Only what a scenario does may make its data durable.
sysctl -q vm.dirty_writeback_centisecs=0

# usr_local replaces the package, so it comes last.
mapfile -t scenarios < <(grep -vx usr_local /tests/chosen; grep -x usr_local /tests/chosen)
for scenario in "${scenarios[@]}"; do
  run_scenario "$scenario"
done

echo "end of $phase"
stty -F /dev/ttyS1 drain sane
if [[ $phase == after_reboot ]]; then
  sync --file-system /
  echo b >/proc/sysrq-trigger
fi
systemctl --no-block poweroff

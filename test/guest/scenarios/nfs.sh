# shellcheck shell=bash disable=SC2034
# All that a `sync` export has acknowledged survives. Each kind of change comes last once, since a
# commit takes all earlier ones with it.
disks=(export)

prepare() {
  format "$(disk export)" -L export
  add_to_fstab LABEL=export /srv/export commit=1h 2
  systemctl mask --no-reload tracklfs-watch@srv-export.service # this remounts by itself
  mkdir -p /mnt/nfs /etc/nfs.conf.d
  # The server would otherwise spend 90 s waiting for clients of an earlier boot.
  printf '[nfsd]\ngrace-time=10\n' >/etc/nfs.conf.d/quick.conf
}

# attach VERSION
attach() {
  exportfs -o rw,sync,no_root_squash,no_subtree_check,fsid=7 127.0.0.1:/srv/export
  mount -t nfs -o "vers=$1,nolock,soft" 127.0.0.1:/srv/export /mnt/nfs
}

# survives CHANGE TEST: makes the change through NFS, kills the daemon, and tests the volume.
survives() {
  attach "$version"
  (cd /mnt/nfs && eval "$1")
  kill_daemon /srv/export
  umount --lazy --no-canonicalize /mnt/nfs
  exportfs -u 127.0.0.1:/srv/export
  exportfs -f
  eventually umount /srv/export
  mount /srv/export
  (cd /srv/export && eval "$2")
}

# shellcheck disable=SC2016 # survives expands them
after_reboot() {
  local version=3
  survives 'mkdir folder{1..53}' 'test -d folder53'
  survives 'write_files folder1 5' 'check_files folder1 5'
  survives 'mv folder2 moved' 'test -d moved'
  survives 'chmod 700 moved' 'same "$(stat -c %a moved)" 700'
  version=4.2
  survives 'rmdir moved' 'test ! -e moved'
  survives 'fallocate -l 1M reserved' 'same "$(stat -c %s reserved)" 1048576'

  attach 4.2
  mkdir /mnt/nfs/last{1..53}
}

after_reset() {
  test -d /srv/export/last53
}

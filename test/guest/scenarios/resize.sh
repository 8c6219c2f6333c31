# shellcheck shell=bash disable=SC2034
# A volume on LVM on LUKS grows and shrinks while it is mounted, and so does one right on LUKS.
disks=(resize1 resize2)
key=/etc/resize.key

make_luks() {
  cryptsetup luksFormat --batch-mode --pbkdf pbkdf2 --pbkdf-force-iterations 1000 \
    --luks2-metadata-size 16k --luks2-keyslots-size 1m --key-file "$key" "$1"
}

open_layers() {
  cryptsetup open --key-file "$key" "$(disk resize1)" resize-pv
  eventually vgchange --activate y resize
  eventually test -b /dev/resize/data
  mount -t lfs /dev/resize/data /srv/resize
}

size_of() {
  lfsctl stat --json "$1" | jq .volume_bytes
}

grow_on_lvm() {
  make_luks "$(disk resize1)"
  cryptsetup open --key-file "$key" "$(disk resize1)" resize-pv
  vgcreate resize /dev/mapper/resize-pv
  lvcreate --yes --name data -L 24M resize
  format --label small /dev/resize/data
  mount -t lfs /dev/resize/data /srv/resize
  write_files /srv/resize 20

  lvextend -L +72M resize/data
  same "$(lfsctl stat --json /srv/resize | jq .unused_bytes)" $((72 << 20))
  lfsctl resize /srv/resize max
  same "$(size_of /srv/resize)" $((96 << 20))
  head -c 40M /dev/zero >/srv/resize/ballast
  mkdir /srv/resize/far
  write_files /srv/resize/far 20

  lfsctl label /srv/resize grown
  udevadm trigger /dev/resize/data
  eventually test -b /dev/disk/by-label/grown
}

grow_on_luks() {
  make_luks "$(disk resize2)"
  cryptsetup open --key-file "$key" "$(disk resize2)" resize-plain
  cryptsetup resize --key-file "$key" --size $((24 << 11)) resize-plain
  format /dev/mapper/resize-plain
  mount -t lfs /dev/mapper/resize-plain /srv/resize-plain
  write_files /srv/resize-plain 20
  cryptsetup resize --key-file "$key" resize-plain
  lfsctl resize /srv/resize-plain max
  same "$(size_of /srv/resize-plain)" "$(blockdev --getsize64 /dev/mapper/resize-plain)"
  check_files /srv/resize-plain 20
  umount /srv/resize-plain
  fsck.lfs -fn /dev/mapper/resize-plain
  udevadm settle
  eventually cryptsetup close resize-plain
}

prepare() {
  head -c 32 /dev/urandom >"$key"
  mkdir -p /srv/resize /srv/resize-plain
  grow_on_lvm
  grow_on_luks
  umount /srv/resize
}

# The reset follows with the volume still mounted.
after_reboot() {
  open_layers
  rm /srv/resize/ballast
  lfsctl resize /srv/resize 24M
  lvreduce --force -L 24M resize/data
  check_files /srv/resize/far 20
}

after_reset() {
  open_layers
  same "$(size_of /srv/resize)" "$(blockdev --getsize64 /dev/resize/data)"
  check_files /srv/resize 20
  check_files /srv/resize/far 20
  umount /srv/resize
  fsck.lfs -fn /dev/resize/data
}

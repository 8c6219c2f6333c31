#!/bin/bash
# Makes the guest's root image and kernels unless they are cached, and prints their folder.
set -euo pipefail
cd "$(dirname "$0")"

key=$(cat make_image.sh packages.txt | sha256sum | cut -c 1-12)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tracklfs
folder=$cache/guest-$key

make_image() {
  local sources version
  # The host's own sources for Debian 12. If it has none, mmdebstrap takes Debian's.
  # shellcheck disable=SC2016 # apt expands it
  mapfile -t sources < <(apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' \
    'Origin: Debian' | grep -E ' bookworm(-security)? ' | sort -u)
  echo "Making a Debian 12 image in $folder"
  work=$(mktemp -d "$cache/unfinished.XXXXXX")
  trap 'rm -rf --one-file-system "$work"' EXIT
  chmod 755 "$work"
  # shellcheck disable=SC2016 # mmdebstrap gives each hook the root as $1
  mmdebstrap --variant=apt --architectures=amd64 --include="$(grep -v '^#' packages.txt | xargs)" \
    --aptopt='Acquire::Check-Date "false"' --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt=force-unsafe-io \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --essential-hook='echo MODULES=list >"$1/etc/initramfs-tools/conf.d/guest"' \
    --essential-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
    --customize-hook='echo guest >"$1/etc/hostname"' \
    --customize-hook='echo "127.0.0.1 localhost guest" >"$1/etc/hosts"' \
    --customize-hook='echo "/dev/vda / ext4 defaults 0 1" >"$1/etc/fstab"' \
    bookworm "$work/root" "${sources[@]}"
  mkdir "$work/image"
  for version in 6.1 6.12; do
    cp "$work/root/boot/vmlinuz-$version".* "$work/image/kernel-$version"
    cp "$work/root/boot/initrd.img-$version".* "$work/image/initramfs-$version"
  done
  mkfs.ext4 -q -d "$work/root" "$work/image/root.img" 2G
  mv "$work/image" "$folder"
}

mkdir -p "$cache"
[[ -d $folder ]] || make_image >&2
echo "$folder"

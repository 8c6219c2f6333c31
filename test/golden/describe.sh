#!/bin/bash
# Prints all that the tree at $1 holds, but for access times.
set -euo pipefail
export LC_ALL=C
cd "$1"

sorted() {
  find . "$@" -print0 | sort -z
}

sorted | xargs -0 stat --printf '%n: inode %i, mode %f, links %h, owner %u:%g, times %.9Y %.9Z\n'
sorted -type c | xargs -0 stat --printf '%n: device %t:%T\n'
sorted -type l | xargs -0 readlink
sorted -type f | xargs -0 cksum
sorted | xargs -0 getfattr --no-dereference --dump --match=- --encoding=hex
sorted -type f | xargs -0 lsattr -l | sed '/ ---$/d'

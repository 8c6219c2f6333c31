# shellcheck shell=bash
# Completion for the trackLFS commands. It reads their --help, so it is never out of date.

_tracklfs() {
  local current=${COMP_WORDS[COMP_CWORD]} help words
  local -a command=("$1")

  while true; do
    help=$("${command[@]}" --help 2>/dev/null)
    words=$(sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p' <<<"$help")
    if [[ -z $words ]] || ((COMP_CWORD <= ${#command[@]})); then
      break
    fi
    command+=("${COMP_WORDS[${#command[@]}]}")
  done
  if [[ $current == -* ]]; then
    words=$(sed -n 's/^  \(-[a-zA-Z] \[ \)\?\(--\?[a-zA-Z0-9-]*\).*/\2/p' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _tracklfs mklfs mkfs.lfs mount.lfs fsck.lfs lfsctl lfsdisk lfsbench

# shellcheck shell=bash
# What is installed where: the one list behind `make install`, `make uninstall`, the tarball and the Debian package.
source "$(dirname -- "${BASH_SOURCE[0]}")/../../scripts/common.sh"
cd -- "$ROOT" || exit
umask 022
BUILD=${BUILD:-build}

# Only some shells expand the tilde in `make PREFIX=~/.local`.
expand_tilde() {
  if [[ $1 == \~ || $1 == \~/* ]]; then printf %s "$HOME${1:1}"; else printf %s "$1"; fi
}

# The time that every date comes from. `git archive` gives each file the commit's time.
source_time() {
  local time=${SOURCE_DATE_EPOCH:-}
  [[ $time || ! -e .git ]] || time=$(git log -1 --format=%ct 2>/dev/null) || true
  echo "${time:-$(stat --format=%Y Makefile)}"
}

manual() { "$BUILD/bursar" __manual "$(date --utc --date="@$(source_time)" +%F)"; }

# layout PREFIX VISIT: calls `VISIT PATH MODE COMMAND...` for a file that holds the command's output, and
# `VISIT PATH link TARGET` for a link. Paths and targets are relative, so the tree can be moved.
layout() {
  local visit=$2 zsh=site-functions file
  # Debian's zsh looks in site-functions only under /usr/local.
  [[ $1 != /usr || ! -e /etc/debian_version ]] || zsh=vendor-completions

  "$visit" bin/bursar 755 cat "$BUILD/bursar"
  "$visit" bin/kubectl-bursar link bursar
  "$visit" bin/kubectl_complete-bursar 755 cat packaging/dist/kubectl_complete-bursar
  "$visit" lib/bursar/bursar.so 644 cat "$BUILD/lua/bursar.so"
  "$visit" lib/lua/5.4/bursar.so link ../../bursar/bursar.so

  for file in policy messages; do
    "$visit" "share/bursar/types/policy/$file.lua" 644 cat "lua/types/$file.lua"
  done
  "$visit" share/bursar/types/busted/assertions.lua 644 cat lua/types/assertions.lua
  # The module's annotations are in its source.
  for file in lua/busted/bursar/*.lua; do
    "$visit" "share/bursar/types/${file#lua/}" 644 cat "$file"
  done

  "$visit" share/bash-completion/completions/bursar 644 "$BUILD/bursar" completion bash
  "$visit" share/bash-completion/completions/kubectl-bursar link bursar
  "$visit" "share/zsh/$zsh/_bursar" 644 "$BUILD/bursar" completion zsh
  "$visit" share/fish/vendor_completions.d/bursar.fish 644 "$BUILD/bursar" completion fish
  "$visit" share/fish/vendor_completions.d/kubectl-bursar.fish link bursar.fish

  "$visit" share/man/man1/bursar.1 644 manual
  "$visit" share/man/man1/kubectl-bursar.1 link bursar.1
  "$visit" share/man/man1/kubectl_complete-bursar.1 link bursar.1
  "$visit" share/doc/bursar/LICENSE 644 cat LICENSE
}

# A visitor that writes under $tree. It renames into place, so a program that is running keeps its file.
write_file() {
  local path=${tree:?}/$1
  local new=${path%/*}/.bursar-new.$$
  mkdir -p -- "${path%/*}"
  rm -f -- "$new"
  if [[ $2 == link ]]; then
    ln -s -- "$3" "$new"
  elif ! { "${@:3}" >"$new" && chmod -- "$2" "$new"; }; then
    rm -f -- "$new"
    die "cannot write $path"
  fi
  mv -fT -- "$new" "$path"
}

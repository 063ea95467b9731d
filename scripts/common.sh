# shellcheck shell=bash
# What every script needs: the repository's root and a way to fail.

ROOT=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
export ROOT

note() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  note "$@"
  exit 1
}

usage_error() {
  note "$* (see --help)"
  exit 2
}

have() { command -v -- "$1" >/dev/null; }

require() {
  local program
  for program; do
    have "$program" || die "$program is not installed; on Debian, \`make packages\` installs it"
  done
}

# shellcheck shell=bash
# Several sandboxes, each named after its arm of a benchmark. Follows common.sh.
# shellcheck disable=SC2034 # Read by the other scripts.

enter_planes() {
  [[ -x $PROGRAMS/load && -x $PROGRAMS/scene ]] || die "$PROGRAMS lacks its programs; run make bench-programs"
  PATH=$("$ROOT/tests/cluster/tools"):$PATH
  PLANES=$(mktemp -d -t bursar-bench.XXXXXX)
  trap leave_planes EXIT
  trap 'exit 130' INT TERM HUP PIPE
}

leave_planes() {
  local status=$?
  trap '' INT TERM HUP PIPE
  stop_planes
  if ((status == 0 || status > 128)); then rm -rf -- "$PLANES"; else note "failed; the logs are in $PLANES"; fi
}

use_plane() {
  DIR=$PLANES/$1 SPAWNED=()
  export KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/kubectl-cache
}

# start_plane ARM SANDBOX_PROGRAM OPTION...
start_plane() {
  note "starting a sandbox for $1"
  use_plane "$1"
  "$2" up "$DIR" --parent $$ "${@:3}"
  machine=$(describe_machine)
}

stop_planes() {
  local place
  for place in "$PLANES"/*/scratch; do [[ ! -L $place ]] || "$SANDBOX" down "${place%/*}"; done
}

create_nodes() { jq '.metadata.name = "bench-<n>"' "$HERE/objects/node.json" | create "$1" /api/v1/nodes; }

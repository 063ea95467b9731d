# shellcheck shell=bash
# What a sandbox takes from the machine: a block of loopback ports, and a scratch folder for etcd, in memory if possible.
# The folder is named after the block, so making it also claims the ports against sandboxes that start at the same time.

# Below the range from which Linux picks the ports of outgoing connections.
readonly FIRST_PORT=12000 BLOCK_SIZE=32 BLOCKS=600
readonly -A PORT_OFFSET=([etcd]=0 [peer]=1 [api]=2 [manager]=3 [scheduler]=4 [webhook]=5 [metrics]=6)
# shellcheck disable=SC2034 # Read by the script that sources this one.
readonly MAX_REPLICAS=$((BLOCK_SIZE - 1 - PORT_OFFSET[metrics]))

# port NAME [I]
port() { echo $(($(<"$DIR/ports") + PORT_OFFSET[$1] + ${2:-0})); }

block_is_free() {
  local hex
  while read -r hex; do
    ((16#$hex < $1 || 16#$hex >= $1 + BLOCK_SIZE)) || return 1
  done < <(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print $2 }')
}

# A container's /dev/shm is often 64 MiB, less than etcd's first log file.
scratch_parent() {
  if [[ -w /dev/shm ]] && (($(df -Pk /dev/shm | awk 'NR == 2 { print $4 }') >= 1024 * 1024)); then
    echo /dev/shm
  else
    echo "${TMPDIR:-/tmp}"
  fi
}

claim_place() {
  local parent first tries
  parent=$(scratch_parent)
  for ((tries = 0; tries < 100; tries++)); do
    first=$((FIRST_PORT + RANDOM % BLOCKS * BLOCK_SIZE))
    block_is_free "$first" || continue
    mkdir -m 700 -- "$parent/bursar-sandbox-$first" 2>/dev/null || continue
    echo "$first" >"$DIR/ports"
    ln -sfn -- "$parent/bursar-sandbox-$first" "$DIR/scratch"
    ln -s -- "$DIR" "$DIR/scratch/owner"
    return
  done
  die "found no free ports, or cannot write to $parent"
}

# After a reboot, the link may lead to the folder of another sandbox.
release_place() {
  [[ -L $DIR/scratch ]] || return 0
  if [[ $DIR/scratch/owner -ef $DIR ]]; then rm -rf -- "$(readlink -- "$DIR/scratch")"; fi
  rm -f -- "$DIR/scratch"
}

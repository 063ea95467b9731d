# shellcheck shell=bash
# Replicas of the release build, each with a stand-in for the API server of its own. Follows common.sh.

readonly BURSAR=${BURSAR:-$ROOT/build/bursar} ADMITTED='"allowed":true}' REFUSED='"code":403'
sent=0

enter_stand_ins() {
  [[ -x $PROGRAMS/stand_in && -x $PROGRAMS/review ]] || die "$PROGRAMS lacks its programs; run make bench-programs"
  DIR=$(mktemp -d -t bursar-bench.XXXXXX)
  trap leave_stand_ins EXIT
  trap 'exit 130' INT TERM HUP PIPE
  claim_place
  end_with $$
  make_credentials
}

leave_stand_ins() {
  local status=$?
  trap '' INT TERM HUP PIPE
  take_down
  if ((status == 0 || status > 128)); then rm -rf -- "$DIR"; else note "failed; the logs are in $DIR"; fi
}

# generate FILE OBJECT FILTER [JQ_OPTION]...
generate() { jq -cr -L "$HERE" "${@:4}" "include \"stand_in\"; $3" "$HERE/objects/$2.json" >"$DIR/$1"; }

# start_stand_in I TENANTS NODES FULL_NODES [RESOURCE COUNT FILE]...: a full node has 30 pods, 8 of them with a GPU.
start_stand_in() {
  local team="team-<n%$2>" full=$(($4 ? $4 : 1))
  generate stored.jsonl pod "stored_objects($2; \$crt; \$key)" --rawfile crt "$DIR/serving.crt" --rawfile key "$DIR/serving.key"
  generate node.json node node
  generate team.json pod 'namespace("team-<n>")'
  generate full.json pod 'namespace("full")'
  generate gpu.json pod "running($2; $full)"
  generate other.json pod "running($2; $full) | without_gpu"
  generate passing.json pod 'arriving("team-0")'
  generate "admitted-$1.json" pod 'arriving("team-0") | review(false)'
  generate "dry-run-$1.json" pod "arriving(\"$team\") | review(true)"
  generate "refused-$1.json" pod 'arriving("full") | review(false)'
  spawn_stand_in "$1" nodes "$3" node.json namespaces "$2" team.json \
    namespaces 1 full.json pods $(($4 * 8)) gpu.json pods $(($4 * 22)) other.json "${@:5}"
}

# spawn_stand_in I [RESOURCE COUNT FILE]...
spawn_stand_in() {
  spawn "stand-in-$1" env -C "$DIR" "$(realpath -- "$PROGRAMS/stand_in")" "${@:2}"
  await "stand-in-$1" "the stand-in's port" test -s "$DIR/stand-in-$1.log"
  use_stand_in "$1"
  write_kubeconfig "kubeconfig-$1" none
}

use_stand_in() { printf %s "https://127.0.0.1:$(<"$DIR/stand-in-$1.log")" >"$DIR/server"; }

# start_replica I [TOOL...]
# Ports 1 to 4 of the metrics' range are the replicas' own, 11 to 14 are their webhooks, and 10 is the floor.
start_replica() {
  printf %s "127.0.0.1:$(port metrics "$1")" >"$DIR/bursar-$1.metrics"
  spawn "bursar-$1" "${@:2}" "$BURSAR" serve --kubeconfig="$DIR/kubeconfig-$1" --namespace=bursar-system --certificates=external \
    --listen="127.0.0.1:$(port metrics $((10 + $1)))" --metrics-listen="$(<"$DIR/bursar-$1.metrics")"
}

start_floor() {
  spawn bursar-0 "$PROGRAMS/floor" "127.0.0.1:$(port metrics 10)" "$DIR/serving.crt" "$DIR/serving.key"
  await bursar-0 "the floor" fetch --data '"uid":"0"' "https://127.0.0.1:$(port metrics 10)/admit"
}

# replica_is_idle I: it has used at most 10 ms of CPU in a second.
replica_is_idle() {
  local before after file
  file=/proc/$(<"$DIR/bursar-$1.pid")/schedstat
  read -r before _ <"$file"
  sleep 1
  read -r after _ <"$file"
  ((after - before <= 10000000))
}

# await_statuses I H100S
await_statuses() {
  use_stand_in "$1"
  await "bursar-$1" "the budgets' statuses" budget_uses company "$2"
  await "bursar-$1" "the replica to be idle" replica_is_idle "$1"
}

# send I CASE COUNT: prints replica I's CPU time for each review, in microseconds. Replica 0 is the floor.
send() {
  local path=/validate-pod file=$2-$1.json text=$ADMITTED stand_in=()
  case $2 in
    floor) path=/admit file=admitted-1.json ;;
    dry-run) text='"allowed":true' ;;
    refused) text=$REFUSED ;;
    admitted) stand_in=("$(<"$DIR/stand-in-$1.log")") ;;
  esac
  env -C "$DIR" "$(realpath -- "$PROGRAMS/review")" "$(<"$DIR/bursar-$1.pid")" "$(port metrics $((10 + $1)))" "$path" "$file" \
    "$text" "$sent" "$3" "${stand_in[@]}"
  sent=$((sent + $3))
}

# send_at_once I CASE:COUNT...: each on a connection of its own.
send_at_once() {
  local each clients=()
  for each in "${@:2}"; do
    send "$1" "${each%:*}" "${each#*:}" >/dev/null &
    clients+=($!) sent=$((sent + ${each#*:}))
  done
  for each in "${clients[@]}"; do wait "$each"; done
}

describe_stand_in() { echo "$(describe_cores), with a generated stream in place of the API server"; }

# shellcheck shell=bash
# What the benchmarks need: a sandbox in $DIR, the load generator, and objects for bursar to count.

HERE=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")
source "$HERE/../../scripts/common.sh"
source "$HERE/../cluster/lib/process.sh"
source "$HERE/../cluster/lib/credentials.sh"

readonly SANDBOX=$ROOT/tests/cluster/sandbox PROGRAMS=${BENCH_BUILD:-$ROOT/build/bench}
readonly WEBHOOKS=validatingwebhookconfigurations UNJUDGED=bench.bursar.dev/unjudged
DIR='' own_sandbox=false shipped_selector='' replicas=()

# check_number OPTION VALUE MOST
check_number() {
  if ! [[ $2 =~ ^[1-9][0-9]{0,5}$ ]] || (($2 > $3)); then usage_error "$1 must be a number from 1 to $3, not '$2'"; fi
}

# Starts a sandbox with one replica, unless $DIR names one that is up. The script defines `leave`, which tidies that one.
enter_sandbox() {
  local tools
  [[ -x $PROGRAMS/load && -x $PROGRAMS/floor && -x $PROGRAMS/order ]] ||
    die "$PROGRAMS lacks its programs; run make bench-programs"
  tools=$("$ROOT/tests/cluster/tools")
  if [[ $DIR ]]; then
    DIR=$(realpath -m -- "$DIR")
    is_running kube-apiserver || die "no sandbox is up in $DIR"
  else
    DIR=$(mktemp -d -t bursar-bench.XXXXXX) own_sandbox=true
  fi
  trap leave_sandbox EXIT
  trap 'exit 130' INT TERM HUP PIPE
  export PATH=$tools:$PATH KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/kubectl-cache
  if $own_sandbox; then
    note "starting a sandbox"
    "$SANDBOX" up "$DIR" --replicas 1 --parent $$
  fi
  narrow_webhook
}

leave_sandbox() {
  local status=$?
  trap '' INT TERM HUP PIPE
  if $own_sandbox; then
    "$SANDBOX" down "$DIR"
    if ((status == 0 || status > 128)); then rm -rf -- "$DIR"; else note "failed; the logs are in $DIR"; fi
  else
    [[ ! $shipped_selector ]] || set_selectors "$shipped_selector" "$shipped_selector"
    leave
  fi
}

# set_selectors OF_THE_CHECK OF_THE_ADVICE
set_selectors() {
  kubectl patch "$WEBHOOKS" bursar --patch "{\"webhooks\": [{\"name\": \"pods.bursar.dev\", \"namespaceSelector\": $1},
    {\"name\": \"pod-claims.bursar.dev\", \"namespaceSelector\": $2},
    {\"name\": \"other-device-pods.bursar.dev\", \"namespaceSelector\": $2}]}" >/dev/null
}

pod_webhook() { kubectl get "$WEBHOOKS" bursar -o json | jq -e '.webhooks[] | select(.name == "pods.bursar.dev")'; }

# Keeps bursar's webhooks on pods away from namespaces with the label $UNJUDGED. With the value "advised", the API server
# still tests the conditions of the two that fail open.
narrow_webhook() {
  shipped_selector=$(pod_webhook | jq -c '.namespaceSelector | {matchExpressions}')
  set_selectors "$(jq -c --arg key "$UNJUDGED" '.matchExpressions += [{$key, operator: "DoesNotExist"}]' <<<"$shipped_selector")" \
    "$(jq -c --arg key "$UNJUDGED" '.matchExpressions += [{$key, operator: "NotIn", values: ["true"]}]' <<<"$shipped_selector")"
}

load() { "$PROGRAMS/load" --sandbox "$DIR" "$@"; }

# create COUNT PATH: posts the template on standard input that many times.
create() { load --count "$1" --clients 16 --path "$2" --post <(jq -c .) --status 201 >/dev/null; }

apply() { kubectl apply --server-side -f - >/dev/null; }

# namespace NAME [LABEL]
namespace() { printf -- '---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}\n' "$1" "${2:-}"; }

# budget NAME H100S [PARENT]
budget() {
  printf -- '---\n{apiVersion: bursar.dev/v1alpha1, kind: GPUBudget, metadata: {name: %s},\n' "$1"
  printf ' spec: {limits: {h100: %d, total: %d}%s}}\n' "$2" "$2" "${3:+, parent: $3}"
}

# company H100S TEAMS [LABEL]: the class, and the namespaces team-I under 10 departments. Every budget has that limit.
company() {
  local i departments=10
  cat -- "$HERE/objects/class.yaml"
  budget company "$1"
  for ((i = 0; i < departments; i++)); do budget "department-$i" "$1" company; done
  for ((i = 0; i < $2; i++)); do
    namespace "team-$i" "${3:-}"
    budget "team-$i" "$1" "department-$((i % departments))"
  done
}

# budget_uses NAME H100S
budget_uses() { api "/apis/bursar.dev/v1alpha1/gpubudgets/$1" | jq -e --arg want "$2" '.status.used.h100 == $want'; }

ledger_is_empty() { api /apis/bursar.dev/v1alpha1/gpuledgers/cluster | jq -e '.data | contains("\nH ") | not'; }

# Of the control plane and the processes named in $replicas, in hundredths of a second.
cpu_ticks() {
  local name stat fields sum=0
  for name in etcd kube-apiserver kube-controller-manager kube-scheduler "${replicas[@]}"; do
    read -r stat <"/proc/$(<"$DIR/$name.pid")/stat"
    read -ra fields <<<"${stat##*) }"
    sum=$((sum + fields[11] + fields[12]))
  done
  echo "$sum"
}

cluster_is_quiet() {
  local before
  before=$(cpu_ticks)
  sleep 0.1
  (($(cpu_ticks) - before <= 2))
}

metric_is() { fetch "http://$(<"$DIR/bursar-1.metrics")/metrics" | grep -Fx -- "$1 $2"; }

# median FILE: of an odd count of numbers, one a line.
median() { sort -g -- "$1" | awk '{ sorted[NR] = $1 } END { print sorted[int((NR + 1) / 2)] }'; }

describe_cores() { echo "$(nproc) cores of $(sed -n '/^model name/ { s/.*: //p; q }' /proc/cpuinfo | grep . || uname -m)"; }

describe_machine() {
  printf '%s; Kubernetes %s; etcd on %s\n' "$(describe_cores)" "$(api /version | jq -r .gitVersion)" \
    "$(stat --file-system --format=%T -- "$DIR/scratch/")"
}

# shellcheck shell=bash
# The chart, and replicas of bursar that run as local processes in place of its pods.

readonly NAMESPACE=bursar-system

crds_are_served() {
  local resource
  for resource in bursar.dev/v1alpha1/{gpubalances,gpubudgets,gpuledgers,gpuusages,resourcepoolstatusrequests} \
    gpu.cozystack.io/v1alpha1/{gpuclasses,gpuclaims,gpudevices}; do
    api "/apis/$resource" || return
  done
}

# The Deployment gets no pods: they could not run, and would take room on the Nodes of a test.
write_values() { printf 'replicas: 0\nservice:\n  port: %s\n' "$(port webhook)" >"$DIR/values.yaml"; }

# install_chart HELM_OPTION...
install_chart() {
  # Helm's variables would override the kubeconfig's server and credentials.
  unset "${!HELM_KUBE@}"
  KUBECACHEDIR=$DIR/kubectl-cache helm install bursar "$ROOT/chart" --kubeconfig "$DIR/kubeconfig" \
    --namespace "$NAMESPACE" --create-namespace "$@" --values "$DIR/values.yaml" >"$DIR/helm.log" 2>&1 || die "helm: $(<"$DIR/helm.log")"
}

# Saves what a replica needs of the install: the Service's address, the ServiceAccount's token and the arguments.
read_install() {
  local service address token
  service=$(api "/api/v1/namespaces/$NAMESPACE/services/bursar") || die "bursar is not installed in $NAMESPACE"
  address=$(jq -r '.spec | "\(.clusterIP):\(.ports[] | select(.name == "webhook").port)"' <<<"$service")
  [[ $address == *:"$(port webhook)" ]] || die "the Service has the wrong port; install with --values $DIR/values.yaml"
  printf %s "$address" >"$DIR/webhook"
  await kube-apiserver "the CRDs" crds_are_served
  token=$(api "/api/v1/namespaces/$NAMESPACE/serviceaccounts/bursar/token" '{"spec": {"expirationSeconds": 31536000}}' |
    jq -er .status.token)
  write_kubeconfig bursar.kubeconfig "$token"
  read_deployment
}

# save FILE TEXT: in one step. Replicas start side by side, and one may read the file while another writes it.
save() { echo "$2" >"$DIR/$1.$$" && mv -- "$DIR/$1.$$" "$DIR/$1"; }

# Saves the arguments that a new pod would get, and the file that it would mount.
read_deployment() {
  local arguments ca
  arguments=$(api "/apis/apps/v1/namespaces/$NAMESPACE/deployments/bursar" |
    jq -er '.spec.template.spec.containers[0].args[]') || return
  if grep -q '^--client-ca=' <<<"$arguments"; then
    ca=$(api "/api/v1/namespaces/$NAMESPACE/configmaps/bursar-client-ca" | jq -er '.data["ca.crt"]') || return
    save client-ca.crt "$ca"
  fi
  save bursar.args "$arguments"
}

require_binary() {
  [[ -f $1 && -x $1 ]] || die "$1 is not a program; run make, or name one in BURSAR"
}

# start_replica BINARY I
start_replica() {
  local name=bursar-$2 argument arguments=()
  while IFS= read -r argument; do
    case $argument in
      --listen=* | --metrics-listen=*) ;;
      --client-ca=*) arguments+=(--client-ca="$DIR/client-ca.crt") ;;
      *) arguments+=("$argument") ;;
    esac
  done <"$DIR/bursar.args"
  printf %s "127.0.0.1:$(port metrics "$2")" >"$DIR/$name.metrics"
  spawn "$name" "$1" "${arguments[@]}" --kubeconfig="$DIR/bursar.kubeconfig" --identity="$name" \
    --listen="$(<"$DIR/webhook")" --reuse-port --metrics-listen="$(<"$DIR/$name.metrics")"
}

await_replica() { await "bursar-$1" "replica $1" fetch "http://$(<"$DIR/bursar-$1.metrics")/readyz"; }

# answers PATTERN PATH JSON: does a dry run of this create get such an answer?
answers() {
  local answer
  answer=$(api "$2?dryRun=All" "$3" 2>&1) || true
  echo "$answer"
  [[ $answer =~ $1 ]]
}

# Only bursar refuses a malformed key, so the refusal proves the way from the API server even where webhooks fail open.
# The pod shows that reviews get a verdict, which may be a refusal under the caller's own policy.
# The API server loads the mutating configuration apart, and a launcher with no owner is refused only through that one.
webhooks_are_live() {
  local type prefix pod
  for type in validating mutating; do
    api "/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations/bursar" |
      jq -r 'if all(.webhooks[]; .clientConfig.caBundle) then empty else "a caBundle is missing" | halt_error end' || return
  done
  answers 'launchers.bursar.dev[^ ]* denied the request.*"code": ?403' /api/v1/namespaces/default/pods \
    '{"metadata": {"name": "sandbox-probe", "labels": {"kubevirt.io": "virt-launcher", "gpu.cozystack.io/claim-reference": "true"}},
      "spec": {"containers": [{"name": "probe", "image": "probe"}]}}' || return
  answers 'denied the request.*not a key' /apis/bursar.dev/v1alpha1/gpubudgets \
    '{"apiVersion": "bursar.dev/v1alpha1", "kind": "GPUBudget", "metadata": {"name": "sandbox-probe"},
      "spec": {"limits": {"not a key": 1}}}' || return
  prefix=$(sed -n '/^--resource-prefix=/ { s///p; q }' "$DIR/bursar.args")
  pod=$(jq -n --arg resource "${prefix}probe" '{metadata: {name: "sandbox-probe"},
    spec: {containers: [{name: "probe", image: "probe", resources: {limits: {($resource): 1}}}]}}')
  answers '"kind": ?"Pod"|"code": ?403' /api/v1/namespaces/default/pods "$pod"
}

await_webhooks() { await "bursar-$1" "the webhooks" webhooks_are_live; }

# shellcheck shell=bash
# The Kueue in the folder $KUEUE, as a local process of the sandbox in $DIR. Follows common.sh.

readonly KUEUE_API=kueue.x-k8s.io/v1beta2 KUEUE_OBJECTS=/api/v1/namespaces/kueue-system

require_kueue() {
  [[ -x ${KUEUE:-}/manager && -f $KUEUE/manifests.yaml ]] ||
    die "KUEUE must name a folder with the program manager and manifests.yaml, not '${KUEUE:-}'"
}

# All but its Deployment, and its API for listing queues, whose server needs the folder /visibility.
apply_kueue_manifests() {
  kubectl create --dry-run=client --validate=false -o json -f "$KUEUE/manifests.yaml" | jq --argjson port "$(port webhook)" '
    select(.kind != "Deployment" and .kind != "APIService")
    | if .metadata.name == "kueue-webhook-service" then .spec.ports[0].port = $port else . end
    | (.webhooks[]?, .spec.conversion.webhook | objects).clientConfig.service.port = $port' | apply
}

# The shipped configuration, with every server on loopback. In a burst the API server throttles Kueue until it would
# lose its Lease and exit, so it has none.
write_kueue_config() {
  local host
  host=$(api "$KUEUE_OBJECTS/services/kueue-webhook-service" | jq -er .spec.clusterIP)
  api "$KUEUE_OBJECTS/configmaps/kueue-manager-config" | jq -er '.data[]' |
    kubectl patch --local -f - -o json --type merge --patch "{
      \"health\": {\"healthProbeBindAddress\": \"127.0.0.1:$(port metrics 1)\"},
      \"metrics\": {\"bindAddress\": \"127.0.0.1:$(port metrics 2)\"},
      \"webhook\": {\"host\": \"$host\", \"port\": $(port webhook), \"certDir\": \"$DIR/kueue-certificate\"},
      \"leaderElection\": {\"leaderElect\": false},
      \"featureGates\": {\"VisibilityOnDemand\": false}}" >"$DIR/kueue.json"
}

# Kueue stores its certificate in a Secret, and waits for a kubelet to mount that.
mount_kueue_certificate() {
  local secret file
  secret=$(api "$KUEUE_OBJECTS/secrets/kueue-webhook-server-cert")
  mkdir -p -- "$DIR/kueue-certificate"
  for file in tls.key tls.crt; do
    jq -ej --arg file "$file" '.data[$file] // empty | @base64d' <<<"$secret" >"$DIR/$file" || return
    mv -- "$DIR/$file" "$DIR/kueue-certificate/"
  done
}

kueue_answers() { kueue_object ResourceFlavor 'name: probe' '' | kubectl create --dry-run=server -f -; }

install_kueue() {
  apply_kueue_manifests
  write_kueue_config
  write_kubeconfig kueue.kubeconfig "$(kubectl create token --namespace kueue-system kueue-controller-manager)"
  spawn kueue "$KUEUE/manager" --config="$DIR/kueue.json" --kubeconfig="$DIR/kueue.kubeconfig" --zap-log-level=2
  await kueue "Kueue's certificate" mount_kueue_certificate
  await kueue "Kueue" fetch "http://127.0.0.1:$(port metrics 1)/readyz"
  await kueue "Kueue's webhooks" kueue_answers
}

# kueue_object KIND METADATA SPEC
kueue_object() { printf -- '---\n{apiVersion: %s, kind: %s, metadata: {%s}, spec: {%s}}\n' "$KUEUE_API" "$@"; }

# kueue_quota GPUS: a queue must cover all that its pods ask for.
kueue_quota() {
  printf '[{"coveredResources": ["cpu", "memory", "nvidia.com/gpu"], "flavors": [{"name": "h100", "resources": [%s, %s, %s]}]}]' \
    '{"name": "cpu", "nominalQuota": "1M"}' '{"name": "memory", "nominalQuota": "1Pi"}' "{\"name\": \"nvidia.com/gpu\", \"nominalQuota\": $1}"
}

# kueue_tenant NAMESPACE GPUS [MORE_SPEC]
kueue_tenant() {
  kueue_object ClusterQueue "name: $1" "namespaceSelector: {}, resourceGroups: $(kueue_quota "$2")${3:+, $3}"
  kueue_object LocalQueue "namespace: $1, name: gpus" "clusterQueue: $1"
}

kueue_queues_are_active() {
  api "/apis/$KUEUE_API/localqueues" | jq -e 'all(.items[]; any(.status.conditions[]?; .type == "Active" and .status == "True"))'
}

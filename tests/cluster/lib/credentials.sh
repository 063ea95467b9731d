# shellcheck shell=bash
# The sandbox's keys, tokens and kubeconfigs, and requests to its API server.

# make_certificate NAME OPTION...
make_certificate() {
  local output
  output=$(openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -subj "/CN=sandbox-$1" -keyout "$DIR/$1.key" -out "$DIR/$1.crt" "${@:2}" 2>&1) || die "openssl: $output"
}

# write_kubeconfig FILE TOKEN
write_kubeconfig() {
  cat >"$DIR/$1" <<EOF
apiVersion: v1
kind: Config
current-context: sandbox
clusters:
  - name: sandbox
    cluster:
      server: $(<"$DIR/server")
      certificate-authority-data: $(base64 -w 0 <"$DIR/ca.crt")
users:
  - name: sandbox
    user:
      token: "$2"
contexts:
  - name: sandbox
    context:
      cluster: sandbox
      user: sandbox
EOF
}

# The API server shows a certificate from ca.crt to any webhook that asks, so the chart's clientCA can be tried.
write_admission_config() {
  jq -n --arg dir "$DIR" '{apiVersion: "v1", kind: "Config", users: [{name: "*",
    user: {"client-certificate": "\($dir)/client.crt", "client-key": "\($dir)/client.key"}}]}' >"$DIR/admission.kubeconfig"
  jq -n --arg dir "$DIR" '"apiserver.config.k8s.io/v1" as $version | {apiVersion: $version, kind: "AdmissionConfiguration",
    plugins: [{name: "ValidatingAdmissionWebhook", configuration: {apiVersion: $version,
      kind: "WebhookAdmissionConfiguration", kubeConfigFile: "\($dir)/admission.kubeconfig"}}]}' >"$DIR/admission.json"
}

make_credentials() {
  local token signed=(-CA "$DIR/ca.crt" -CAkey "$DIR/ca.key" -addext "basicConstraints=CA:FALSE")
  make_certificate ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
  make_certificate serving "${signed[@]}" -addext subjectAltName=IP:127.0.0.1,DNS:localhost
  make_certificate client "${signed[@]}" -addext extendedKeyUsage=clientAuth
  openssl ecparam -name prime256v1 -genkey -noout -out "$DIR/accounts.key"
  token=$(openssl rand -hex 24)
  printf %s "$token" >"$DIR/admin.token"
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  printf %s "https://127.0.0.1:$(port api)" >"$DIR/server"
  write_kubeconfig kubeconfig "$token"
  # bursar knows the scheduler by its name.
  token=$(openssl rand -hex 24)
  echo "$token,system:kube-scheduler,scheduler,system:masters" >>"$DIR/tokens.csv"
  write_kubeconfig scheduler.kubeconfig "$token"
  write_admission_config
}

# fetch CURL_ARGUMENT...: prints the body, and fails on an HTTP error.
fetch() { curl -q --silent --show-error --fail-with-body --noproxy '*' --max-time 15 --cacert "$DIR/ca.crt" "$@"; }

# api PATH [JSON]: a GET as the admin, or a POST.
api() {
  fetch --header @<(echo "Authorization: Bearer $(<"$DIR/admin.token")") --header "Content-Type: application/json" \
    ${2:+--data-binary "$2"} "$(<"$DIR/server")$1"
}

# shellcheck shell=bash
# Programs from their makers' releases, each checked against the SHA-256 that its maker publishes.

get() { curl --silent --show-error --fail --location --retry 3 --connect-timeout 20 "$@"; }

# download URL SHA256: leaves the file in the current folder.
download() {
  [[ $2 =~ ^[0-9a-f]{64}$ ]] || die "found no checksum for $1; with micromamba, mamba or conda, none is needed"
  note "downloading $1"
  get --remote-name "$1"
  sha256sum --check --status <<<"$2  ${1##*/}" || die "$1 does not match its checksum"
}

# download_asset REPOSITORY TAG FILE: for makers who publish no checksums but those on the release's page.
download_asset() {
  download "https://github.com/$1/releases/download/$2/$3" "$(get "https://api.github.com/repos/$1/releases/tags/$2" |
    jq -r --arg name "$3" '.assets[] | select(.name == $name) | .digest // "" | ltrimstr("sha256:")')"
}

# unpack_debian PACKAGE PROGRAM: leaves that one program in the current folder, and installs nothing. apt checks the sum.
unpack_debian() {
  have apt-get && apt-get -qq download "$1" >/dev/null 2>&1 || return 1
  note "unpacking $2 from Debian's $1"
  dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --no-same-owner --strip-components=3 "./usr/bin/$2"
}

# install_release PROGRAM PREFIX: works in the current folder, and only a whole program appears in PREFIX/bin.
install_release() {
  local url file machine go_arch node_arch
  machine=$(uname -m)
  case $(uname -s)/$machine in
    Linux/x86_64) go_arch=amd64 node_arch=x64 ;;
    Linux/aarch64) go_arch=arm64 node_arch=arm64 ;;
    *) die "there is no download of $1 for $(uname -sm); put it on PATH" ;;
  esac
  case $1 in
    kube*)
      url=https://dl.k8s.io/release/v$KUBERNETES_VERSION/bin/linux/$go_arch/$1
      download "$url" "$(get "$url.sha256" | cut -c 1-64)"
      ;;
    etcd)
      url=https://github.com/etcd-io/etcd/releases/download/v$ETCD_VERSION file=etcd-v$ETCD_VERSION-linux-$go_arch
      download "$url/$file.tar.gz" "$(get "$url/SHA256SUMS" | grep -F "$file.tar.gz" | cut -c 1-64)"
      tar -xzf "$file.tar.gz" --no-same-owner --strip-components=1 "$file/etcd"
      ;;
    helm)
      url=https://get.helm.sh/helm-v$HELM_VERSION-linux-$go_arch.tar.gz
      download "$url" "$(get "$url.sha256sum" | cut -c 1-64)"
      tar -xzf "${url##*/}" --no-same-owner --strip-components=1 "linux-$go_arch/helm"
      ;;
    promtool)
      if ! unpack_debian promtool promtool && ! unpack_debian prometheus promtool; then
        url=https://github.com/prometheus/prometheus/releases/download/v$PROMETHEUS_VERSION
        file=prometheus-$PROMETHEUS_VERSION.linux-$go_arch
        download "$url/$file.tar.gz" "$(get "$url/sha256sums.txt" | grep -F "$file.tar.gz" | cut -c 1-64)"
        tar -xzf "$file.tar.gz" --no-same-owner --strip-components=1 "$file/promtool"
      fi
      ;;
    stylua)
      download_asset JohnnyMorganz/StyLua "v$STYLUA_VERSION" "stylua-linux-$machine.zip"
      unzip -q "stylua-linux-$machine.zip" stylua
      ;;
    lua-language-server)
      file=$1-$LUALS_VERSION-linux-$node_arch.tar.gz
      download_asset LuaLS/lua-language-server "$LUALS_VERSION" "$file"
      mkdir -p "$2/$1"
      tar -xzf "$file" --no-same-owner -C "$2/$1"
      # It finds its own scripts by the path that it was called with, so a link would not do.
      printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$2/$1/bin/$1" >"$1"
      ;;
  esac
  chmod +x "$1"
  mv "$1" "$2/bin/$1"
}

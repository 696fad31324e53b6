# shellcheck shell=bash
# Prometheus and promtool, for the tests. conda-forge has no promtool, and installing the distribution's package would
# start a server on every interface, so that package is only unpacked.

unpack_prometheus() {
  local package
  mkdir -p "$1"
  for package in $(entries "$2"); do
    # Before Debian 13, promtool is part of the prometheus package.
    [[ $package != promtool || ! -x $1/usr/bin/promtool ]] || continue
    (cd "$1" && apt-get -qq download "$package" >&2 && dpkg-deb --extract "$package"_*.deb . && rm ./*.deb) || return
  done
}

need_prometheus() { provide "$TENURE_CACHE/prometheus" "${deps:?}/prometheus.txt" unpack_prometheus; }

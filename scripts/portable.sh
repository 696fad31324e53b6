# shellcheck shell=bash
# The builds that go into packages: for glibc 2.28, on each processor. cmake/Portable.cmake is their toolchain.

declare -A debian_names=([x86_64]=amd64 [aarch64]=arm64)
portable="${root:?}/build/portable"

# download_debian FOLDER RELEASE PROCESSOR LIST: those packages, and all that they and a minimal system need.
download_debian() {
  rm -rf "$1"
  PATH="$PATH:/usr/sbin" fakeroot debootstrap --download-only --variant=minbase --arch="${debian_names[$3]}" \
    --include="$(entries "$4" | paste -sd,)" "$2" "$1" >/dev/null
}

install_old_libraries() {
  local package downloads="$1.downloads"
  download_debian "$downloads" bullseye "${1##*-}" "$2" || return
  rm -rf "$1"
  for package in $(entries "$2"); do
    dpkg-deb --extract "$downloads/var/cache/apt/archives/${package}_"*.deb "$1" || return
  done
  rm -rf "$downloads"
}

need_portable() {
  need_apt build java portable
  [[ $1 == "$(uname -m)" ]] || need_apt "portable-$1"
  need_conda "portable-$1"
  provide "$TENURE_CACHE/debian/portable-$1" "${deps:?}/debian/portable.txt" install_old_libraries
}

# build_portable PROCESSOR [CMAKE_OPTION...]: into $portable/PROCESSOR.
build_portable() {
  say "building for $1 and glibc 2.28"
  need_portable "$1"
  cmake -S "$root" -B "$portable/$1" -G Ninja --log-level WARNING --toolchain "$root/cmake/Portable.cmake" \
    -DTENURE_PROCESSOR="$1" -DTENURE_CACHE="$TENURE_CACHE" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache "${@:2}" >/dev/null
  cmake --build "$portable/$1" --target product >&2
}

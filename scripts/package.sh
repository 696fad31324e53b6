# shellcheck shell=bash
# ./dev package: makes each kind of package in build/packages.

package_kinds=(tarball deb wheel jar nuget)
packages="${root:?}/build/packages"

# lay_out PREFIX: the command, libraries, headers, shell completion and manual.
lay_out() {
  local share="$1/share" command="$1/bin/tenure"
  cmake --install "$root/build" --prefix "$1" --strip >/dev/null
  cmake --install "$root/build" --prefix "$1" --component notices >/dev/null
  mkdir -p "$share"/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d,doc/tenure}
  "$command" completion bash >"$share/bash-completion/completions/tenure"
  "$command" completion zsh >"$share/zsh/vendor-completions/_tenure"
  "$command" completion fish >"$share/fish/vendor_completions.d/tenure.fish"
  tar -C "$root" --exclude=__pycache__ -c README.md docs examples | tar -C "$share/doc/tenure" --no-same-owner -x
  chmod -R u=rwX,go=rX "$1"
}

package_tarball() {
  local name="tenure-$version-linux-x86_64"
  lay_out "$stage/$name"
  cmake --install "$root/build" --prefix "$stage/$name" --component carried >/dev/null
  tar -C "$stage" --owner=0 --group=0 --numeric-owner --sort=name -czf "$packages/$name.tar.gz" "$name"
}

package_deb() {
  local tree="$stage/debian/tenure" depends
  lay_out "$tree/usr"
  mkdir "$tree/DEBIAN"
  echo "libtenure 1 tenure (>= $version)" >"$tree/DEBIAN/shlibs"
  echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
  touch "$stage/debian/control"
  depends=$(cd "$stage" && dpkg-shlibdeps -O -xtenure --warnings=0 "$tree/usr/bin/tenure" "$tree"/usr/lib/*.so)
  cat >"$tree/DEBIAN/control" <<TEXT
Package: tenure
Version: $version
Architecture: amd64
Maintainer: ${DEBFULLNAME:-The tenure project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${depends#*=}
Section: devel
Priority: optional
Description: native and GPU memory manager for ML inference
 It names the line that leaks in an unmodified program, and says whether a model
 fits. This package has the command, the library and its C and C++ headers.
TEXT
  (cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
  dpkg-deb --root-owner-group -Zgzip --build "$tree" "$packages/tenure_${version}_amd64.deb" >/dev/null
}

package_wheel() {
  local tools="$TENURE_CACHE/packaging" glibc
  need_apt python
  provide "$tools" "${deps:?}/packaging.txt" install_venv
  # The compiler's cache serves only a compiler of the same name, in a folder that is as deep as build/.
  CC=${CC:-cc} CXX=${CXX:-c++} CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache \
    "$tools/bin/pip" wheel --quiet --no-build-isolation \
    --config-settings build-dir="$root/build-wheel" --wheel-dir "$stage" "$root" >&2
  # With this tag, pip refuses the wheel where it could not load.
  "$tools/bin/python" -m zipfile --extract "$stage"/*.whl "$stage/wheel"
  glibc=$(find "$stage/wheel" -type f \( -name '*.so*' -o -name tenure \) -exec objdump -p {} + |
    grep -oP ' GLIBC_2\.\K\d+' | sort -n | tail -1)
  "$tools/bin/wheel" tags --remove --platform-tag "manylinux_2_${glibc}_x86_64" "$stage"/*.whl >/dev/null
  mv "$stage"/*.whl "$packages"
}

package_jar() {
  need_apt java
  compile release jar
  cp "$root/build/java/tenure.jar" "$packages/tenure-$version.jar"
}

# The oldest SDK, since the package targets the framework of the one that builds it.
package_nuget() {
  need_conda dotnet6
  DOTNET_CLI_HOME="$root/build/dotnet/home" DOTNET_NOLOGO=true DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=true \
    DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false DOTNET_LTTNG=0 \
    DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true "$TENURE_CACHE/conda/dotnet6/lib/dotnet/dotnet" pack \
    "$root/bindings/dotnet/Tenure" --output "$packages" --nologo -nodeReuse:false -verbosity:quiet >&2
}

# make_packages KIND...: from what is built.
make_packages() (
  umask 022
  version=$("$root/build/bin/tenure" --version | cut -d' ' -f2)
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  mkdir -p "$packages"
  for kind in "$@"; do
    say "packaging: $kind"
    "package_$kind"
  done
)

dev_package() {
  local kind
  for kind in "$@"; do
    [[ " ${package_kinds[*]} " == *" $kind "* ]] || die "there is no package named '$kind'; try ${package_kinds[*]}"
  done
  (($#)) || set -- "${package_kinds[@]}"
  need_apt build
  want_dotnet
  compile release
  make_packages "$@"
  printf '%s\n' "$packages"/*
}

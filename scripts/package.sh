# shellcheck shell=bash
# ./dev package: makes each kind of package in build/packages, from the portable builds.

package_kinds=(tarball deb wheel jar nuget)
packages="${root:?}/build/packages"

# lay_out PROCESSOR PREFIX: the command, libraries and headers, with what they carry.
lay_out() {
  local from="$TENURE_CACHE/debian/portable-$1" notices="$2/share/doc/tenure/third-party" library package
  cmake --install "${portable:?}/$1" --prefix "$2" --strip >/dev/null
  cmake --install "$portable/$1" --prefix "$2" --component notices >/dev/null
  mkdir "$2/lib/tenure"
  for library in libbz2.so.1.0 libdw.so.1 libelf.so.1 liblzma.so.5 libz.so.1; do
    cp "$(find "$from" -name "$library")" "$2/lib/tenure/$library"
  done
  for package in libbz2-1.0 libdw-dev libevent-dev libiberty-dev liblzma5 zlib1g; do
    cp "$from/usr/share/doc/$package/copyright" "$notices/$package.txt"
  done
}

# lay_out_whole PROCESSOR PREFIX: the same, with shell completion and the manual.
lay_out_whole() {
  local share="$2/share" command="$stage/native/linux-x86_64/bin/tenure"
  lay_out "$@"
  mkdir -p "$share"/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
  "$command" completion bash >"$share/bash-completion/completions/tenure"
  "$command" completion zsh >"$share/zsh/vendor-completions/_tenure"
  "$command" completion fish >"$share/fish/vendor_completions.d/tenure.fish"
  tar -C "$root" --exclude=__pycache__ -c README.md docs examples | tar -C "$share/doc/tenure" --no-same-owner -x
  chmod -R u=rwX,go=rX "$2"
}

# lay_out_plain PROCESSOR PREFIX: for an archive that has no links. A second copy would be a second registry.
lay_out_plain() {
  lay_out "$@"
  rm -r "$2/lib/libtenure.so" "$2/lib/pkgconfig"
}

package_tarball() {
  local name="tenure-$version-linux-$1"
  lay_out_whole "$1" "$stage/$name"
  tar -C "$stage" --owner=0 --group=0 --numeric-owner --sort=name -czf "$packages/$name.tar.gz" "$name"
}

package_deb() {
  local tree="$stage/debian-$1" architecture=${debian_names[$1]:?}
  lay_out_whole "$1" "$tree/usr"
  mkdir "$tree/DEBIAN"
  echo "libtenure 1 tenure (>= $version)" >"$tree/DEBIAN/shlibs"
  echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
  cat >"$tree/DEBIAN/control" <<TEXT
Package: tenure
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The tenure project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: libc6 (>= 2.28), libgcc-s1 | libgcc1
Section: devel
Priority: optional
Description: native and GPU memory manager for ML inference
 It names the line that leaks in an unmodified program, and says whether a model
 fits. This package has the command, the library and its C and C++ headers.
TEXT
  (cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
  dpkg-deb --root-owner-group -Zgzip --build "$tree" "$packages/tenure_${version}_$architecture.deb" >/dev/null
}

# The Python sources and the metadata come from pyproject.toml, and each wheel adds its native files to them.
package_wheel() {
  local tools="$TENURE_CACHE/packaging" work="$stage/wheel-$1" tree tags extension
  tree="$work/tenure-$version"
  cmake --build "$portable/$1" --target python_extension >&2
  "$tools/bin/pip" wheel --quiet --no-build-isolation --config-settings wheel.cmake=false \
    --config-settings wheel.platlib=true --wheel-dir "$work" "$root" >&2
  "$tools/bin/wheel" unpack --dest "$work" "$work"/*.whl >/dev/null
  lay_out_plain "$1" "$tree/tenure"
  cp "$tools"/lib/python*/site-packages/nanobind-*.dist-info/licenses/LICENSE \
    "$tree/tenure/share/doc/tenure/third-party/nanobind.txt"
  for tags in cp310-cp310 cp311-cp311 cp312-abi3; do
    extension=${tags#*-}
    rm -f "$tree"/tenure/_native.*.so
    cp "$portable/$1/python/tenure/_native.${extension/cp/cpython-}"*.so "$tree/tenure"
    sed -i "s/^Tag: .*/Tag: $tags-manylinux_2_28_$1/" "$tree"/*.dist-info/WHEEL
    "$tools/bin/wheel" pack --dest-dir "$packages" "$tree" >/dev/null
  done
}

package_jar() {
  local processor
  for processor in "$@"; do
    cmake --build "$portable/$processor" --target tenure-java tenure-java-loader >&2
    "$processor-linux-gnu-strip" "$portable/$processor/lib/libtenure-java.so" \
      -o "$stage/native/linux-$processor/lib/libtenure-java.so"
    cp "$portable/$processor/lib/libtenure-java-loader.so" "$stage/native/linux-$processor/lib"
  done
  mvn --batch-mode --quiet --file "$root/bindings/java/pom.xml" -Dtenure.native="$stage/native" \
    -Dtenure.output="$stage/java" package >&2
  rm "$stage"/native/*/lib/libtenure-java*.so
  cp "$stage/java/tenure.jar" "$packages/tenure-$version.jar"
}

# The oldest SDK, since a package targets the framework of the one that builds it.
package_nuget() {
  local project
  need_conda dotnet6
  for project in Tenure Tenure.Tool; do
    DOTNET_CLI_HOME="$root/build/dotnet/home" DOTNET_NOLOGO=true DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=true \
      DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false DOTNET_LTTNG=0 \
      DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true "$TENURE_CACHE/conda/dotnet6/lib/dotnet/dotnet" pack \
      "$root/bindings/dotnet/$project" -p:TenureNative="$stage/native" -p:ProjectOutput="$stage/$project/" \
      --output "$packages" --nologo -nodeReuse:false -verbosity:quiet >&2
  done
}

# make_packages KIND...: for each of $processors, from what is built.
make_packages() (
  umask 022
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  mkdir -p "$packages"
  for processor in "${processors[@]}"; do lay_out_plain "$processor" "$stage/native/linux-$processor"; done
  version=$("$stage/native/linux-x86_64/bin/tenure" --version | cut -d' ' -f2)
  for kind in "$@"; do
    say "packaging: $kind"
    case $kind in
      jar | nuget) "package_$kind" "${processors[@]}" ;;
      *) for processor in "${processors[@]}"; do "package_$kind" "$processor"; done ;;
    esac
  done
)

dev_package() {
  local kind kinds=() processor processors=(x86_64 aarch64) options=() headers
  for kind in "$@"; do
    if [[ $kind == --no-arm ]]; then
      processors=(x86_64)
    elif [[ " ${package_kinds[*]} " == *" $kind "* ]]; then
      kinds+=("$kind")
    else
      die "there is no package named '$kind'; try ${package_kinds[*]}, or --no-arm"
    fi
  done
  ((${#kinds[@]})) || kinds=("${package_kinds[@]}")
  [[ $(uname -m) == x86_64 ]] || die "packages are made on x86-64, also those for this processor; here, try ./dev build"
  want_dotnet
  if [[ " ${kinds[*]} " == *" wheel "* ]]; then
    need_apt python
    need_conda python310 portable-python311 python312
    provide "$TENURE_CACHE/packaging" "${deps:?}/packaging.txt" install_venv
    headers=$(printf '%s;' "$TENURE_CACHE"/conda/{python310,portable-python311,python312}/include/python3.1?)
    options=(-DTENURE_PYTHON="$TENURE_CACHE/packaging/bin/python" -DTENURE_PYTHON_HEADERS="${headers%;}")
  fi
  for processor in "${processors[@]}"; do build_portable "$processor" "${options[@]}"; done
  make_packages "${kinds[@]}"
  printf '%s\n' "$packages"/*
}
